use super::{Effect, Roster};
use crate::values::{Instant, State};

/// What the supervisor's and the controller's machines have in common, so one loop drives either.
///
/// `P` is whatever the driver keeps for each unit. The machine stores it and never looks inside.
pub trait Owner<P: Default> {
    /// Where the owner is in its life.
    fn state(&self) -> State;

    /// The owner's units.
    fn roster(&self) -> &Roster<P>;

    /// The owner's units, to report what they did.
    fn roster_mut(&mut self) -> &mut Roster<P>;

    /// Acts on what the units have reported, and returns the next thing for the driver to do.
    fn poll_effect(&mut self, now: Instant) -> Option<Effect<P>>;

    /// When [`tick`](Owner::tick) is next due. A time in the past means that work is waiting.
    fn next_deadline(&self) -> Instant;

    /// Does what is due, in a batch of bounded size.
    fn tick(&mut self, now: Instant);
}
