//! A failure that the outage of a resource, or of a service that the unit is bound to, explains.
//!
//! The unit often notices first. Its restart is then given back when the outage is reported. If it has
//! no restart left, it waits in a backoff for a while, and fails only if no outage is reported.

use super::{AfterStop, Env, Phase, Unit};
use crate::machines::command::Action;
use crate::policy::{RestartTracker, Verdict};
use crate::values::StopReason;

impl Unit {
    /// Whether an outage is known that explains a run's error.
    #[inline(always)]
    pub(super) fn is_explained(&self, verdict: Verdict) -> bool {
        self.after_stop == Some(AfterStop::Restart)
            && match verdict {
                Verdict::Failure => {
                    self.lacks_resource() || self.command.cancel == Some(StopReason::Dependency)
                }
                Verdict::StopError => self.lacks_resource(),
                _ => false,
            }
    }

    /// Puts off a terminal failure, and returns whether it did.
    pub(super) fn await_outage<D>(&mut self, env: &Env<'_, D>) -> bool {
        let may_wait = !self.rules.outage_notice.is_zero()
            && !env.shared.is_closed
            && self.command.cancel.is_none();
        if may_wait {
            self.enter(Phase::Backoff, env.now);
            self.deadline = env.now + self.rules.outage_notice;
            self.steering_mut().awaits_outage = true;
        }
        may_wait
    }

    #[inline(always)]
    pub(super) fn awaits_outage(&self) -> bool {
        self.steering()
            .is_some_and(|steering| steering.awaits_outage)
    }

    /// No outage has been reported, so the failure stands.
    pub(super) fn stop_awaiting_outage<D>(&mut self, env: &mut Env<'_, D>) {
        self.steering_mut().awaits_outage = false;
        self.fail_permanently(false, env);
    }

    pub(super) fn give_up_on_outage_if_due<D>(&mut self, env: &mut Env<'_, D>) {
        if self.awaits_outage() && self.deadline <= env.now {
            self.stop_awaiting_outage(env);
            if self.command.action == Action::Wait {
                self.decide_next(env);
            }
        }
    }

    /// What it follows has gone down. Its failures are forgotten, so it runs as soon as that is back.
    pub(in crate::machines) fn follow_outage<D>(&mut self, env: &mut Env<'_, D>) {
        let Some(cold) = self.cold.as_mut().filter(|_| self.final_state.is_none()) else {
            return;
        };
        if let Some(limit) = &mut env.shared.restart_limit {
            let unspent = u32::from(
                cold.steering
                    .as_ref()
                    .is_some_and(|steering| steering.awaits_outage),
            );
            (unspent..cold.failures_in_a_row).for_each(|_| limit.recent.remove_latest());
        }
        (cold.tracker, cold.failures_in_a_row) = (RestartTracker::default(), 0);
        if let Some(steering) = &mut cold.steering {
            (steering.awaits_outage, steering.is_over_limit) = (false, false);
        }
        if self.phase == Phase::Backoff {
            self.enter(Phase::Waiting, env.now);
        }
    }
}
