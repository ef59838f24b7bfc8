//! A run whose future has ended while a subtask, a thread or a nested owner of it has not.
//!
//! A failure counts at once. Only the restart and the unit's exit wait for what holds the run.

use std::time::Duration;

use super::{Fate, Phase, RunEnd, Step, Unit};
use crate::machines::effect::Leftover;
use crate::machines::reports::EventKind;
use crate::policy::{ABANDON_AFTER, Budget, Verdict};
use crate::values::{BoxError, Instant, Name};

/// How long the report of a terminal failure waits for the run's subtasks. Dropping them takes one
/// poll each, so the owner normally hears only when all that the run had is free again.
const REPORT_AFTER: Duration = Duration::from_micros(500);

#[derive(Clone, Debug, Default)]
pub(super) struct Held {
    /// The subtasks and threads. Nested owners are left out, since they keep deadlines of their own.
    pub(super) by: Option<Name>,
    /// `None` after a clean end, which waits for as long as it takes.
    failure: Option<HeldFailure>,
    pub(super) is_abandoned: bool,
}

#[derive(Clone, Copy, Debug)]
struct HeldFailure {
    at: Instant,
    abandon_at: Instant,
    panicked: bool,
}

impl Held {
    pub(super) fn abandon_at(&self) -> Option<Instant> {
        let is_timed = self.by.is_some() && !self.is_abandoned;
        self.failure.filter(|_| is_timed)?.abandon_at.finite()
    }
}

impl Unit {
    #[inline]
    pub(super) fn held(&self) -> Option<&Held> {
        self.history.as_ref()?.held.as_ref()
    }

    pub(super) fn is_held_after_failure(&self) -> bool {
        self.held()
            .is_some_and(|held| held.failure.is_some() && !held.is_abandoned)
    }

    /// The time before which the owner is not told of a terminal failure.
    pub(super) fn report_due(&self) -> Instant {
        let failure = self.held().and_then(|held| held.failure);
        failure.map_or(Instant::ORIGIN, |failure| failure.at + REPORT_AFTER)
    }

    /// Takes a failure now. A clean end comes back, since a subtask's panic can still spoil it.
    pub(in crate::machines) fn run_returned<P>(
        &mut self,
        end: RunEnd,
        budget: Budget,
        step: &mut Step<'_, P>,
    ) -> Option<RunEnd> {
        if matches!(
            self.verdict(&end, step).1,
            Verdict::Finished | Verdict::Repeat
        ) {
            return Some(RunEnd {
                awaited_subtasks: true,
                ..end
            });
        }
        let failure = HeldFailure {
            at: step.now,
            abandon_at: budget.deadline(step.now, self.rules.stop_timeout) + ABANDON_AFTER,
            panicked: end.has_panicked(),
        };
        self.run_ended(end, step);
        self.history()
            .held
            .get_or_insert_default()
            .failure
            .get_or_insert(failure);
        None
    }

    /// Whether the failure of the latest run has been counted already.
    #[inline]
    pub(super) fn has_counted_failure(&self) -> bool {
        self.held().is_some_and(|held| held.failure.is_some())
    }

    /// A subtask panicked after its run had failed. That spends no further restart.
    pub(super) fn add_late_panic<P>(&mut self, panic: BoxError, step: &mut Step<'_, P>) {
        let failure = self
            .history()
            .held
            .as_mut()
            .and_then(|held| held.failure.as_mut());
        if failure.is_some_and(|failure| std::mem::replace(&mut failure.panicked, true)) {
            let error = panic.into();
            return self.report(
                step,
                EventKind::RunFailed {
                    error,
                    panicked: false,
                },
            );
        }
        self.count_panic();
        let error = self.set_last_error(panic, step).clone();
        self.report(
            step,
            EventKind::RunFailed {
                error: error.clone(),
                panicked: true,
            },
        );

        let is_fatal = self.rules.panic_is_fatal();
        if self.fate != Some(Fate::Failed) {
            if is_fatal {
                self.fail_for_good(true, step.now);
            }
        } else if is_fatal || self.history().untold.is_some() {
            if let Some(displaced) = self.history().untold.replace((error, true)) {
                step.discard(Leftover::other(displaced));
            }
            if self.phase != Phase::Ending {
                self.tell_of_failure(step);
            }
        }
    }

    /// Nothing of the unit is left but what holds its run.
    pub(in crate::machines) fn held_by<P>(&mut self, by: Option<Name>, step: &mut Step<'_, P>) {
        self.history().held.get_or_insert_default().by = by;
        self.skip_pointless_wait(step);
    }

    /// A stop need not wait again for what has outlasted a whole budget already.
    fn skip_pointless_wait<P>(&mut self, step: &mut Step<'_, P>) {
        let is_abandoned = self.held().is_some_and(|held| held.is_abandoned);
        let is_stopping = matches!(self.phase, Phase::Stopping | Phase::Aborted);
        if is_abandoned && is_stopping && self.order().for_good {
            self.abandon(step);
        }
    }

    #[inline]
    pub(in crate::machines) fn released(&mut self) {
        if let Some(history) = &mut self.history {
            history.held = None;
        }
    }

    pub(in crate::machines) fn abandon_holders<P>(&mut self, step: &mut Step<'_, P>) {
        let held = self.history().held.get_or_insert_default();
        if !std::mem::replace(&mut held.is_abandoned, true) && self.phase != Phase::Abandoned {
            self.report(step, EventKind::Abandoned);
        }
        self.skip_pointless_wait(step);
    }
}
