use alloc::collections::VecDeque;
use core::time::Duration;

use crate::values::Instant;

/// The times of recent events, for a limit of the form "at most `n` in any period".
///
/// ```
/// use controls_core::{Instant, policy::SlidingWindow};
/// use std::time::Duration;
///
/// let at = |secs| Instant::ORIGIN + Duration::from_secs(secs);
/// let mut window = SlidingWindow::default();
/// window.record(at(3), Duration::from_secs(10));
/// assert_eq!(window.room_from(2), Instant::ORIGIN);
/// assert_eq!(window.room_from(1), at(13));
/// ```
#[derive(Clone, Debug, Default)]
pub struct SlidingWindow {
    /// When each event stops counting, oldest first.
    expiries: VecDeque<Instant>,
}

impl SlidingWindow {
    /// The time from which fewer than `limit` events count.
    pub fn room_from(&self, limit: usize) -> Instant {
        match self.expiries.len().checked_sub(limit) {
            None => Instant::ORIGIN,
            Some(index) => self.expiries.get(index).copied().unwrap_or(Instant::NEVER),
        }
    }

    /// Counts an event for `period` from `now`. Returns when it expires.
    pub fn record(&mut self, now: Instant, period: Duration) -> Instant {
        // Removing up to two for each one added keeps both the time and the memory bounded.
        for _ in 0..2 {
            if self.expiries.front().is_some_and(|&expiry| expiry <= now) {
                self.expiries.pop_front();
            }
        }
        // Threads can take a lock in another order than they read the clock.
        let latest = self.expiries.back().copied().unwrap_or_default();
        let expiry = latest.max(now + period);
        self.expiries.push_back(expiry);
        expiry
    }

    /// Stops counting the latest event.
    pub fn remove_latest(&mut self) {
        self.expiries.pop_back();
    }

    /// Stops counting the event for which [`record`](Self::record) returned `expiry`.
    pub fn remove(&mut self, expiry: Instant) {
        if let Some(index) = self.expiries.iter().rposition(|&at| at == expiry) {
            self.expiries.remove(index);
        }
    }
}
