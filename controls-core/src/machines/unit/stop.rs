//! A unit's stop: the cancel, the abort, the abandonment and the exit of its task.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::time::Duration;

use super::{Env, Notification, Permit, Phase, Unit};
use crate::machines::command::{Action, Command, RunKind};
use crate::machines::input::RunEnd;
use crate::machines::output::{Output, Verbosity};
use crate::machines::reports::{EventKind, UnitStop};
use crate::policy::Budget;
use crate::values::{Instant, StopKind, StopReason, UserError};

/// What follows a stop. If a unit is stopped twice, the later variant wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::machines) enum AfterStop {
    /// Another run, at no cost to the restart budget.
    Restart,
    /// Whatever the restart policy makes of one failure.
    CountFailure,
    Exit,
}

impl Unit {
    /// The deadline of the stop under way.
    pub(in crate::machines) fn stop_deadline(&self) -> Option<Instant> {
        self.after_stop.map(|_| self.deadline)
    }

    /// A stop that has no caller to give it a budget.
    pub(in crate::machines) fn stop_with_default_budget<D: Default>(
        &mut self,
        reason: StopReason,
        after: AfterStop,
        env: &mut Env<'_, D>,
    ) {
        self.stop(reason, after, env.shared.default_budget(), env.now, env);
    }

    /// Cancels the unit as of `began`. A later caller joins, and can only bring the deadline forward.
    pub(in crate::machines) fn stop<D: Default>(
        &mut self,
        mut reason: StopReason,
        mut after: AfterStop,
        budget: Budget,
        began: Instant,
        env: &mut Env<'_, D>,
    ) {
        let mut deadline = budget.deadline(began, self.rules.stop_timeout);
        match (self.phase, self.command.cancel.zip(self.after_stop)) {
            (Phase::Exited, _) => return,
            (Phase::Pending | Phase::Ended | Phase::AwaitingShutdown, _)
                if after != AfterStop::Exit =>
            {
                return;
            }
            (Phase::Pending, _) if !self.rules.stops_if_never_run || env.shared.is_discarded => {
                return self.on_exited(None, false, env);
            }
            (_, Some((first_reason, first_after))) => {
                if first_after == AfterStop::Exit || after != AfterStop::Exit {
                    reason = first_reason;
                }
                after = after.max(first_after);
                deadline = if self.phase == Phase::Stopping {
                    deadline.min(self.deadline)
                } else {
                    self.deadline
                };
                if (after, deadline) == (first_after, self.deadline) {
                    return;
                }
            }
            (_, None) => {
                if self.awaits_outage() {
                    self.stop_awaiting_outage(env);
                }
                self.reset_backoff_after_good_run(env.now);
                self.enter(Phase::Stopping, began);
                self.permit = Permit::None;
            }
        }
        (self.command.cancel, self.after_stop, self.deadline) =
            (Some(reason), Some(after), deadline);
        env.emit_at(Verbosity::All, &self.name, || EventKind::Cancelled {
            reason,
            deadline,
        });

        // With a context that is closed or closing, the hooks wait for `decide_next`.
        if let Action::Run(_) | Action::Idle | Action::JoinSubtasks = self.command.action {
            self.start_hooks();
        }
        if self.is_exiting() && self.command.hook.is_none() && !self.hooks_due {
            match self.command.action {
                Action::Run(RunKind::Ordinary) => self.command.action = Action::Run(RunKind::Last),
                Action::Wait => self.command.action = Action::Exit,
                _ => {}
            }
        }
        self.abort_if_due(env);
        if self.is_done() {
            self.emit_abandoned(env);
        }
    }

    pub(in crate::machines) fn abort_if_due<D>(&mut self, env: &mut Env<'_, D>) {
        if self.phase == Phase::Stopping && self.deadline <= env.now {
            (self.phase, self.command.abort) = (Phase::Aborted, true);
        }
    }

    /// The task has dropped the run and the hook. The hooks after that one are skipped.
    pub(super) fn on_aborted(&mut self) {
        self.cold().was_aborted = true;
        (self.command.action, self.command.hook) = (Action::CloseContext, None);
    }

    /// Stops waiting for a unit. One that was stopped for a restart still gets it, if its run ever ends.
    pub(in crate::machines) fn abandon<D>(&mut self, env: &mut Env<'_, D>) {
        if !self.has_abandoned_links() {
            env.emit(&self.name, EventKind::Abandoned);
        }
        if self.after_stop == Some(AfterStop::CountFailure)
            && !self.has_restart_left(env.now)
            && !self.goes_on_after_failed_job()
        {
            self.fail_permanently(false, env);
        }
        if self.final_state.is_some() {
            self.after_stop = Some(AfterStop::Exit);
        }
        (self.phase, self.command.abort) = (Phase::Abandoned, true);
        if self.is_done() {
            self.emit_abandoned(env);
        }
    }

    pub(super) fn has_restart_left(&self, now: Instant) -> bool {
        let mut tracker = self.read(|cold| cold.tracker.clone());
        let policy = self.rules.restart.as_ref();
        policy.is_some_and(|policy| tracker.next_delay(policy, now, || 0.0).is_some())
    }

    fn emit_abandoned<D>(&mut self, env: &mut Env<'_, D>) {
        self.notify_done(StopKind::Abandoned, env);
        self.since = env.now;
        env.output(Output::Abandoned(env.id));
    }

    /// The run, the hooks and the links of a unit that was stopped for a restart are all gone.
    pub(super) fn finish_forced_restart<D>(&mut self, env: &mut Env<'_, D>) {
        let counts_failure = self.after_stop.take() == Some(AfterStop::CountFailure);
        self.command = Command::default();
        let was_aborted = core::mem::take(&mut self.cold().was_aborted);
        if was_aborted {
            env.emit(&self.name, EventKind::Aborted);
        }
        if self.must_wait() {
            env.emit_at(Verbosity::All, &self.name, || EventKind::RunStopped);
        }
        self.report_run_stopped(
            if was_aborted {
                StopKind::Aborted
            } else {
                StopKind::Clean
            },
            env,
        );
        if self.final_state.is_some() {
            return self.enter(Phase::Ended, env.now);
        }
        self.enter(Phase::Waiting, env.now);
        if counts_failure && self.goes_on_after_failed_job() {
            self.wait_for_next_turn(env);
        } else if counts_failure && !self.try_restart(env) {
            self.fail_permanently(false, env);
        }
    }

    pub(super) fn on_exited<D: Default>(
        &mut self,
        last_run: Option<RunEnd>,
        mut aborted: bool,
        env: &mut Env<'_, D>,
    ) {
        self.links_gone(env);
        if let Some(end) = last_run {
            self.apply_verdict(end, env);
        }
        aborted |= self.read(|cold| cold.was_aborted);
        let kind = if aborted || self.phase == Phase::Abandoned {
            StopKind::Aborted
        } else {
            StopKind::Clean
        };
        if self.is_done() {
            self.emit_failure(env);
            env.notify(Notification::ExitedLate(env.id));
        } else {
            if aborted {
                env.emit(&self.name, EventKind::Aborted);
            }
            if aborted && self.final_state.is_none() && !self.is_exiting() {
                self.set_last_error(UserError::new("the executor dropped its task"));
                self.fail_permanently(false, env);
            }
            self.notify_done(kind, env);
        }
        let now = env.now;
        env.emit_at(Verbosity::All, &self.name, || EventKind::Stopped {
            kind,
            took: self.time_stopping(now),
        });
        self.enter(Phase::Exited, now);
        (self.command, self.after_stop, self.permit) = (Command::default(), None, Permit::None);
        let data = core::mem::take(env.data);
        env.output(Output::Exited { data, kind });
    }

    fn time_stopping(&self, now: Instant) -> Option<Duration> {
        self.after_stop.map(|_| now - self.since)
    }

    fn notify_done<D>(&mut self, kind: StopKind, env: &mut Env<'_, D>) {
        self.emit_failure(env);
        let (errors, fatal) = match &mut self.cold {
            Some(cold) => (
                core::mem::take(&mut cold.stop_errors),
                cold.has_fatal_stop_error,
            ),
            None => (Vec::new(), false),
        };
        // A supervisor only counts the children that stop cleanly and stay attached.
        let is_clean = kind == StopKind::Clean && errors.is_empty();
        if env.shared.notifies_all || self.remove_on_exit || !is_clean {
            let stop = UnitStop {
                id: env.id,
                name: self.name.clone(),
                kind,
                took: self.time_stopping(env.now).unwrap_or_default(),
                errors,
                held_by: self.held_by(),
                fatal,
            };
            if !is_clean {
                self.steering_mut().unclean_stop = Some(Box::new(stop.clone()));
            }
            env.notify(Notification::Done(stop));
        }
    }
}
