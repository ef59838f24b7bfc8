//! What the checks of all rules share.

use std::time::Duration;

/// How long the checks wait on the runtime's clock.
pub(super) const TICK: Duration = Duration::from_millis(10);

/// A check's result. The error says what was seen.
pub(super) type Checked = Result<(), &'static str>;

pub(super) fn require(holds: bool, otherwise: &'static str) -> Checked {
    holds.then_some(()).ok_or(otherwise)
}
