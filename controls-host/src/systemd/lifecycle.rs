//! `READY=1`, `STOPPING=1` and `STATUS=`, sent from a plain thread.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use controls_core::Monitor;

use super::socket::NotifySocket;
use super::status::{self, Phase};
use crate::threads::block_for;

/// How often the status is looked at. Following events instead would tax every unit in the tree.
const REFRESH: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(50);
/// Added to a budget, so that the process's own limit comes before systemd's.
const MARGIN: Duration = Duration::from_secs(2);

pub(super) struct Lifecycle {
    monitor: Monitor,
    socket: Arc<NotifySocket>,
    /// Lines that have yet to go out, each with its newline. A full socket only delays them.
    unsent: String,
    sent_status: String,
}

impl Lifecycle {
    pub(super) fn new(monitor: Monitor, socket: Arc<NotifySocket>) -> Self {
        Self {
            monitor,
            socket,
            unsent: String::new(),
            sent_status: String::new(),
        }
    }

    /// Blocks until the controller has stopped.
    pub(super) fn report(mut self, start_budget: Duration, stop_budget: Duration) {
        let monitor = self.monitor.clone();
        self.extend_timeout(start_budget);
        if self.report_until(Phase::Starting, monitor.ready()).is_ok() {
            self.unsent += "READY=1\n";
            self.report_until(Phase::Running, monitor.stopping());
        } else {
            self.report_until(Phase::Starting, monitor.stopping());
        }
        self.unsent += "STOPPING=1\n";
        self.extend_timeout(stop_budget);
        self.report_until(Phase::Stopping, monitor.stopped());
        self.flush(Phase::Stopped);
    }

    /// An endless budget asks for nothing, which leaves the unit file's limit in force.
    fn extend_timeout(&mut self, budget: Duration) {
        if let Ok(micros) = u64::try_from(budget.saturating_add(MARGIN).as_micros()) {
            self.unsent += &format!("EXTEND_TIMEOUT_USEC={micros}\n");
        }
    }

    fn report_until<F: Future>(&mut self, phase: Phase, end: F) -> F::Output {
        let mut end = pin!(end);
        loop {
            let pause = if self.flush(phase) { REFRESH } else { RETRY };
            if let Some(output) = block_for(pause, &mut end) {
                return output;
            }
        }
    }

    /// Whether systemd is up to date.
    fn flush(&mut self, phase: Phase) -> bool {
        let status = status::line(phase, &self.monitor.tree());
        if self.unsent.is_empty() && status == self.sent_status {
            return true;
        }
        let sent = self.socket.send(&format!("{}STATUS={status}", self.unsent));
        if sent {
            self.unsent.clear();
            self.sent_status = status;
        }
        sent
    }
}
