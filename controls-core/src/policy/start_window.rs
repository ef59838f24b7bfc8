use core::time::Duration;

use super::SlidingWindow;
use crate::values::{Error, Instant};

/// A limit on how many runs begin in any period.
///
/// A run takes its place when it is allowed, and counts from when it really begins. So a busy
/// executor cannot bunch two periods' starts together.
///
/// ```
/// use controls_core::{Instant, policy::StartWindow};
/// use std::time::Duration;
///
/// let at = |secs| Instant::ORIGIN + Duration::from_secs(secs);
/// let mut window = StartWindow::new(1, Duration::from_secs(10));
/// window.reserve();
/// assert_eq!(window.room_from(), Instant::NEVER);
/// window.release(Some(at(3)));
/// assert_eq!(window.room_from(), at(13));
/// ```
#[derive(Clone, Debug)]
pub struct StartWindow {
    limit: usize,
    period: Duration,
    reserved: usize,
    started: SlidingWindow,
}

impl StartWindow {
    /// Room for `starts` in any `period`.
    pub fn new(starts: u32, period: Duration) -> Self {
        Self {
            limit: starts as usize,
            period,
            reserved: 0,
            started: SlidingWindow::default(),
        }
    }

    /// Checks the limit.
    ///
    /// # Errors
    ///
    /// It allows no start, or its period is zero and so would limit nothing.
    pub fn validate(&self) -> Result<(), Error> {
        let rule = "start_limit needs a number of starts and a period that are both above zero";
        (self.limit > 0 && !self.period.is_zero())
            .then_some(())
            .ok_or(Error::InvalidSetting { rule })
    }

    /// The time from which one more run may be allowed.
    pub fn room_from(&self) -> Instant {
        self.started
            .room_from(self.limit.saturating_sub(self.reserved))
    }

    /// Holds a place for a run, once [`room_from`](Self::room_from) has come.
    pub fn reserve(&mut self) {
        self.reserved += 1;
    }

    /// Ends a reservation. `began` is when its run began, unless it never will.
    pub fn release(&mut self, began: Option<Instant>) {
        self.reserved -= 1;
        if let Some(now) = began {
            self.started.record(now, self.period);
        }
    }
}
