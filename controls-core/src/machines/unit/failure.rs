//! A unit's failures, up to the report of a terminal one.
//!
//! `fail_permanently` makes a terminal [`Failure`], or `force_failure` for a cause outside the run.
//! It is kept until the unit's closure has been dropped or the unit is abandoned, so that the
//! application can reuse what the unit held. `emit_failure` then gives it to the driver as
//! [`Output::Failed`].

use alloc::boxed::Box;

use super::{AfterStop, Env, FinalState, Notification, Phase, Unit};
use crate::machines::output::{Output, Verbosity};
use crate::machines::reports::{EventKind, Failure};
use crate::values::{SharedError, StopReason, UnitId, UserError};

impl Unit {
    #[inline(always)]
    pub(super) fn set_last_error(&mut self, error: UserError) {
        SharedError::store(&mut self.cold().last_error, error);
    }

    /// Emits an event that carries the last error, if the verbosity is at least `level`.
    pub(super) fn emit_last_error<D>(
        &self,
        level: Verbosity,
        env: &mut Env<'_, D>,
        kind: impl FnOnce(SharedError) -> EventKind,
    ) {
        if let Some(error) = self.cold.as_ref().and_then(|cold| cold.last_error.as_ref()) {
            env.emit_at(level, &self.name, || kind(error.clone()));
        }
    }

    /// Counts the last error as a failed run.
    #[inline(always)]
    pub(super) fn count_failure<D>(&mut self, panicked: bool, env: &mut Env<'_, D>) {
        self.emit_last_error(Verbosity::Failures, env, |error| EventKind::RunFailed {
            error,
            panicked,
        });
        let cold = self.cold();
        cold.failures_in_a_row = cold.failures_in_a_row.saturating_add(1);
        cold.awaits_recovery = true;
    }

    pub(super) fn count_panic(&mut self) {
        let panics = &mut self.cold().panics;
        *panics = panics.saturating_add(1);
    }

    /// Makes the last error terminal, unless an earlier one is.
    pub(super) fn fail_permanently<D>(&mut self, panicked: bool, env: &mut Env<'_, D>) {
        if self.final_state != Some(FinalState::Failed) {
            self.keep_failure(env.id, panicked);
            self.end_permanently(FinalState::Failed, env.now);
            if self
                .steering()
                .is_some_and(|steering| steering.is_over_limit)
                && let Some(failure) = self.failure(env.id)
            {
                env.emit(&self.name, EventKind::RestartLimitReached);
                env.notify(Notification::OverLimit(Box::new(failure)));
            }
        }
    }

    fn keep_failure(&mut self, id: UnitId, panicked: bool) {
        self.cold().failed_by_panic = panicked;
        self.cold().unreported_failure = self.last_error_as_failure(id).map(Box::new);
    }

    /// Its terminal failure, if it has had one.
    pub(super) fn failure(&self, id: UnitId) -> Option<Failure> {
        let has_failed = self.final_state == Some(FinalState::Failed);
        has_failed.then(|| self.last_error_as_failure(id))?
    }

    fn last_error_as_failure(&self, id: UnitId) -> Option<Failure> {
        let cold = self.cold.as_ref()?;
        Some(Failure {
            id,
            name: self.name.clone(),
            error: cold.last_error.clone()?,
            restarts: cold.restarts,
            panicked: cold.failed_by_panic,
        })
    }

    /// Reports the terminal failure, if there is one that has not been reported.
    pub(super) fn emit_failure<D>(&mut self, env: &mut Env<'_, D>) {
        let cold = self.cold.as_mut();
        let Some(failure) = cold.and_then(|cold| cold.unreported_failure.take()) else {
            return;
        };
        env.emit(
            &self.name,
            EventKind::Failed {
                error: failure.error.clone(),
            },
        );
        if env.shared.notifies_all {
            env.notify(Notification::Failed(failure.clone()));
        }
        env.output(Output::Failed(failure));
    }

    /// Fails the unit for a reason outside its run, and stops it. One that has ended is left alone.
    pub(in crate::machines) fn force_failure<D: Default>(
        &mut self,
        error: SharedError,
        reason: StopReason,
        env: &mut Env<'_, D>,
    ) {
        if self.will_not_run() || self.is_done() {
            return;
        }
        self.follow_outage(env);
        self.cold().last_error = Some(error);
        self.keep_failure(env.id, false);
        self.final_state = Some(FinalState::Failed);
        if self.rules.is_cleanup {
            // It still gets its turn in the shutdown, and no sooner.
            self.emit_failure(env);
        } else if self.rules.keeps_closure && self.phase != Phase::Pending {
            self.stop_with_default_budget(reason, AfterStop::Restart, env);
        } else {
            self.stop_with_default_budget(reason, AfterStop::Exit, env);
        }
    }

    /// A subtask panicked after its run had failed. That spends no further restart.
    pub(super) fn add_late_panic<D>(&mut self, panic: UserError, env: &mut Env<'_, D>) {
        if !self.note_first_panic() {
            let error = SharedError::new(panic);
            return env.emit(
                &self.name,
                EventKind::RunFailed {
                    error,
                    panicked: false,
                },
            );
        }
        self.count_panic();
        self.set_last_error(panic);
        self.emit_last_error(Verbosity::Essential, env, |error| EventKind::RunFailed {
            error,
            panicked: true,
        });
        let is_fatal = self.rules.panic_is_fatal();
        if self.final_state != Some(FinalState::Failed) {
            if is_fatal {
                self.fail_permanently(true, env);
            }
        } else if is_fatal || self.cold().unreported_failure.is_some() {
            self.keep_failure(env.id, true);
            if self.phase != Phase::Ended {
                self.emit_failure(env);
            }
        }
    }

    /// Keeps an error that came while the unit was winding down.
    pub(super) fn add_stop_error<D>(
        &mut self,
        error: SharedError,
        panicked: bool,
        env: &mut Env<'_, D>,
    ) {
        let is_fatal = panicked && self.rules.panic_is_fatal();
        // The error that made a unit fail or stop says more than its cleanup's does.
        let has_better_error = self.final_state == Some(FinalState::Failed)
            || self.after_stop == Some(AfterStop::CountFailure);
        let is_forced_restart = self.after_stop.is_some() && !self.is_exiting();
        let cold = self.cold();
        if !has_better_error || is_fatal {
            cold.last_error = Some(error.clone());
        }
        if is_fatal && is_forced_restart {
            self.fail_permanently(true, env);
        } else {
            cold.has_fatal_stop_error |= is_fatal;
            cold.stop_errors.push(error.clone());
        }
        env.emit(&self.name, EventKind::StopError { error, panicked });
    }
}
