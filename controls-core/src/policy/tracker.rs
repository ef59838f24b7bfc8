use core::time::Duration;

use super::restart::When;
use super::{RestartPolicy, SlidingWindow};
use crate::values::Instant;

/// The delay that follows an `initial` of zero, which no multiplier could grow.
const DELAY_AFTER_ZERO: Duration = Duration::from_millis(100);

/// The restarts that one unit has spent, and the delay that it has reached.
///
/// ```
/// use controls_core::{Instant, RestartPolicy, policy::RestartTracker};
/// use std::time::Duration;
///
/// let policy = RestartPolicy::on_failure().max_restarts(2);
/// let mut tracker = RestartTracker::default();
/// let mut next = || tracker.next_delay(&policy, Instant::ORIGIN, || 0.0);
/// assert_eq!(next(), Some(Duration::from_secs(1)));
/// assert_eq!(next(), Some(Duration::from_secs(2)));
/// assert_eq!(next(), None);
/// ```
#[derive(Clone, Debug, Default)]
pub struct RestartTracker {
    in_a_row: u32,
    /// The last delay, before jitter.
    delay: Duration,
    /// The restarts that count towards `at_most`.
    recent: SlidingWindow,
}

impl RestartTracker {
    /// Spends one restart and returns the delay before it, or `None` if there is none left.
    ///
    /// `draw` gives a random number from 0 to 1, for the jitter.
    #[inline(always)]
    pub fn next_delay(
        &mut self,
        policy: &RestartPolicy,
        now: Instant,
        draw: impl FnOnce() -> f64,
    ) -> Option<Duration> {
        if policy.when == When::Never
            || policy.max_restarts.is_some_and(|max| self.in_a_row >= max)
            || !self.fit_in_window(policy, now)
        {
            return None;
        }
        let in_a_row = self.in_a_row;
        self.in_a_row = in_a_row.saturating_add(1);
        if policy.max_delay.is_zero() {
            return Some(Duration::ZERO);
        }
        let grown = match in_a_row {
            0 => policy.initial_delay,
            _ if self.delay.is_zero() => DELAY_AFTER_ZERO,
            _ => scale(self.delay, || policy.multiplier),
        };
        self.delay = grown.min(policy.max_delay);
        Some(scale(self.delay, || 1.0 - policy.jitter * draw()).min(self.delay))
    }

    /// Starts the delay and the count in a row afresh. The sliding window is not touched.
    pub fn reset(&mut self) {
        self.in_a_row = 0;
    }

    fn fit_in_window(&mut self, policy: &RestartPolicy, now: Instant) -> bool {
        let Some((limit, window)) = policy.at_most else {
            return true;
        };
        let fits = self.recent.room_from(limit as usize) <= now;
        if fits {
            self.recent.record(now, window);
        }
        fits
    }
}

/// Multiplies without overflow. "Now" and "never" stay what they are.
fn scale(delay: Duration, factor: impl FnOnce() -> f64) -> Duration {
    if delay.is_zero() || delay == Duration::MAX {
        return delay;
    }
    Duration::try_from_secs_f64(delay.as_secs_f64() * factor()).unwrap_or(Duration::MAX)
}
