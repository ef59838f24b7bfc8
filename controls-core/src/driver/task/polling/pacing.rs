//! Keeps a unit that restarts again and again from starving the executor's timers and I/O.

use std::task::{self, Poll};
use std::time::Duration;

use crate::driver::runtime::{Runtime, TIME_SLICE, yield_now};
use crate::values::Instant;

/// How many reports a task makes in one poll before it lets other tasks run.
const REPORTS_IN_A_POLL: u32 = 16;
/// After a poll this short, an executor looks at its timers soon enough by itself.
const SHORT_POLL: Duration = Duration::from_micros(16);

/// The reports of one poll. Their times come from the owner, which saves reading the clock again.
#[derive(Default)]
pub(super) struct Pacing {
    reports: u32,
    first: Instant,
    latest: Instant,
}

impl Pacing {
    pub(super) fn record(&mut self, now: Instant) {
        if self.reports == 0 {
            self.first = now;
        }
        (self.reports, self.latest) = (self.reports + 1, now);
    }

    pub(super) fn is_long(&self) -> bool {
        self.latest >= self.first + SHORT_POLL
    }

    /// Pending if the task has had its share of the thread. It is then woken again.
    pub(super) fn poll_proceed(&self, runtime: &Runtime, cx: &task::Context<'_>) -> Poll<()> {
        if self.reports < REPORTS_IN_A_POLL && self.latest < self.first + TIME_SLICE {
            Poll::Ready(())
        } else if self.is_long() {
            runtime.clock().yield_now(cx.waker());
            Poll::Pending
        } else {
            yield_now(cx)
        }
    }
}
