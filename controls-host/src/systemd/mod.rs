//! Telling systemd how the process is doing, if its environment asks for that.

mod lifecycle;
mod reloading;
mod socket;
mod status;
mod watchdog;

use std::sync::Arc;
use std::time::Duration;

use controls_core::Controller;
use futures_channel::oneshot;

use crate::threads;
use lifecycle::Lifecycle;
use socket::NotifySocket;

/// The reports on one controller, which go on until it has stopped.
pub(crate) struct Reporting(oneshot::Receiver<()>);

impl Reporting {
    /// `None` if there is nobody to report to. `stop_budget` is the longest that a shutdown takes.
    pub(crate) fn begin(controller: &Controller, stop_budget: Duration) -> Option<Self> {
        let socket = Arc::new(NotifySocket::from_env()?);
        if let Some(limit) = watchdog::limit_from_env() {
            // The pings run on the executor, so that they stop if it is stuck and systemd notices.
            let feed = watchdog::feed(controller.monitor(), socket.clone(), limit);
            controller.runtime().spawn(feed);
        }
        let start_budget = controller.settings().start_timeout;
        let lifecycle = Lifecycle::new(controller.monitor(), socket);
        let (reporting, finished) = oneshot::channel();
        threads::spawn("controls-notify", move || {
            lifecycle.report(start_budget, stop_budget);
            drop(reporting);
        });
        Some(Self(finished))
    }

    /// Resolves once the last report has been tried, so that the process does not exit before it.
    pub(crate) async fn finished(self) {
        _ = self.0.await;
    }
}
