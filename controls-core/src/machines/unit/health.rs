//! Whether a running unit is well: its readiness, its heartbeat and its health threshold.

use super::{Afterwards, Phase, Step, Unit};
use crate::machines::effect::Leftover;
use crate::machines::reports::EventKind;
use crate::policy::{Budget, ReadyOn, Role};
use crate::values::{Instant, RunResult, StopReason};

impl Unit {
    pub(in crate::machines) fn became_ready<P>(&mut self, sign: ReadyOn, step: &mut Step<'_, P>) {
        if self.phase != Phase::Running || self.is_ready() {
            return;
        }
        self.ready |= sign == self.rules.ready_on;
        if let Some(history) = self.history.as_mut().filter(|_| sign == ReadyOn::Notice) {
            history.awaits_nested = false;
        }
        if !self.is_ready() {
            return;
        }
        if sign != ReadyOn::Run {
            self.since = step.now;
        }
        match self.rules.role {
            Role::Service => self.inform(step, || EventKind::Ready),
            Role::Child => self.trace(step, || EventKind::Ready),
        }
        if let Some(history) = &mut self.history {
            (history.failed_probes, history.unready_stops) = (0, 0);
            // A periodic unit has recovered only when a job has succeeded.
            if self.rules.period.is_none() {
                self.recover(step);
            }
        }
    }

    /// The run is not ready until it says so, since a controller beneath it is starting.
    pub(in crate::machines) fn await_nested(&mut self) {
        self.history().awaits_nested = true;
    }

    pub(super) fn recover<P>(&mut self, step: &mut Step<'_, P>) {
        if std::mem::take(&mut self.history().awaits_recovery) {
            self.inform(step, || EventKind::Recovered);
        }
    }

    /// The first run may take as long as it needs to become ready. A later one is watched from its
    /// start, or a reconnect that hangs would never be noticed.
    fn is_watched(&self) -> bool {
        self.phase == Phase::Running
            && (self.is_ready()
                || self
                    .history
                    .as_ref()
                    .is_some_and(|history| history.has_been_ready))
    }

    /// The start of the run, and its becoming ready, each count as a heartbeat.
    pub(in crate::machines) fn check_heartbeat(
        &self,
        last_beat: Instant,
        now: Instant,
    ) -> Option<RunResult> {
        let silence = now - last_beat.max(self.since);
        self.is_watched()
            .then(|| match self.rules.heartbeat_timeout {
                Some(limit) if silence > limit => {
                    Err(format!("no heartbeat for {silence:.1?}").into())
                }
                _ => Ok(()),
            })
    }

    /// Counts the answers of the probes, and stops the unit when too many in a row are errors.
    pub(in crate::machines) fn probed<P: Default>(
        &mut self,
        answer: RunResult,
        budget: Budget,
        step: &mut Step<'_, P>,
    ) {
        let Err(error) = answer else {
            self.history
                .iter_mut()
                .for_each(|history| history.failed_probes = 0);
            return;
        };
        self.history().failed_probes += 1;
        let is_ready = self.is_ready();
        let threshold = self.rules.health_threshold().filter(|_| self.is_watched());
        let history = self.history();
        // A fixed limit would stop a start that is merely slow every time.
        let patience = if is_ready {
            1
        } else {
            2_u32.saturating_pow(history.unready_stops)
        };
        if threshold
            .is_some_and(|(limit, _)| history.failed_probes >= limit.saturating_mul(patience))
        {
            history.unready_stops += u32::from(!is_ready);
            self.stop(
                (StopReason::Unhealthy, Afterwards::CountFailure),
                budget,
                step.now,
                step,
            );
            self.record_failure(error, false, step);
        } else {
            step.discard(Leftover::error(error));
        }
    }
}
