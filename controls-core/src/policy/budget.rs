use core::time::Duration;

use crate::values::Instant;

/// The time that a stop gets when nobody gave one. It fits inside Docker's 10 s.
pub const DEFAULT_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(8);

/// How long aborted units may go without a sign of life before they are abandoned.
pub const ABANDON_AFTER: Duration = Duration::from_millis(100);

/// The time that a stop may take.
///
/// ```
/// use controls_core::{Instant, policy::Budget};
/// use std::time::Duration;
///
/// let (now, secs) = (Instant::ORIGIN, Duration::from_secs);
/// let share = Budget::share(now, now + secs(10));
/// assert_eq!(share.deadline(now, None), now + secs(8));
/// assert_eq!(share.deadline(now, Some(secs(60))), now + secs(10));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    limit: Instant,
    /// Stands in for the `stop_timeout` of a unit that has none.
    fallback: Duration,
}

impl Budget {
    /// A caller's or a parent's deadline, which no unit may pass.
    pub fn until(limit: Instant) -> Self {
        Self {
            limit,
            fallback: Duration::MAX,
        }
    }

    /// For a stop with no caller: the unit's own `stop_timeout`, or else `timeout`.
    pub fn own_timeout_or(timeout: Duration) -> Self {
        Self {
            limit: Instant::NEVER,
            fallback: timeout,
        }
    }

    /// Four fifths of the time until `limit`, so that a hung unit leaves some to those after it.
    /// A unit with a `stop_timeout` may go on until `limit`.
    pub fn share(now: Instant, limit: Instant) -> Self {
        Self {
            limit,
            fallback: limit
                .finite()
                .map_or(Duration::MAX, |limit| (limit - now) * 4 / 5),
        }
    }

    /// The time that no unit may pass.
    pub fn limit(self) -> Instant {
        self.limit
    }

    /// This budget, ending no later than `limit`.
    #[must_use]
    pub fn capped(self, limit: Instant) -> Self {
        Self {
            limit: self.limit.min(limit),
            ..self
        }
    }

    /// The deadline of a unit with this `stop_timeout` whose stop begins at `now`.
    pub fn deadline(self, now: Instant, stop_timeout: Option<Duration>) -> Instant {
        self.limit.min(now + stop_timeout.unwrap_or(self.fallback))
    }
}
