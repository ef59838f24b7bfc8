//! A periodic unit's jobs: when each is due, and whether they are in trouble.

use super::{RunEnd, Step, Unit};
use crate::machines::reports::EventKind;
use crate::policy::{Asked, Ending, next_turn};
use crate::values::Instant;

#[derive(Clone, Debug, Default)]
pub(super) struct Jobs {
    /// The turn of the latest job of this run.
    pub(super) turn: Option<Instant>,
    /// These two last until a job succeeds, across restarts too.
    failures_in_a_row: u32,
    was_overdue: bool,
}

impl Jobs {
    #[inline]
    pub(super) fn are_in_trouble(&self) -> bool {
        self.failures_in_a_row >= 2 || self.was_overdue
    }
}

impl Unit {
    pub(in crate::machines) fn job_began<P>(&mut self, step: &mut Step<'_, P>) {
        let Some(period) = self.rules.period else {
            return;
        };
        let history = self.history();
        let turn = *history.jobs.turn.get_or_insert(step.now);
        // That is the second turn that this job would miss.
        history.alarm = (next_turn(turn, period, step.now) + period).finite();
    }

    /// Returns the next turn, or gives `end` back if it is the end of the run too.
    pub(in crate::machines) fn job_ended<P>(
        &mut self,
        mut end: RunEnd,
        step: &mut Step<'_, P>,
    ) -> Result<Instant, RunEnd> {
        let Some(period) = self.rules.period else {
            return Err(end);
        };
        let is_cancelled = self.verdict(&end, step).0 == Asked::Cancelled;
        let history = self.history();
        history.alarm = None;
        let turn = next_turn(history.jobs.turn.unwrap_or(step.now), period, step.now);
        history.jobs.turn = Some(turn);

        if end.ending == Ending::Returned {
            (history.jobs.failures_in_a_row, history.jobs.was_overdue) = (0, false);
            self.recover(step);
            return Ok(turn);
        }
        if is_cancelled {
            return Err(end);
        }
        history.jobs.failures_in_a_row = history.jobs.failures_in_a_row.saturating_add(1);
        history.awaits_recovery = true;
        let goes_on = end.ending == Ending::Error && self.rules.restart.is_none();
        let Some(error) = end.error.take_if(|_| goes_on) else {
            return Err(end);
        };
        self.note_error(error, step, |error| EventKind::JobFailed { error });
        Ok(turn)
    }

    pub(super) fn job_is_overdue<P>(&mut self, step: &mut Step<'_, P>) {
        let history = self.history();
        (history.jobs.was_overdue, history.awaits_recovery) = (true, true);
        let error = "the job is still running after two further turns".into();
        self.note_error(error, step, |error| EventKind::JobOverdue { error });
    }
}
