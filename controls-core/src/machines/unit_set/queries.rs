//! What can be read of an owner's units.

use core::ops::Bound;

use super::Units;
use crate::machines::command::Command;
use crate::machines::reports::{ChildStatus, Counts, Health, Snapshot};
use crate::machines::unit::Unit;
use crate::policy::{Budget, StartWindow};
use crate::values::{ChildState, Instant, RunResult, UnitId};

impl<D> Units<D> {
    /// The status of the unit with this name.
    pub fn status(&self, name: &str) -> Option<ChildStatus> {
        self.table.find(name).map(|(id, unit)| unit.status(id))
    }

    /// The status of the unit with this id.
    pub fn status_of(&self, id: UnitId) -> Option<ChildStatus> {
        self.get(id).map(|unit| unit.status(id))
    }

    /// A snapshot of all units.
    pub fn health(&self) -> Health {
        let mut snapshot = Snapshot::with_capacity(self.counts.total());
        self.table
            .iter()
            .for_each(|(id, unit, _)| unit.add_to(&mut snapshot, id));
        snapshot.finish()
    }

    /// The unit's latest command.
    pub fn command(&self, id: UnitId) -> Option<Command> {
        self.get(id).map(|unit| unit.command)
    }

    /// The driver's data for a unit.
    pub fn data(&self, id: UnitId) -> Option<&D> {
        self.table.get(id).map(|(_, data)| data)
    }

    /// The driver's data for each unit, in attach order.
    pub fn all_data(&self) -> impl Iterator<Item = &D> {
        self.table.iter().map(|(_, _, data)| data)
    }

    /// How many units are in each state.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// How many units are [in trouble](ChildStatus::in_trouble).
    pub fn troubled(&self) -> usize {
        self.troubled.len()
    }

    /// How many units have [trouble beneath](ChildStatus::trouble_beneath) them.
    pub fn troubled_beneath(&self) -> usize {
        self.troubled_beneath
    }

    /// Whether any unit is in trouble or has trouble beneath it.
    pub fn has_trouble(&self) -> bool {
        self.troubled() + self.troubled_beneath > 0
    }

    /// Each unit that is in trouble and was added after `after`, in attach order.
    pub fn troubled_after(&self, after: Option<UnitId>) -> impl Iterator<Item = ChildStatus> {
        let from = after.map_or(Bound::Unbounded, Bound::Excluded);
        self.troubled
            .range((from, Bound::Unbounded))
            .filter_map(|&id| self.status_of(id))
    }

    /// Judges a unit whose latest heartbeat came at `last_heartbeat`.
    ///
    /// # Errors
    ///
    /// Its run has been silent for longer than its rules allow.
    pub fn check_heartbeat(&self, id: UnitId, last_heartbeat: Instant, now: Instant) -> RunResult {
        self.get(id)
            .map_or(Ok(()), |unit| unit.check_heartbeat(last_heartbeat, now))
    }

    /// Whether the shutdown has begun, here or in an ancestor.
    pub fn is_draining(&self) -> bool {
        self.shared.is_draining
    }

    /// The budget of a stop that has no caller to give one.
    pub fn default_budget(&self) -> Budget {
        self.shared.default_budget()
    }

    pub(in crate::machines) fn get(&self, id: UnitId) -> Option<&Unit> {
        self.table.get(id).map(|(unit, _)| unit)
    }

    pub(in crate::machines) fn find(&self, name: &str) -> Option<UnitId> {
        self.table.find(name).map(|(id, _)| id)
    }

    /// The unit that was added after this one, or else the first.
    pub(in crate::machines) fn after(&self, id: Option<UnitId>) -> Option<UnitId> {
        self.table.after(id)
    }

    pub(in crate::machines) fn before(&self, id: UnitId) -> Option<UnitId> {
        self.table.before(id)
    }

    /// One more than the highest slot in any unit's id.
    pub(in crate::machines) fn slots(&self) -> usize {
        self.table.slots() as usize
    }

    /// How many units have neither exited nor been abandoned.
    pub(in crate::machines) fn live(&self) -> usize {
        self.live
    }

    /// How many units have a run, or a permit for one.
    pub(in crate::machines) fn active(&self) -> usize {
        let states = [
            ChildState::Running,
            ChildState::Stopping,
            ChildState::Abandoned,
        ];
        self.permits
            + states
                .map(|state| self.counts.of(state))
                .iter()
                .sum::<usize>()
    }

    pub(in crate::machines) fn start_window(&self) -> Option<&StartWindow> {
        self.start_window.as_deref()
    }
}
