//! A unit's stop: the cancel, the abort, and the end of its task.

use std::time::Duration;

use super::{Fate, Order, Permit, Phase, Step, Unit};
use crate::machines::effect::{Effect, Leftover, Notice};
use crate::machines::reports::{EventKind, UnitStop};
use crate::policy::{Budget, Role};
use crate::values::{BoxError, Instant, SharedError, StopKind, StopReason};

/// What follows a stop. Of two wishes the greater holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::machines) enum Afterwards {
    /// Another run, at no cost to the restart budget.
    RunAgain,
    /// Whatever the restart policy makes of one failure.
    CountFailure,
    /// Nothing.
    End,
}

impl Unit {
    #[inline]
    pub(in crate::machines) fn order(&self) -> Order {
        self.cancel
            .map_or_else(Order::default, |(reason, afterwards)| Order {
                cancel: Some(reason),
                for_good: afterwards == Afterwards::End,
                abort: self.phase != Phase::Stopping,
            })
    }

    /// The deadline of the stop under way.
    #[inline]
    pub(in crate::machines) fn stop_deadline(&self) -> Option<Instant> {
        self.cancel.map(|_| self.deadline)
    }

    #[inline]
    pub(super) fn signal<P>(&self, step: &mut Step<'_, P>) {
        step.effect(Effect::Signal(step.id, self.order()));
    }

    /// Cancels the unit as of `began`. A later caller joins, and can only bring the deadline forward.
    #[inline]
    pub(in crate::machines) fn stop<P: Default>(
        &mut self,
        (mut reason, mut afterwards): (StopReason, Afterwards),
        budget: Budget,
        began: Instant,
        step: &mut Step<'_, P>,
    ) {
        let mut deadline = budget.deadline(began, self.rules.stop_timeout);
        match (self.phase, self.cancel) {
            (Phase::Gone, _) => return,
            (Phase::Pending, _) if afterwards != Afterwards::End => return,
            (Phase::Pending, _) if !self.rules.stops_if_never_run || step.outbox.is_discarded => {
                return self.exited(false, step);
            }
            (Phase::Ending | Phase::Resting, _) if afterwards != Afterwards::End => return,
            (_, Some((first_reason, first_wish))) => {
                if first_wish == Afterwards::End || afterwards != Afterwards::End {
                    reason = first_reason;
                }
                afterwards = afterwards.max(first_wish);
                deadline = if self.phase == Phase::Stopping {
                    deadline.min(self.deadline)
                } else {
                    self.deadline
                };
                if (afterwards, deadline) == (first_wish, self.deadline) {
                    return;
                }
            }
            (_, None) => {
                if self.phase == Phase::Pending {
                    step.effect(Effect::Launch {
                        id: step.id,
                        has_begun: false,
                    });
                }
                self.credit_good_run(step.now);
                self.enter(Phase::Stopping, began);
                self.permit = Permit::Unasked;
            }
        }
        self.cancel = Some((reason, afterwards));
        self.deadline = deadline;
        self.trace(step, || EventKind::Cancelled { reason, deadline });
        if !self.abort_if_due(step) {
            self.signal(step);
        }
        if self.is_settled() {
            self.settle_as_abandoned(step);
        }
    }

    #[inline]
    pub(in crate::machines) fn abort_if_due<P>(&mut self, step: &mut Step<'_, P>) -> bool {
        let due = self.phase == Phase::Stopping && self.deadline <= step.now;
        if due {
            self.phase = Phase::Aborted;
            self.signal(step);
        }
        due
    }

    /// Stops waiting for a unit. One that was stopped for a restart still gets it, if its run ever ends.
    pub(in crate::machines) fn abandon<P>(&mut self, step: &mut Step<'_, P>) {
        if !self.held().is_some_and(|held| held.is_abandoned) {
            self.report(step, EventKind::Abandoned);
        }
        let counts_failure = matches!(self.cancel, Some((_, Afterwards::CountFailure)));
        if counts_failure && !self.has_restart_left(step.now) {
            self.fail_for_good(false, step.now);
        }
        if self.fate.is_some() && !self.order().for_good {
            self.cancel = self.cancel.map(|(reason, _)| (reason, Afterwards::End));
            self.signal(step);
        }
        self.phase = Phase::Abandoned;
        if self.is_settled() {
            self.settle_as_abandoned(step);
        }
    }

    fn has_restart_left(&self, now: Instant) -> bool {
        let mut tracker = self
            .history
            .as_ref()
            .map(|history| history.tracker.clone())
            .unwrap_or_default();
        let policy = self.rules.restart.as_ref();
        policy.is_some_and(|policy| tracker.next_delay(policy, now, || 0.0).is_some())
    }

    fn settle_as_abandoned<P>(&mut self, step: &mut Step<'_, P>) {
        self.settle(StopKind::Abandoned, step);
        self.since = step.now;
        step.effect(Effect::Abandoned(step.id));
    }

    /// Fails the unit for a reason outside it, and stops it.
    pub(in crate::machines) fn condemn<P: Default>(
        &mut self,
        error: BoxError,
        reason: StopReason,
        budget: Budget,
        step: &mut Step<'_, P>,
    ) {
        let error = self.set_last_error(error, step).clone();
        self.history().untold = Some((error, false));
        self.fate = Some(Fate::Failed);
        if self.rules.is_cleanup {
            // It still gets its turn in the shutdown, and no sooner.
            self.tell_of_failure(step);
        } else {
            self.stop((reason, Afterwards::End), budget, step.now, step);
        }
    }

    /// The closure is gone and the hook is owed. A child gets it now, and a service at its turn.
    pub(in crate::machines) fn awaits_hook<P: Default>(
        &mut self,
        budget: Budget,
        step: &mut Step<'_, P>,
    ) {
        // A record that removes itself is reported once its name is free.
        if !self.leaving {
            self.tell_of_failure(step);
        }
        match (self.phase, self.rules.role) {
            (Phase::Ending, Role::Child) => {
                self.stop((StopReason::Ended, Afterwards::End), budget, step.now, step)
            }
            (Phase::Ending, Role::Service) => self.phase = Phase::Resting,
            _ => {}
        }
    }

    /// The run and the hook of a forced restart are over.
    pub(in crate::machines) fn wound_down<P>(&mut self, aborted: bool, step: &mut Step<'_, P>) {
        let Some((_, afterwards)) = self.cancel.take_if(|(_, wish)| *wish != Afterwards::End)
        else {
            return;
        };
        if aborted {
            self.report(step, EventKind::Aborted);
        }
        self.enter(
            if self.fate.is_some() {
                Phase::Ending
            } else {
                Phase::Waiting
            },
            step.now,
        );
        self.signal(step);
        if self.fate.is_none() && afterwards == Afterwards::CountFailure && !self.try_restart(step)
        {
            self.fail_for_good(false, step.now);
        }
    }

    /// The unit's task is gone, with all that it held.
    #[inline]
    pub(in crate::machines) fn exited<P: Default>(
        &mut self,
        aborted: bool,
        step: &mut Step<'_, P>,
    ) {
        self.released();
        let kind = if aborted || self.phase == Phase::Abandoned {
            StopKind::Aborted
        } else {
            StopKind::Clean
        };
        match self.phase {
            Phase::Gone => return,
            Phase::Abandoned if self.is_settled() => {
                self.tell_of_failure(step);
                step.notify(Notice::Returned(step.id));
            }
            _ => {
                if aborted {
                    self.report(step, EventKind::Aborted);
                }
                if aborted && self.fate.is_none() && !self.order().for_good {
                    self.set_last_error("the executor dropped its task".into(), step);
                    self.fail_for_good(false, step.now);
                }
                self.settle(kind, step);
            }
        }
        let took = self.stopping_for(step.now);
        self.trace(step, || EventKind::Stopped { kind, took });
        self.enter(Phase::Gone, step.now);
        self.permit = Permit::Unasked;
        self.cancel = None;
        let payload = std::mem::take(step.payload);
        step.effect(Effect::Ended { payload, kind });
    }

    #[inline]
    fn stopping_for(&self, now: Instant) -> Option<Duration> {
        self.cancel.map(|_| now - self.since)
    }

    #[inline]
    fn settle<P>(&mut self, kind: StopKind, step: &mut Step<'_, P>) {
        self.tell_of_failure(step);
        let (errors, fatal) = match &mut self.history {
            Some(history) => (std::mem::take(&mut history.stop_errors), history.fatal_stop),
            None => (Vec::new(), false),
        };
        // A supervisor only counts those that stop cleanly and stay on its books.
        if !(step.outbox.watched || self.leaving || kind != StopKind::Clean || !errors.is_empty()) {
            return;
        }
        let took = self.stopping_for(step.now).unwrap_or_default();
        step.notify(Notice::Settled(UnitStop {
            id: step.id,
            name: self.name.clone(),
            kind,
            took,
            errors,
            held_by: self.held().and_then(|held| held.by.clone()),
            fatal,
        }));
    }

    pub(in crate::machines) fn keep_stop_error<P>(
        &mut self,
        error: BoxError,
        panicked: bool,
        step: &mut Step<'_, P>,
    ) {
        let error = SharedError::from(error);
        let fatal = panicked && self.rules.panic_is_fatal();
        // The error that made a unit fail or stop says more than its cleanup's does.
        let explains_more = self.fate == Some(Fate::Failed)
            || self
                .cancel
                .is_some_and(|(_, afterwards)| afterwards == Afterwards::CountFailure);
        let is_forced_restart = self.cancel.is_some() && !self.order().for_good;
        let history = self.history();
        if !explains_more || fatal {
            if let Some(displaced) = history.last_error.replace(error.clone()) {
                step.discard(Leftover::other(displaced));
            }
        }
        if fatal && is_forced_restart {
            self.fail_for_good(true, step.now);
        } else {
            history.fatal_stop |= fatal;
            history.stop_errors.push(error.clone());
        }
        self.report(step, EventKind::StopError { error, panicked });
    }
}
