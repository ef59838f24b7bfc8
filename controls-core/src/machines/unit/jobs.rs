//! A periodic unit's jobs: when each is due, and whether they are in trouble.

use core::time::Duration;

use super::{Env, Phase, Unit};
use crate::machines::command::{Action, RunKind};
use crate::machines::input::RunEnd;
use crate::machines::output::Verbosity;
use crate::machines::reports::EventKind;
use crate::policy::{Asked, Ending, ReadyOn, Verdict, next_turn};
use crate::values::{Instant, UserError};

#[derive(Debug, Default)]
pub(super) struct Jobs {
    /// When the next job is due, or `None` before a run's first poll. During a job on a period, it is
    /// that job's turn.
    pub(super) due: Option<Instant>,
    /// When to look at the job under way. It is the origin once the job has been reported as overdue.
    pub(super) check_at: Instant,
    /// A job is wanted at once, whatever the next turn is.
    is_requested: bool,
    /// These two last until a job succeeds, across restarts too.
    failures_in_a_row: u8,
    was_overdue: bool,
    pub(super) missed_turns: u32,
    #[cfg(feature = "calendar")]
    pub(super) turns: Option<alloc::boxed::Box<crate::policy::Turns>>,
}

impl Jobs {
    pub(super) fn are_in_trouble(&self) -> bool {
        self.failures_in_a_row >= 2 || self.was_overdue
    }

    /// Makes a new run look for its first turn.
    pub(super) fn reset_schedule(&mut self) {
        self.due = None;
    }
}

impl Unit {
    pub(super) fn next_job_due(&self) -> Instant {
        if self.command.action != Action::Idle || !self.rules.is_periodic() {
            return Instant::NEVER;
        }
        self.read(|cold| cold.jobs.due.filter(|_| !cold.jobs.is_requested))
            .unwrap_or(Instant::ORIGIN)
    }

    /// The turn that the unit is waiting for.
    pub(super) fn awaited_turn(&self) -> Option<Instant> {
        let is_waiting = self.phase == Phase::Running && self.command.action == Action::Idle;
        self.read(|cold| cold.jobs.due)
            .filter(|_| is_waiting)?
            .finite()
    }

    /// Returns whether a job began.
    pub(super) fn begin_job_if_due<D: Default>(&mut self, env: &mut Env<'_, D>) -> bool {
        if self.next_job_due() > env.now {
            return false;
        }
        let is_requested = core::mem::take(&mut self.cold().jobs.is_requested);
        let begins = match self.rules.period {
            Some(period) => self.take_periodic_turn(period, is_requested, env.now),
            #[cfg(feature = "calendar")]
            None => self.take_scheduled_turn(is_requested, env),
            #[cfg(not(feature = "calendar"))]
            None => false,
        };
        if begins {
            self.call_closure(RunKind::Job, env.now);
        } else {
            // The startup must not wait for a turn that may be months away.
            self.on_became_ready(ReadyOn::Run, env);
        }
        begins
    }

    fn take_periodic_turn(&mut self, period: Duration, is_requested: bool, now: Instant) -> bool {
        let waits = self.rules.delays_first_job && !is_requested;
        let jobs = &mut self.cold().jobs;
        let turn = match jobs.due {
            None if waits => {
                jobs.due = Some(now + period);
                return false;
            }
            None => now,
            // A job between two turns counts as the earlier one's, which keeps the beat.
            Some(due) if due > now => {
                Instant::ORIGIN + (due - Instant::ORIGIN).saturating_sub(period)
            }
            Some(due) => due,
        };
        (jobs.due, jobs.check_at) = (Some(turn), next_turn(turn, period, now));
        true
    }

    /// Asks for a job outside the turns. It follows the one under way, if there is one.
    pub(in crate::machines) fn run_now<D>(&mut self, env: &mut Env<'_, D>) {
        self.cold().jobs.is_requested = true;
        self.end_backoff(env);
    }

    /// Moves on to the first turn that did not pass during the job.
    fn skip_passed_turns<D>(&mut self, env: &mut Env<'_, D>) {
        if let Some(period) = self.rules.period {
            let jobs = &mut self.cold().jobs;
            let last = jobs.due.unwrap_or(env.now);
            let next = next_turn(last, period, env.now);
            jobs.due = Some(next);
            if next != Instant::NEVER && next > last + period {
                let missed = (next - last).as_nanos() / period.as_nanos() - 1;
                jobs.missed_turns = jobs
                    .missed_turns
                    .saturating_add(missed.try_into().unwrap_or(u32::MAX));
            }
        }
        #[cfg(feature = "calendar")]
        self.skip_scheduled_turns(env);
    }

    /// Returns whether the run goes on. If not, `end` is the run's end too.
    pub(super) fn on_job_ended<D>(&mut self, end: &mut RunEnd, env: &mut Env<'_, D>) -> bool {
        let is_cancelled = self.asked(end, env) == Asked::Cancelled;
        self.skip_passed_turns(env);
        let jobs = &mut self.cold().jobs;
        if end.ending == Ending::Returned {
            (jobs.failures_in_a_row, jobs.was_overdue) = (0, false);
            self.recover(env);
            return true;
        }
        if is_cancelled || self.is_explained(Verdict::Failure) {
            return false;
        }
        self.count_failed_job();
        let goes_on = end.ending == Ending::Error && self.goes_on_after_failed_job();
        if let Some(error) = end.error.take_if(|_| goes_on) {
            self.set_last_error(error);
            self.emit_last_error(Verbosity::Failures, env, |error| EventKind::JobFailed {
                error,
            });
        }
        goes_on
    }

    pub(super) fn count_failed_job(&mut self) {
        if self.rules.is_periodic() {
            let is_retried = self.rules.restart.is_some();
            let cold = self.cold();
            cold.jobs.failures_in_a_row = cold.jobs.failures_in_a_row.saturating_add(1);
            cold.jobs.is_requested |= is_retried;
            cold.awaits_recovery = true;
        }
    }

    /// A cancel ends a periodic unit's run, so its next turn needs a new one.
    pub(super) fn wait_for_next_turn<D>(&mut self, env: &mut Env<'_, D>) {
        if self
            .read(|cold| cold.jobs.due)
            .is_none_or(|due| due <= env.now)
            || self.rules.period.is_none()
        {
            self.skip_passed_turns(env);
        }
        // A scheduled unit waits in its next run, where it follows the wall clock.
        if self.rules.period.is_some() {
            let jobs = &mut self.cold().jobs;
            let was_requested = core::mem::replace(&mut jobs.is_requested, true);
            self.deadline = jobs.due.filter(|_| !was_requested).unwrap_or(env.now);
            self.enter(Phase::Backoff, env.now);
        }
    }

    /// When to look at the job under way. It is overdue at the second turn that it misses.
    pub(super) fn job_timer(&self, now: Instant) -> Instant {
        let at = self.read(|cold| cold.jobs.check_at);
        match self.rules.period {
            _ if self.command.action != Action::Run(RunKind::Job) || at == Instant::ORIGIN => {
                Instant::NEVER
            }
            // On a period, `at` is the first turn. Most jobs end before it, and then the same timer
            // serves for the next job.
            Some(period) if at <= now => at + period,
            _ => at,
        }
    }

    pub(super) fn check_job_overdue<D>(&mut self, env: &mut Env<'_, D>) {
        if self.job_timer(env.now) <= env.now {
            let cold = self.cold();
            (cold.jobs.was_overdue, cold.awaits_recovery) = (true, true);
            cold.jobs.check_at = Instant::ORIGIN;
            self.set_last_error(UserError::new(
                "the job is still running after two further turns",
            ));
            self.emit_last_error(Verbosity::Failures, env, |error| EventKind::JobOverdue {
                error,
            });
        }
    }
}
