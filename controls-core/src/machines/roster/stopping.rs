//! Stopping one unit or all of them, and the deadlines that follow.

use super::{BATCH, Roster};
use crate::machines::unit::{Afterwards, Phase, Step, Unit};
use crate::policy::Budget;
use crate::values::{BoxError, Error, Instant, StopReason, UnitId};

/// A stop of every unit. It holds for all from the moment it begins: a sweep passes it on in
/// batches, and a unit that is touched before the sweep arrives catches up then.
#[derive(Debug)]
pub(super) struct MassStop {
    reason: StopReason,
    budget: Budget,
    began: Instant,
    /// The next slot of the sweep under way.
    sweep: Option<u32>,
    /// The sweep that aborts has been started.
    expired: bool,
}

impl MassStop {
    #[inline]
    pub(super) fn apply<P: Default>(&self, unit: &mut Unit, step: &mut Step<'_, P>) {
        unit.stop(
            (self.reason, Afterwards::End),
            self.budget,
            self.began,
            step,
        );
    }
}

impl<P: Default> Roster<P> {
    /// Stops a unit for good.
    pub(in crate::machines) fn stop(
        &mut self,
        id: UnitId,
        reason: StopReason,
        budget: Budget,
        now: Instant,
    ) {
        self.change(id, now, |unit, step| {
            unit.stop((reason, Afterwards::End), budget, now, step)
        });
    }

    /// Stops a unit and runs it again, at no cost to its restart budget.
    pub(in crate::machines) fn interrupt(&mut self, id: UnitId, reason: StopReason, now: Instant) {
        let budget = self.budget_without_caller();
        self.change(id, now, |unit, step| {
            unit.stop((reason, Afterwards::RunAgain), budget, now, step)
        });
    }

    /// The part of a restart by name that both owners share. It ends a backoff, and returns the unit
    /// if it has a run for the owner to interrupt.
    pub(in crate::machines) fn prepare_restart(
        &mut self,
        name: &str,
        now: Instant,
    ) -> Result<Option<UnitId>, Error> {
        let (id, unit) = self
            .table
            .find(name)
            .ok_or_else(|| Error::UnknownName { name: name.into() })?;
        if unit.has_ended() || unit.order().for_good {
            Err(Error::AlreadyEnded { name: name.into() })
        } else if unit.rules.once || unit.rules.single_use {
            Err(Error::RestartOnOnce { name: name.into() })
        } else if unit.phase == Phase::Running {
            Ok(Some(id))
        } else {
            self.end_backoff(id, now);
            Ok(None)
        }
    }

    /// Fails a unit for a reason outside it, and stops it. The error comes back if it has ended already.
    pub fn condemn(
        &mut self,
        id: UnitId,
        error: BoxError,
        reason: StopReason,
        now: Instant,
    ) -> Option<BoxError> {
        if self
            .unit(id)
            .is_none_or(|unit| unit.has_ended() || unit.is_settled())
        {
            return Some(error);
        }
        let budget = self.budget_without_caller();
        self.change(id, now, |unit, step| {
            unit.condemn(error, reason, budget, step)
        });
        None
    }

    /// Stops a unit for good, and marks its record for removal. True if it is gone already.
    pub(in crate::machines) fn dismiss(
        &mut self,
        id: UnitId,
        reason: StopReason,
        budget: Budget,
        now: Instant,
    ) -> bool {
        let gone = self.change(id, now, |unit, step| {
            unit.leaving = true;
            unit.stop((reason, Afterwards::End), budget, now, step);
            unit.phase == Phase::Gone
        });
        gone.unwrap_or(true)
    }

    /// Stops every unit. A second call can only bring the deadline forward.
    pub(in crate::machines) fn stop_all(
        &mut self,
        reason: StopReason,
        budget: Budget,
        now: Instant,
    ) {
        match &mut self.mass_stop {
            None => {
                self.mass_stop = Some(MassStop {
                    reason,
                    budget,
                    began: now,
                    sweep: Some(0),
                    expired: false,
                })
            }
            Some(first) if budget.limit() < first.budget.limit() => {
                first.budget = first.budget.capped(budget.limit());
                first.sweep = Some(0);
            }
            Some(_) => {}
        }
    }

    /// Why all units are cancelled, if they are.
    #[inline]
    pub fn mass_cancel(&self) -> Option<StopReason> {
        self.mass_stop.as_ref().map(|mass_stop| mass_stop.reason)
    }

    #[inline]
    pub(super) fn mass_deadline(&self) -> Instant {
        self.mass_stop
            .as_ref()
            .map_or(Instant::NEVER, |mass_stop| mass_stop.budget.limit())
    }

    #[inline]
    pub(in crate::machines) fn next_deadline(&self) -> Instant {
        if self.unsettled == 0 {
            return Instant::NEVER;
        }
        let of_all = match &self.mass_stop {
            _ if self.mass_retry.is_some() => Instant::ORIGIN,
            Some(MassStop { sweep: Some(_), .. }) => Instant::ORIGIN,
            Some(MassStop {
                expired: false,
                budget,
                ..
            }) => budget.limit(),
            _ => Instant::NEVER,
        };
        let of_one = self
            .deadlines
            .first()
            .map_or(Instant::NEVER, |&(deadline, _)| deadline);
        of_all.min(of_one).min(self.next_abandonment())
    }

    /// Whether any unit is being stopped with a deadline.
    pub fn is_stopping(&self) -> bool {
        self.outbox.draining
            || !self.deadlines.is_empty()
            || self.aborts.next_deadline() != Instant::NEVER
    }

    /// When a unit, or what holds its run, may next be given up on unless it shows a sign of life.
    pub fn next_abandonment(&self) -> Instant {
        let alarm = self.alarms.first().map_or(Instant::NEVER, |&(at, _)| at);
        alarm.min(self.aborts.next_deadline())
    }

    /// For a driver whose timers have stopped for good. It may then run the clock forward to end
    /// every stop, and no job seems overdue and no run seems to have lasted.
    pub fn forget_alarms(&mut self) {
        self.alarms.clear();
    }

    pub(in crate::machines) fn tick(&mut self, now: Instant) {
        self.sweep(now);
        self.sweep_backoffs(now);
        for _ in 0..BATCH {
            match self.alarms.first() {
                Some(&(at, id)) if at <= now => self.change(id, now, Unit::ring_alarm),
                _ => break,
            };
        }
        for _ in 0..BATCH {
            match self.deadlines.first() {
                Some(&(deadline, id)) if deadline <= now => {
                    self.change(id, now, Unit::abort_if_due)
                }
                _ => break,
            };
        }
        for _ in 0..BATCH {
            let Some((id, deadline)) = self.aborts.pop_overdue(now) else {
                break;
            };
            let is_stuck = |unit: &Unit| {
                unit.phase == Phase::Aborted && unit.stop_deadline() == Some(deadline)
            };
            if self.unit(id).is_some_and(is_stuck) {
                self.change(id, now, Unit::abandon);
            }
        }
    }

    /// Takes out one batch of records, of an owner that is being dropped. None means that it is empty.
    pub(crate) fn take_records(&mut self) -> Vec<impl Sized + use<P>> {
        let oldest = std::iter::from_fn(|| {
            let id = self.after(None)?;
            self.troubled.remove(&id);
            self.table.remove(id)
        });
        oldest.take(BATCH).collect()
    }

    fn sweep(&mut self, now: Instant) {
        let Some(mass_stop) = &mut self.mass_stop else {
            return;
        };
        if !mass_stop.expired && mass_stop.budget.limit() <= now {
            (mass_stop.expired, mass_stop.sweep) = (true, Some(0));
        }
        let Some(start) = mass_stop.sweep else { return };
        let (slots, rest) = self.table.batch_from(start);
        mass_stop.sweep = rest;
        for slot in slots {
            if let Some(id) = self.table.id_at(slot) {
                self.change(id, now, Unit::abort_if_due);
            }
        }
    }
}
