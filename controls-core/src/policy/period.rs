use core::time::Duration;

use crate::values::Instant;

/// When a periodic job is next due, given that the turn due at `last` ended at `now`.
///
/// Turns keep to the first one's beat, and those that were missed are skipped.
///
/// ```
/// use controls_core::{Instant, policy::next_turn};
/// use std::time::Duration;
///
/// let at = |secs| Instant::ORIGIN + Duration::from_secs(secs);
/// assert_eq!(next_turn(at(0), Duration::from_secs(10), at(3)), at(10));
/// assert_eq!(next_turn(at(0), Duration::from_secs(10), at(25)), at(30));
/// ```
pub fn next_turn(last: Instant, period: Duration, now: Instant) -> Instant {
    let period = u64::try_from(period.as_nanos()).unwrap_or(u64::MAX).max(1);
    let turns = now
        .as_nanos()
        .saturating_sub(last.as_nanos())
        .div_ceil(period)
        .max(1);
    last + Duration::from_nanos(period.saturating_mul(turns))
}
