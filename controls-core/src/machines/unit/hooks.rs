//! When a unit's stop hooks run, and in which order.
//!
//! They are due once the closure has been called, or from the start under `stops_if_never_run`. They
//! begin at the next cancel: at once if the run's context is open, and otherwise when the task next
//! reports. They run one after the other, beside the run's winding down. An error in one does not
//! skip the next, but an abort does.

use super::{AfterStop, Env, Phase, Unit};
use crate::machines::command::Action;
use crate::policy::Role;
use crate::values::{SharedError, StopReason};

impl Unit {
    /// For a unit that is cancelled.
    pub(super) fn start_hooks(&mut self) {
        if core::mem::take(&mut self.hooks_due) {
            self.command.hook = Some(0);
        }
    }

    pub(super) fn on_hook_ended<D>(
        &mut self,
        result: Result<(), SharedError>,
        env: &mut Env<'_, D>,
    ) {
        if let Err(error) = result {
            self.add_stop_error(error, false, env);
        }
        // If the unit never ran, only its first hook runs, which is `Component::stop`. A cleanup
        // runs all.
        let count = if self.has_run || self.rules.is_cleanup {
            self.rules.stop_hooks
        } else {
            1
        };
        let next = self.command.hook.map(|index| index + 1);
        self.command.hook = next.filter(|&index| usize::from(index) < count);
    }

    /// The unit has ended, and may be run again. So its hooks wait until it is stopped.
    pub(super) fn keep_closure<D>(&mut self, env: &mut Env<'_, D>) {
        self.phase = Phase::AwaitingShutdown;
        self.emit_failure(env);
    }

    /// Whether it has ended, and a restart by name can run it again.
    pub(in crate::machines) fn can_run_again(&self) -> bool {
        self.rules.keeps_closure && self.phase == Phase::AwaitingShutdown
    }

    pub(in crate::machines) fn run_again<D>(&mut self, env: &mut Env<'_, D>) {
        self.final_state = None;
        let cold = self.cold();
        (cold.tracker, cold.failures_in_a_row) = Default::default();
        self.enter(Phase::Waiting, env.now);
        self.forget_resource_failure();
    }

    /// The unit has ended, and has hooks or links left. A child is stopped now, and a service at
    /// its turn in the shutdown.
    pub(super) fn on_closure_dropped<D: Default>(&mut self, env: &mut Env<'_, D>) {
        self.command.action = if self.is_held() {
            Action::CloseContext
        } else {
            Action::Wait
        };
        // A unit that removes itself is reported once its name is free.
        if !self.remove_on_exit {
            self.emit_failure(env);
        }
        match (self.phase, self.rules.role) {
            (Phase::Ended, Role::Child) => {
                self.stop_with_default_budget(StopReason::Ended, AfterStop::Exit, env)
            }
            (Phase::Ended, Role::Service) => self.phase = Phase::AwaitingShutdown,
            _ => {}
        }
    }
}
