use core::ops::{Add, AddAssign, Sub};
use core::time::Duration;

/// A point in time on one [`Clock`](crate::Clock), in nanoseconds from that clock's origin.
///
/// All arithmetic saturates, and a time too far off to count becomes [`Instant::NEVER`].
///
/// ```
/// use controls_core::Instant;
/// use std::time::Duration;
///
/// let later = Instant::ORIGIN + Duration::from_secs(3);
/// assert_eq!(later - Instant::ORIGIN, Duration::from_secs(3));
/// assert_eq!(later + Duration::MAX, Instant::NEVER);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Instant(u64);

impl Instant {
    /// The time from which a clock counts.
    pub const ORIGIN: Self = Self(0);
    /// A time that no clock reaches.
    pub const NEVER: Self = Self(u64::MAX);

    /// The instant that lies `nanos` nanoseconds after the origin.
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    /// The nanoseconds since the origin.
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// `None` for [`Instant::NEVER`], and otherwise this instant.
    pub fn finite(self) -> Option<Self> {
        (self != Self::NEVER).then_some(self)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        let nanos = u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX);
        Self(self.0.saturating_add(nanos))
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl Sub for Instant {
    type Output = Duration;

    /// Zero if `earlier` is in fact later, and [`Duration::MAX`] until [`Instant::NEVER`].
    fn sub(self, earlier: Self) -> Duration {
        if self == Self::NEVER && earlier != Self::NEVER {
            return Duration::MAX;
        }
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}
