//! The time limit of a run, a setup or a job.

use alloc::format;

use super::{AfterStop, Env, Unit};
use crate::machines::command::Action;
use crate::machines::output::Verbosity;
use crate::machines::reports::EventKind;
use crate::values::{Instant, StopReason, UserError};

impl Unit {
    #[inline(always)]
    pub(super) fn start_time_limit(&mut self, now: Instant) {
        if let Some(limit) = self.rules.run_timeout {
            self.steering_mut().run_deadline = Some(now + limit);
        }
    }

    /// A run that has returned and waits for its subtasks is still under the limit.
    #[inline(always)]
    pub(super) fn run_deadline(&self) -> Instant {
        let deadline = self.steering().and_then(|steering| steering.run_deadline);
        deadline
            .filter(|_| self.command.action != Action::Idle)
            .unwrap_or(Instant::NEVER)
    }

    pub(super) fn check_time_limit<D: Default>(&mut self, env: &mut Env<'_, D>) {
        let Some(limit) = self
            .rules
            .run_timeout
            .filter(|_| self.run_deadline() <= env.now)
        else {
            return;
        };
        self.set_last_error(UserError::new(format!("timed out after {limit:?}")));
        self.stop_with_default_budget(StopReason::Timeout, AfterStop::CountFailure, env);
        self.count_failed_job();
        if self.goes_on_after_failed_job() {
            self.emit_last_error(Verbosity::Failures, env, |error| EventKind::JobFailed {
                error,
            });
        } else {
            self.count_failure(false, env);
        }
    }

    /// A periodic unit with no policy takes its next turn whatever happened to the last.
    pub(super) fn goes_on_after_failed_job(&self) -> bool {
        self.rules.is_periodic() && self.rules.restart.is_none()
    }
}
