//! Stopping one unit, or all of them.

use super::Units;
use crate::machines::unit::{AfterStop, Env, Phase, Unit};
use crate::policy::Budget;
use crate::values::{Instant, SharedError, StopReason, UnitId};

/// A stop of every unit. It holds for all from the moment it begins: a sweep passes it on in
/// batches, and a unit that is updated before the sweep arrives gets it then.
#[derive(Debug)]
pub(super) struct StopAll {
    reason: StopReason,
    budget: Budget,
    began: Instant,
    /// The next slot of the sweep under way.
    next_slot: Option<u32>,
    /// The deadline has passed, and the sweep that aborts has been started.
    has_expired: bool,
}

impl StopAll {
    pub(super) fn apply<D: Default>(&self, unit: &mut Unit, env: &mut Env<'_, D>) {
        unit.stop(self.reason, AfterStop::Exit, self.budget, self.began, env);
    }

    fn deadline_of(&self, unit: &Unit) -> Instant {
        self.budget.deadline(self.began, unit.rules.stop_timeout)
    }

    /// Whether the unit is stopping already, with a deadline that is no later.
    pub(super) fn has_reached(&self, unit: &Unit) -> bool {
        unit.is_exiting() && unit.stop_deadline() <= Some(self.deadline_of(unit))
    }

    pub(super) fn next_deadline(&self) -> Instant {
        match (self.next_slot, self.has_expired) {
            (Some(_), _) => Instant::ORIGIN,
            (None, false) => self.budget.limit(),
            (None, true) => Instant::NEVER,
        }
    }
}

impl<D: Default> Units<D> {
    /// When a cancelled unit will be aborted.
    pub fn stop_deadline(&self, id: UnitId) -> Option<Instant> {
        let unit = self.get(id).filter(|unit| unit.phase != Phase::Exited)?;
        let of_all = self.stop_all.as_ref().map(|all| all.deadline_of(unit));
        unit.stop_deadline().into_iter().chain(of_all).min()
    }

    /// Whether the shutdown has begun, or any unit is being stopped with a deadline.
    pub fn is_stopping(&self) -> bool {
        self.shared.is_draining
            || !self.stop_deadlines.is_empty()
            || self.aborts.next_deadline() != Instant::NEVER
    }

    /// Stops a unit permanently.
    pub(in crate::machines) fn stop(
        &mut self,
        id: UnitId,
        reason: StopReason,
        budget: Budget,
        now: Instant,
    ) {
        self.update(id, now, |unit, env| {
            unit.stop(reason, AfterStop::Exit, budget, now, env)
        });
    }

    /// Stops a unit permanently, and marks it for removal. True if it has exited already.
    pub(in crate::machines) fn stop_for_removal(
        &mut self,
        id: UnitId,
        reason: StopReason,
        budget: Budget,
        now: Instant,
    ) -> bool {
        let mut has_exited = true;
        self.update(id, now, |unit, env| {
            unit.remove_on_exit = true;
            unit.stop(reason, AfterStop::Exit, budget, now, env);
            has_exited = unit.phase == Phase::Exited;
        });
        has_exited
    }

    /// Stops a unit and runs it again, at no cost to its restart budget.
    pub(in crate::machines) fn force_restart(
        &mut self,
        id: UnitId,
        reason: StopReason,
        now: Instant,
    ) {
        self.update(id, now, |unit, env| unit.restart(reason, env));
    }

    /// Fails a unit for a reason outside its run, and stops it.
    pub(in crate::machines) fn force_failure(
        &mut self,
        id: UnitId,
        error: SharedError,
        reason: StopReason,
        now: Instant,
    ) {
        self.update(id, now, |unit, env| unit.force_failure(error, reason, env));
    }

    /// Stops every unit. A second call can only bring the deadline forward.
    pub(in crate::machines) fn stop_all(
        &mut self,
        reason: StopReason,
        budget: Budget,
        now: Instant,
    ) {
        match &mut self.stop_all {
            None => {
                self.stop_all = Some(StopAll {
                    reason,
                    budget,
                    began: now,
                    next_slot: Some(0),
                    has_expired: false,
                })
            }
            Some(first) if budget.limit() < first.budget.limit() => {
                first.budget = first.budget.capped(budget.limit());
                first.next_slot = Some(0);
            }
            Some(_) => {}
        }
    }

    pub(super) fn deadline_of_all(&self) -> Instant {
        self.stop_all
            .as_ref()
            .map_or(Instant::NEVER, |all| all.budget.limit())
    }

    /// Takes the stop of all units one slot further. False if no sweep is under way.
    pub(super) fn stop_next(&mut self, now: Instant) -> bool {
        let Some(all) = &mut self.stop_all else {
            return false;
        };
        if !all.has_expired && all.budget.limit() <= now {
            (all.has_expired, all.next_slot) = (true, Some(0));
        }
        let Some(slot) = all.next_slot else {
            return false;
        };
        all.next_slot = Some(slot + 1).filter(|&next| next < self.table.slots());
        if let Some(id) = self.table.id_at(slot) {
            self.update(id, now, Unit::abort_if_due);
        }
        true
    }
}
