//! A periodic unit's jobs: when each is due, and whether they are in trouble.

use super::{Env, Unit};
use crate::machines::command::{Action, RunKind};
use crate::machines::input::RunEnd;
use crate::machines::output::Verbosity;
use crate::machines::reports::EventKind;
use crate::policy::{Asked, Ending, Verdict, next_turn};
use crate::values::{Instant, UserError};

#[derive(Debug, Default)]
pub(super) struct Jobs {
    /// When the job under way was due, or else when the next one is. `None` before a run's first job.
    due: Option<Instant>,
    /// The first turn that the job under way would miss. `None` once it has been reported as overdue.
    next_turn: Option<Instant>,
    /// These two last until a job succeeds, across restarts too.
    failures_in_a_row: u32,
    was_overdue: bool,
}

impl Jobs {
    pub(super) fn are_in_trouble(&self) -> bool {
        self.failures_in_a_row >= 2 || self.was_overdue
    }

    /// Makes the next job due at once.
    pub(super) fn reset_schedule(&mut self) {
        self.due = None;
    }
}

impl Unit {
    pub(super) fn next_job_due(&self) -> Instant {
        match (self.rules.period, self.command.action) {
            (Some(_), Action::Idle) => self.read(|cold| cold.jobs.due).unwrap_or(Instant::ORIGIN),
            _ => Instant::NEVER,
        }
    }

    pub(super) fn begin_job_if_due(&mut self, now: Instant) {
        if let Some(period) = self.rules.period.filter(|_| self.next_job_due() <= now) {
            let jobs = &mut self.cold().jobs;
            jobs.next_turn = Some(next_turn(*jobs.due.get_or_insert(now), period, now));
            self.call_closure(RunKind::Job, now);
        }
    }

    /// Returns whether the run goes on. If not, `end` is the run's end too.
    pub(super) fn on_job_ended<D>(&mut self, end: &mut RunEnd, env: &mut Env<'_, D>) -> bool {
        let Some(period) = self.rules.period else {
            return false;
        };
        let is_cancelled = self.asked(end, env) == Asked::Cancelled;
        let jobs = &mut self.cold().jobs;
        jobs.due = Some(next_turn(jobs.due.unwrap_or(env.now), period, env.now));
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
        if self.rules.period.is_some() {
            let cold = self.cold();
            cold.jobs.failures_in_a_row = cold.jobs.failures_in_a_row.saturating_add(1);
            cold.awaits_recovery = true;
        }
    }

    /// The first turn after `now`, on the schedule of the latest run.
    pub(super) fn next_turn_after(&self, now: Instant) -> Instant {
        let last = self.read(|cold| cold.jobs.due).unwrap_or(now);
        match self.rules.period {
            _ if last > now => last,
            Some(period) => next_turn(last, period, now),
            None => Instant::NEVER,
        }
    }

    /// When to look at the job under way. It is overdue at the second turn that it misses.
    pub(super) fn job_timer(&self, now: Instant) -> Instant {
        let turn = self.read(|cold| cold.jobs.next_turn);
        match (self.command.action, turn, self.rules.period) {
            // Most jobs end before the first, and then the same timer serves for the next job.
            (Action::Run(RunKind::Job), Some(turn), _) if now < turn => turn,
            (Action::Run(RunKind::Job), Some(turn), Some(period)) => turn + period,
            _ => Instant::NEVER,
        }
    }

    pub(super) fn check_job_overdue<D>(&mut self, env: &mut Env<'_, D>) {
        if self.job_timer(env.now) <= env.now {
            let cold = self.cold();
            (cold.jobs.was_overdue, cold.awaits_recovery) = (true, true);
            cold.jobs.next_turn = None;
            self.set_last_error(UserError::new(
                "the job is still running after two further turns",
            ));
            self.emit_last_error(Verbosity::Failures, env, |error| EventKind::JobOverdue {
                error,
            });
        }
    }
}
