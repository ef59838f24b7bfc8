//! Reads the wall clock for an owner that has been given a scheduled unit. Other owners never do.

use std::sync::atomic::Ordering;
use std::task::{self, Poll, ready};
use std::time::{Duration, SystemTime};

use super::Owner;
use crate::driver::BoxFuture;
use crate::policy::Rules;

/// Half of the minute that a turn may be late, so that one which comes just after a jump still runs.
const CHECK_INTERVAL: Duration = Duration::from_secs(30);

impl Owner {
    /// Comes before a unit with these rules is added.
    pub(in crate::driver) fn follow_wall_clock_for(&self, rules: &Rules) {
        if rules.schedule.is_some() && !self.follows_wall_clock.swap(true, Ordering::AcqRel) {
            // The timer task may be asleep until a distant deadline.
            let waker = self.lock().timer.take_waker();
            if let Some(waker) = waker {
                waker.wake();
            }
        }
    }

    #[inline]
    pub(super) fn read_wall_clock(&self) -> Option<SystemTime> {
        self.follows_wall_clock
            .load(Ordering::Acquire)
            .then(|| self.runtime.clock().wall_clock())?
    }
}

/// Tells the timer task when the wall clock may have jumped. One serves all of an owner's units.
#[derive(Default)]
pub(super) struct JumpWatch(Option<BoxFuture<()>>);

impl JumpWatch {
    /// Is ready when the clock should be read. The next wait has begun by then, so no jump is lost.
    pub(super) fn poll(&mut self, owner: &Owner, cx: &mut task::Context<'_>) -> Poll<()> {
        if !owner.follows_wall_clock.load(Ordering::Acquire) {
            return Poll::Pending;
        }
        if let Some(wait) = &mut self.0 {
            ready!(wait.as_mut().poll(cx));
        }
        let notice = owner.runtime.clock().wall_clock_jump();
        self.0 = Some(notice.unwrap_or_else(|| Box::pin(owner.runtime.sleep(CHECK_INTERVAL))));
        Poll::Ready(())
    }
}
