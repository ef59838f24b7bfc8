//! Asks a running unit's probes, for its health threshold.

use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use super::Cell;
use crate::driver::catch::catch;
use crate::driver::runtime::Alarm;
use crate::policy::next_turn;
use crate::values::{Instant, RunResult};

pub(in crate::driver) type Probe = Arc<dyn Fn() -> RunResult + Send + Sync>;

pub(in crate::driver) struct Probing {
    probes: Vec<Probe>,
    interval: Duration,
    /// `None` between runs.
    due: Option<Instant>,
    alarm: Alarm,
}

impl Probing {
    pub(in crate::driver) fn new(probes: Vec<Probe>, interval: Duration) -> Self {
        Self {
            probes,
            interval,
            due: None,
            alarm: Alarm::default(),
        }
    }

    /// The machine's verdict comes back as an order.
    pub(super) fn poll(&mut self, cell: &Cell, cx: &mut task::Context<'_>) {
        let runtime = &cell.node.runtime;
        // What the probe tests is closing once the shutdown has begun.
        if cell.node.is_draining() || cell.cancel().is_some() {
            return self.pause();
        }
        let due = *self
            .due
            .get_or_insert_with(|| runtime.now() + self.interval);
        if self.alarm.poll_guarded(runtime.clock(), due, cx) == Poll::Pending {
            return;
        }
        let heartbeat = cell.node.check_heartbeat(cell.id);
        if let Some(heartbeat) = heartbeat {
            let ask = || heartbeat.and_then(|()| self.probes.iter().try_for_each(|probe| probe()));
            let answer = catch(ask).unwrap_or_else(|panic| Err(panic.into()));
            cell.node
                .report(|roster, now| roster.probed(cell.id, answer, now));
        }
        self.due = Some(next_turn(due, self.interval, runtime.now()));
        cx.waker().wake_by_ref();
    }

    pub(super) fn pause(&mut self) {
        self.due = None;
        self.alarm.clear();
    }
}
