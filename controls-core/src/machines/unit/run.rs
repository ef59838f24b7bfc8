//! A unit's runs: when one begins, what its end means, and what follows it.

use super::{Env, FinalState, Notification, Permit, Phase, Unit};
use crate::machines::command::{Action, RunKind};
use crate::machines::input::RunEnd;
use crate::machines::output::Verbosity;
use crate::machines::reports::EventKind;
use crate::policy::{Asked, ReadyOn, Role, Verdict, classify};
use crate::values::{Instant, SharedError, UserError};

impl Unit {
    /// The owner lets the unit have a task, or grants the permit that it has requested.
    pub(in crate::machines) fn start<D>(&mut self, env: &mut Env<'_, D>) {
        match self.phase {
            Phase::Pending if self.must_wait() => self.begin_waiting(env),
            // A child that needs no permit begins its run now, which saves the task a report. A
            // service waits for its task's first poll, so that a shutdown can still prevent the run.
            Phase::Pending if self.rules.role == Role::Child && !env.shared.needs_permits => {
                self.begin_run(env)
            }
            Phase::Pending => (self.phase, self.permit) = (Phase::Waiting, Permit::Granted),
            _ if self.permit == Permit::Requested => self.permit = Permit::Granted,
            _ => {}
        }
    }

    /// The task is running now, so whatever is due can begin.
    pub(super) fn on_polled<D: Default>(&mut self, env: &mut Env<'_, D>) {
        match self.command.action {
            Action::Run(_) => self.on_became_ready(ReadyOn::Run, env),
            Action::Idle if self.command.cancel.is_some() => {
                self.command.action = Action::JoinSubtasks
            }
            Action::Idle => {
                let is_first = self.next_job_due() == Instant::ORIGIN;
                // The interval of the probes begins only when the first job has been polled.
                if self.begin_job_if_due(env) && is_first {
                    return;
                }
            }
            Action::Wait | Action::CloseContext => {
                self.note_resources_checked();
                return self.decide_next(env);
            }
            _ => {}
        }
        self.probe_if_due(env);
    }

    #[inline(always)]
    fn begin_run<D>(&mut self, env: &mut Env<'_, D>) {
        self.enter(Phase::Running, env.now);
        if core::mem::replace(&mut self.has_run, true) {
            self.count_restart(env.now);
        }
        self.permit = Permit::None;
        self.ready = self.rules.role == Role::Child && self.rules.ready_on == ReadyOn::Run;
        match (self.rules.is_periodic(), self.rules.is_setup) {
            (true, _) => self.command.action = Action::Idle,
            (false, true) => self.call_closure(RunKind::Setup, env.now),
            (false, false) => self.call_closure(RunKind::Ordinary, env.now),
        }
        env.emit_at(Verbosity::All, &self.name, || EventKind::Started {
            attempt: self.restarts().saturating_add(1),
            ready: self.ready,
        });
    }

    pub(super) fn call_closure(&mut self, kind: RunKind, now: Instant) {
        self.start_time_limit(now);
        self.command.action = Action::Run(kind);
        self.hooks_due = self.rules.stop_hooks > 0;
    }

    /// Also forgets what belonged to the last run, so that the unit's memory stays bounded.
    #[inline(always)]
    fn count_restart(&mut self, now: Instant) {
        let cold = self.cold.get_or_insert_default();
        cold.restarts = cold.restarts.saturating_add(1);
        cold.has_been_ready |= self.ready && !cold.awaits_nested;
        (cold.failed_probes, cold.awaits_nested) = (0, false);
        (cold.detail, cold.next_probe) = (None, None);
        cold.jobs.reset_schedule();
        cold.stop_errors.clear();
        let gives_no_sign = self.rules.role == Role::Child
            && self.rules.ready_on == ReadyOn::Run
            && !self.rules.is_periodic();
        cold.recovers_at = match &self.rules.restart {
            Some(policy) if cold.awaits_recovery && gives_no_sign => policy.recovered_at(now),
            _ => None,
        };
    }

    #[inline(always)]
    pub(super) fn on_run_ended<D>(&mut self, mut end: RunEnd, env: &mut Env<'_, D>) {
        let action = self.command.action;
        match action {
            Action::Run(RunKind::Setup) if end.error.is_none() => {
                self.command.action = Action::Idle;
                return self.on_became_ready(ReadyOn::Setup, env);
            }
            Action::Run(RunKind::Job) if self.on_job_ended(&mut end, env) => {
                self.command.action = Action::Idle;
                return self.on_became_ready(ReadyOn::Run, env);
            }
            _ => {}
        }
        if end.is_context_open {
            return self.wait_for_links(end, env);
        }
        self.apply_verdict(end, env);
        self.on_context_closed(None, env);
    }

    /// What had been asked of the run when it ended.
    pub(super) fn asked<D>(&self, end: &RunEnd, env: &Env<'_, D>) -> Asked {
        end.asked.unwrap_or(match self.command.cancel {
            Some(_) => Asked::Cancelled,
            None if env.shared.is_draining => Asked::Draining,
            None => Asked::Nothing,
        })
    }

    /// Decides between a restart, a terminal failure and a clean finish.
    #[inline(always)]
    pub(super) fn apply_verdict<D>(&mut self, end: RunEnd, env: &mut Env<'_, D>) {
        let (panicked, asked) = (end.has_panicked(), self.asked(&end, env));
        let verdict = classify(&self.rules, end.ending, asked);
        let error = || {
            end.error
                .unwrap_or_else(|| UserError::new("exited unexpectedly"))
        };
        if panicked && verdict != Verdict::StopError && self.is_held_after_failure() {
            return self.add_late_panic(error(), env);
        }
        if panicked {
            self.count_panic();
        }
        self.reset_backoff_after_good_run(env.now);
        match verdict {
            _ if self.is_explained(verdict) && !panicked => self.set_last_error(error()),
            Verdict::Finished if asked == Asked::Cancelled => {}
            Verdict::Finished => self.end_permanently(FinalState::Finished, env.now),
            Verdict::StopError => self.add_stop_error(SharedError::new(error()), panicked, env),
            Verdict::Repeat => {
                self.cold().failures_in_a_row = 0;
                if !self.try_restart(env) {
                    self.set_last_error(UserError::new("finished with no restart left"));
                    self.fail_permanently(false, env);
                }
            }
            Verdict::Failure | Verdict::Terminal => {
                self.set_last_error(error());
                self.count_failure(panicked, env);
                let goes_on = verdict == Verdict::Failure
                    && (self.try_restart(env) || !panicked && self.await_outage(env));
                if !goes_on {
                    self.fail_permanently(panicked, env);
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn reset_backoff_after_good_run(&mut self, now: Instant) {
        let (Some(cold), Some(policy)) = (&mut self.cold, &self.rules.restart) else {
            return;
        };
        let was_up = (self.ready || self.rules.ready_on == ReadyOn::Run) && !cold.awaits_nested;
        if self.phase == Phase::Running && was_up && policy.good_run_at(self.since) <= now {
            cold.tracker.reset();
            cold.failures_in_a_row = 0;
        }
    }

    /// Spends a restart and begins its backoff. False if there is none to spend.
    #[inline(always)]
    pub(super) fn try_restart<D>(&mut self, env: &mut Env<'_, D>) -> bool {
        let Some(policy) = self
            .rules
            .restart
            .as_ref()
            .filter(|_| !env.shared.is_closed)
        else {
            return false;
        };
        let limit = env.shared.restart_limit.as_deref_mut();
        if limit
            .as_ref()
            .is_some_and(|limit| limit.recent.room_from(limit.restarts as usize) > env.now)
        {
            self.steering_mut().is_over_limit = self.has_restart_left(env.now);
            return false;
        }
        let tracker = &mut self.cold.get_or_insert_default().tracker;
        let Some(delay) = tracker.next_delay(policy, env.now, || env.shared.jitter.f64()) else {
            return false;
        };
        if let Some(limit) = limit {
            limit.recent.record(env.now, limit.window);
        }
        // A cancel that came just after the run's end decides what happens next.
        if self.command.cancel.is_none() {
            self.enter(Phase::Backoff, env.now);
            self.deadline = env.now + delay;
            env.emit_at(Verbosity::Failures, &self.name, || EventKind::Restarting {
                delay,
            });
        }
        true
    }

    /// Whether it is in a backoff that began by `began_by`, and lasts past `now`.
    pub(in crate::machines) fn is_in_backoff(&self, began_by: Instant, now: Instant) -> bool {
        self.phase == Phase::Backoff
            && self.since <= began_by
            && now < self.deadline
            && !self.awaits_outage()
    }

    /// Makes the next run due now, if the unit is in a backoff.
    pub(in crate::machines) fn end_backoff<D>(&mut self, env: &mut Env<'_, D>) {
        if self.is_in_backoff(Instant::NEVER, env.now) {
            self.deadline = env.now;
        }
    }

    /// A restart by name. It is wanted even if the policy has none left.
    pub(in crate::machines) fn restart_from_backoff<D>(&mut self, env: &mut Env<'_, D>) {
        if self.awaits_outage() {
            self.follow_outage(env);
        }
        self.end_backoff(env);
    }

    pub(super) fn end_permanently(&mut self, state: FinalState, now: Instant) {
        if self.final_state != Some(FinalState::Failed) {
            self.final_state = Some(state);
        }
        if self.command.cancel.is_none() {
            self.enter(Phase::Ended, now);
        }
    }

    /// Decides what a task does whose context is closed: run the hooks, wait, run again or exit.
    #[inline(always)]
    pub(super) fn decide_next<D>(&mut self, env: &mut Env<'_, D>) {
        let is_held = self.command.action == Action::CloseContext;
        if self.command.cancel.is_some() {
            self.start_hooks();
            if self.command.hook.is_some() {
                return self.command.action = Action::JoinSubtasks;
            } else if is_held {
                return;
            } else if self.is_exiting() {
                return self.command.action = Action::Exit;
            }
            self.finish_forced_restart(env);
        }
        match self.phase {
            Phase::Ended if env.now < self.failure_report_due() => {}
            Phase::Ended if self.rules.keeps_closure => self.keep_closure(env),
            Phase::Ended if is_held || self.hooks_due => self.command.action = Action::DropClosure,
            Phase::Ended => self.command.action = Action::Exit,
            _ if is_held
                || self.next_run_due(env) > env.now
                || self.must_wait()
                || self.awaits_outage() => {}
            _ if env.shared.needs_permits && !self.has_permit() => {
                self.permit = Permit::Requested;
                env.notify(Notification::WantsPermit(env.id));
            }
            _ => self.begin_run(env),
        }
    }

    /// When a unit with no run may begin one, or request the permit for it.
    pub(super) fn next_run_due<D>(&self, env: &Env<'_, D>) -> Instant {
        match self.phase {
            _ if env.shared.is_closed || self.permit == Permit::Requested => Instant::NEVER,
            Phase::Waiting if !self.must_wait() || self.must_recheck_resources() => Instant::ORIGIN,
            Phase::Backoff => self.deadline,
            _ => Instant::NEVER,
        }
    }
}
