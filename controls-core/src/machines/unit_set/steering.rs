//! The parts of the calls on one unit, by its name, that both owners share.

use core::time::Duration;

use super::Units;
use crate::machines::output::Milestone;
use crate::machines::reports::UnitError;
use crate::machines::unit::{Phase, Unit};
use crate::values::{Error, Instant, Name, UnitId, WaitReason};

/// What a restart by name leaves to the owner.
pub(in crate::machines) enum Restart {
    /// It is to stop the unit's run.
    Stop(UnitId),
    /// The unit had ended, and now waits to run again.
    Revived(UnitId),
    Nothing,
}

impl<D: Default> Units<D> {
    /// The unit with this name.
    ///
    /// # Errors
    ///
    /// There is none.
    pub fn id_of(&self, name: &str) -> Result<UnitId, Error> {
        self.named(name).map(|(id, _)| id)
    }

    fn named(&self, name: &str) -> Result<(UnitId, &Unit), Error> {
        self.table
            .find(name)
            .ok_or_else(|| Error::UnknownName { name: name.into() })
    }

    /// Returns the unit's result if it has reached `milestone`. If not, [`Output::Reached`] follows
    /// when it has.
    ///
    /// [`Output::Reached`]: crate::machines::Output::Reached
    pub fn watch(&mut self, id: UnitId, milestone: Milestone) -> Option<Result<(), UnitError>> {
        let Some((unit, _)) = self.table.get_mut(id) else {
            return Some(Err(Error::UnknownId { id }.into()));
        };
        let result = unit.result_at(milestone, id);
        if result.is_none() {
            unit.watch(milestone);
        }
        result
    }

    /// Whether the unit has reached [`Milestone::Ended`], or is gone.
    pub fn has_ended(&self, id: UnitId) -> bool {
        self.get(id).is_none_or(Unit::has_ended)
    }

    /// Ends a backoff, or revives a unit that has kept its closure.
    pub(in crate::machines) fn prepare_restart(
        &mut self,
        name: &str,
        now: Instant,
    ) -> Result<Restart, Error> {
        let (id, unit) = self.named(name)?;
        if unit.can_run_again() {
            self.update(id, now, Unit::run_again);
            return Ok(Restart::Revived(id));
        }
        ensure_restartable(unit)?;
        if unit.phase == Phase::Running {
            return Ok(Restart::Stop(id));
        }
        self.update(id, now, Unit::restart_from_backoff);
        Ok(Restart::Nothing)
    }

    /// Returns the unit, and whether it has a run for the owner to stop.
    pub(in crate::machines) fn prepare_pause(
        &mut self,
        name: &str,
        budget: Duration,
        now: Instant,
    ) -> Result<(UnitId, bool), Error> {
        let (id, unit) = self.named(name)?;
        ensure_restartable(unit)?;
        let is_running = unit.phase == Phase::Running;
        self.pause(id, budget, now);
        Ok((id, is_running))
    }

    pub(in crate::machines) fn pause(&mut self, id: UnitId, budget: Duration, now: Instant) {
        self.update(id, now, |unit, env| unit.pause(budget, env));
    }

    pub(in crate::machines) fn resume(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        let (id, unit) = self.named(name)?;
        ensure_restartable(unit)?;
        self.update(id, now, Unit::resume);
        Ok(())
    }

    pub(in crate::machines) fn run_now(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        let (id, unit) = self.named(name)?;
        if !unit.rules.is_periodic() {
            return Err(Error::NotPeriodic { name: name.into() });
        }
        ensure_restartable(unit)?;
        self.update(id, now, Unit::run_now);
        Ok(())
    }

    pub(in crate::machines) fn follow_outage(&mut self, id: UnitId, now: Instant) {
        self.update(id, now, Unit::follow_outage);
    }

    pub(in crate::machines) fn inherit_wait(
        &mut self,
        id: UnitId,
        wait: Option<(WaitReason, Name)>,
        now: Instant,
    ) {
        self.update(id, now, |unit, _| unit.inherit_wait(wait));
    }

    pub(in crate::machines) fn note_queued(&mut self, id: UnitId, now: Instant) {
        self.update(id, now, Unit::enqueue);
    }
}

/// Refuses a unit that cannot be stopped and run again.
fn ensure_restartable(unit: &Unit) -> Result<(), Error> {
    let name = || unit.name.clone();
    if unit.will_not_run() || unit.is_exiting() {
        Err(Error::AlreadyEnded { name: name() })
    } else if unit.rules.runs_only_once() {
        Err(Error::RestartOnOnce { name: name() })
    } else {
        Ok(())
    }
}
