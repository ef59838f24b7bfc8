//! `READY=1`, `RELOADING=1`, `STOPPING=1` and `STATUS=`, sent from a plain thread.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use controls_core::support::tree_without_children;
use controls_core::{Monitor, State};
use futures_lite::future::or;

use super::reloading::Notified;
use super::socket::NotifySocket;
use super::status::{self, Phase};
use crate::reload::tracker::{Progress, TRACKER};
use crate::threads::block_for;

/// How often the status is read. Observing events instead would slow every unit in the tree.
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
    notified: Notified,
}

impl Lifecycle {
    pub(super) fn new(monitor: Monitor, socket: Arc<NotifySocket>) -> Self {
        Self {
            monitor,
            socket,
            unsent: String::new(),
            sent_status: String::new(),
            notified: Notified::default(),
        }
    }

    /// Blocks until the controller has stopped.
    pub(super) fn report(mut self, start_budget: Duration, stop_budget: Duration) {
        let monitor = self.monitor.clone();
        self.extend_timeout(start_budget);
        if self.report_until(Phase::Starting, monitor.ready()).is_ok() {
            self.notified = Notified::at_first_ready(TRACKER.progress());
            self.unsent += "READY=1\n";
            self.report_until(Phase::Running, monitor.stopping());
        } else {
            self.report_until(Phase::Starting, monitor.stopping());
        }
        self.socket.set_running(false);
        self.unsent += "STOPPING=1\n";
        self.extend_timeout(stop_budget);
        self.report_until(Phase::Stopping, monitor.stopped());
        self.flush(Phase::Stopped);
    }

    /// Asks systemd for more time. An endless budget sends nothing, which leaves the unit file's
    /// limit in force.
    fn extend_timeout(&mut self, budget: Duration) {
        if let Ok(micros) = u64::try_from(budget.saturating_add(MARGIN).as_micros()) {
            self.unsent += &format!("EXTEND_TIMEOUT_USEC={micros}\n");
        }
    }

    fn report_until<F: Future>(&mut self, phase: Phase, end: F) -> F::Output {
        let mut end = pin!(async { Some(end.await) });
        loop {
            let reload_changed = TRACKER.changed();
            let pause = if self.flush(phase) { REFRESH } else { RETRY };
            let woken = or(&mut end, async {
                reload_changed.await;
                None
            });
            if let Some(output) = block_for(pause, woken).flatten() {
                return output;
            }
        }
    }

    /// Sends what has changed, and returns whether systemd is now up to date.
    fn flush(&mut self, phase: Phase) -> bool {
        let reload = TRACKER.progress();
        let status = status::line(
            phase,
            &tree_without_children(&self.monitor),
            reload.as_ref(),
        );
        if !self.unsent.is_empty() {
            if !self.send(&self.unsent.clone(), &status) {
                return false;
            }
            self.unsent.clear();
            self.socket.set_running(matches!(phase, Phase::Running));
        }
        if let (Phase::Running, Some(reload)) = (phase, &reload)
            && !self.flush_reload(reload, &status)
        {
            return false;
        }
        status == self.sent_status || self.send("", &status)
    }

    /// Each step has its own datagram, since systemd takes one change of state from each.
    fn flush_reload(&mut self, reload: &Progress, status: &str) -> bool {
        // A reload that the shutdown has cut short must not say `READY=1`.
        if self.monitor.state() >= State::Stopping {
            return false;
        }
        while let Some((lines, notified)) = self.notified.next(reload) {
            if !self.send(&lines, status) {
                return false;
            }
            self.notified = notified;
        }
        true
    }

    fn send(&mut self, lines: &str, status: &str) -> bool {
        let sent = self.socket.send(&format!("{lines}STATUS={status}"));
        if sent {
            status.clone_into(&mut self.sent_status);
        }
        sent
    }
}
