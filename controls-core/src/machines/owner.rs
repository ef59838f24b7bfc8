use super::input::Input;
use super::output::Output;
use super::unit_set::Units;
use crate::values::{Instant, State, UnitId};

/// What the supervisor's and the controller's machines have in common, so one loop drives either.
///
/// `D` is the data that the driver keeps for each unit. The machine stores it and never looks inside.
pub trait OwnerMachine<D: Default> {
    /// Takes a report on one unit. Input about a unit that has been removed is ignored.
    fn handle_input(&mut self, id: UnitId, input: Input, now: Instant);

    /// Does a bounded amount of the work that is due.
    ///
    /// If more is due afterwards, let the units' tasks run before you call this again.
    fn handle_timeout(&mut self, now: Instant);

    /// The next thing for the driver to do.
    fn poll_output(&mut self) -> Option<Output<D>> {
        self.units_mut().pop_output()
    }

    /// When [`handle_timeout`](Self::handle_timeout) is next due. A time in the past means that work
    /// is waiting.
    fn next_deadline(&self) -> Instant;

    /// Where the owner is in its life.
    fn state(&self) -> State;

    /// The owner's units.
    fn units(&self) -> &Units<D>;

    /// The owner's units, to change their data or what they all share.
    fn units_mut(&mut self) -> &mut Units<D>;
}
