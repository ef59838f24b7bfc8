//! The wall clock, as a machine knows it from its driver's readings.

use core::time::Duration;
use std::time::SystemTime;

use crate::values::Instant;

/// The two clocks are read one after the other, so a smaller difference may be only noise.
const SMALLEST_JUMP: Duration = Duration::from_secs(1);

/// A time before the epoch counts as the epoch.
pub(crate) fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
}

#[derive(Clone, Copy, Debug)]
struct Reading {
    at: Instant,
    since_epoch: Duration,
}

impl Reading {
    /// At most one of the two differences is above zero.
    fn moved_to(self, now: Instant) -> Duration {
        self.since_epoch
            .saturating_add(now - self.at)
            .saturating_sub(self.at - now)
    }
}

#[derive(Debug)]
pub(crate) struct WallClock {
    latest: Reading,
    /// Jumps are measured from here, so that small ones add up.
    at_last_jump: Reading,
}

impl WallClock {
    pub(crate) fn new(time: SystemTime, at: Instant) -> Self {
        let latest = Reading {
            at,
            since_epoch: since_epoch(time),
        };
        Self {
            latest,
            at_last_jump: latest,
        }
    }

    /// Takes a reading, and returns whether the clock has jumped.
    pub(crate) fn update(&mut self, time: SystemTime, at: Instant) -> bool {
        // Threads read the clocks before they take the lock, so readings can overtake each other.
        if at < self.latest.at {
            return false;
        }
        self.latest = Reading {
            at,
            since_epoch: since_epoch(time),
        };
        let has_jumped = self
            .at_last_jump
            .moved_to(at)
            .abs_diff(self.latest.since_epoch)
            >= SMALLEST_JUMP;
        if has_jumped {
            self.at_last_jump = self.latest;
        }
        has_jumped
    }

    /// The time since the Unix epoch at `now`.
    pub(crate) fn at(&self, now: Instant) -> Duration {
        self.latest.moved_to(now)
    }
}
