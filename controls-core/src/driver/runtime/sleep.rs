use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};

use super::{Clock, Timer};
use crate::values::Instant;

/// A wait on the runtime's clock, from [`Runtime::sleep`](crate::Runtime::sleep).
///
/// It is cancel safe, and yields at least once, so a loop around it never hogs a thread.
#[must_use = "a sleep does nothing unless it is awaited"]
pub struct Sleep {
    clock: Arc<dyn Clock>,
    at: Instant,
    timer: LazyTimer,
    has_yielded: bool,
    is_guarded: bool,
}

impl Sleep {
    pub(super) fn new(clock: Arc<dyn Clock>, at: Instant) -> Self {
        Self {
            clock,
            at,
            timer: LazyTimer::default(),
            has_yielded: false,
            is_guarded: false,
        }
    }

    pub(super) fn guarded(self) -> Self {
        Self {
            is_guarded: true,
            ..self
        }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        let has_yielded = std::mem::replace(&mut this.has_yielded, true);
        if this.is_guarded {
            ready!(this.timer.poll_guarded(&*this.clock, this.at, cx));
        } else if this.at != Instant::ORIGIN {
            ready!(this.timer.poll_until(&*this.clock, this.at, cx));
        }
        if has_yielded {
            return Poll::Ready(());
        }
        this.clock.yield_now(cx.waker());
        Poll::Pending
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep")
            .field("at", &self.at)
            .finish_non_exhaustive()
    }
}

/// Lets other tasks run. Zero-length timers do not do that on every executor.
///
/// Work that a stop depends on yields this way. After [`Clock::yield_now`] a task may be stranded
/// on a thread that then blocks.
pub(crate) fn yield_now<T>(cx: &task::Context<'_>) -> Poll<T> {
    cx.waker().wake_by_ref();
    Poll::Pending
}

/// A timer that is made when first needed and reused after that.
#[derive(Default)]
pub(crate) struct LazyTimer {
    timer: Option<(Instant, Pin<Box<dyn Timer>>)>,
    guard: Option<Box<dyn Send>>,
}

impl LazyTimer {
    /// Like `poll_until`, and on time even if a task that blocks has stalled the executor's timers.
    pub(crate) fn poll_guarded(
        &mut self,
        clock: &dyn Clock,
        at: Instant,
        cx: &mut task::Context<'_>,
    ) -> Poll<()> {
        let was_set = self.is_set_for(at);
        let polled = self.poll_until(clock, at, cx);
        if polled.is_ready() {
            self.guard = None;
        } else if !was_set && self.is_set_for(at) {
            self.guard = clock.guard_timers(at);
        }
        polled
    }

    fn is_set_for(&self, at: Instant) -> bool {
        self.timer.as_ref().is_some_and(|timer| timer.0 == at)
    }

    pub(crate) fn poll_until(
        &mut self,
        clock: &dyn Clock,
        at: Instant,
        cx: &mut task::Context<'_>,
    ) -> Poll<()> {
        if at == Instant::NEVER {
            self.clear();
            return Poll::Pending;
        }
        // The clock comes first, since tokio's cooperative budget can hide an expired timer.
        if clock.now() >= at {
            return Poll::Ready(());
        }
        let (set_for, timer) = self.timer.get_or_insert_with(|| (at, clock.timer(at)));
        if std::mem::replace(set_for, at) != at {
            timer.as_mut().reset(at);
        }
        ready!(timer.as_mut().poll(cx));
        // Executors cap very long timers, so one that fired may still be early.
        self.clear();
        if clock.now() >= at {
            Poll::Ready(())
        } else {
            yield_now(cx)
        }
    }

    pub(crate) fn clear(&mut self) {
        *self = Self::default();
    }
}
