use std::pin::{Pin, pin};
use std::sync::LazyLock;
use std::task::{self, Poll, Waker};
use std::time::{self, Duration};

use controls_core::{Clock, Instant, Timer};
use pin_project_lite::pin_project;
use tokio::runtime::{Builder, Handle, RuntimeFlavor};
use tokio::time::{Sleep, sleep, sleep_until};

use crate::stalls::StallGuard;

/// The moment at which our clock reads `AT_ANCHOR`. The process shares it, so that the instants of
/// all runtimes can be compared. `AT_ANCHOR` is decades after the origin, because a paused clock
/// can be behind the anchor.
static ANCHOR: LazyLock<time::Instant> = LazyLock::new(time::Instant::now);
const AT_ANCHOR: Instant = Instant::from_nanos(1 << 60);

fn from_std(time: time::Instant) -> Instant {
    match time.checked_duration_since(*ANCHOR) {
        Some(after) => AT_ANCHOR + after,
        None => Instant::ORIGIN + (AT_ANCHOR - Instant::ORIGIN).saturating_sub(*ANCHOR - time),
    }
}

/// `None` for a time that never comes.
fn to_tokio(at: Instant) -> Option<tokio::time::Instant> {
    let time = if at.finite()? >= AT_ANCHOR {
        ANCHOR.checked_add(at - AT_ANCHOR)?
    } else {
        ANCHOR.checked_sub(AT_ANCHOR - at).unwrap_or(*ANCHOR)
    };
    Some(time.into())
}

/// Whether tokio was built with `test-util`. If not, no clock can be paused, and reading the time
/// need not find out which runtime the thread is in.
fn has_test_util() -> bool {
    // An inherent method wins over a trait's, so this one is used only without `test-util`.
    #[allow(dead_code, reason = "unused under `test-util`")]
    trait Missing {
        fn start_paused(&mut self, _: bool) {}
    }
    impl Missing for Builder {}
    fn returns_builder<T>(_: fn(&'static mut Builder, bool) -> T) -> bool {
        size_of::<T>() > 0
    }
    returns_builder(Builder::start_paused)
}

pub(crate) struct TokioClock {
    handle: Handle,
    can_pause: bool,
}

impl TokioClock {
    #[track_caller]
    pub(crate) fn new(handle: Handle) -> Self {
        {
            // With no time driver, tokio panics here and names `enable_time`. Otherwise that would
            // happen at the first backoff, inside a task.
            let _entered = handle.enter();
            drop(sleep(Duration::ZERO));
        }
        let can_pause = has_test_util() && handle.runtime_flavor() != RuntimeFlavor::MultiThread;
        Self { handle, can_pause }
    }

    /// Enters our runtime first, since tokio reads the clock of whichever runtime the thread is in.
    fn pausable_now(&self) -> time::Instant {
        let _entered = match Handle::try_current() {
            Ok(current) if current.id() == self.handle.id() => None,
            // Entering would panic while the thread exits. That is when a runtime kept in a
            // thread-local drops its tasks.
            Err(error) if error.is_thread_local_destroyed() => return time::Instant::now(),
            _ => Some(self.handle.enter()),
        };
        tokio::time::Instant::now().into_std()
    }
}

impl Clock for TokioClock {
    fn now(&self) -> Instant {
        from_std(if self.can_pause {
            self.pausable_now()
        } else {
            time::Instant::now()
        })
    }

    fn timer(&self, at: Instant) -> Pin<Box<dyn Timer>> {
        let mut timer = Box::pin(TokioTimer {
            handle: self.handle.clone(),
            sleep: None,
        });
        timer.as_mut().reset(at);
        timer
    }

    /// A paused clock takes the wall clock with it. Otherwise it would skip ahead to a scheduled
    /// job's timer again and again, until the turn had come in real time.
    fn wall_clock(&self) -> Option<time::SystemTime> {
        if !self.can_pause {
            return Some(time::SystemTime::now());
        }
        let (ours, real, wall) = (
            self.pausable_now(),
            time::Instant::now(),
            time::SystemTime::now(),
        );
        wall.checked_add(ours.saturating_duration_since(real))?
            .checked_sub(real.saturating_duration_since(ours))
    }

    /// While tasks wake themselves, tokio checks its timers only every 61 polls. Its own
    /// `yield_now` defers the wake until after that check.
    fn yield_now(&self, waker: &Waker) {
        if pin!(tokio::task::yield_now())
            .poll(&mut task::Context::from_waker(waker))
            .is_ready()
        {
            waker.wake_by_ref();
        }
    }

    fn guard_timers(&self, from: Instant) -> Option<Box<dyn Send>> {
        let has_workers = self.handle.runtime_flavor() == RuntimeFlavor::MultiThread;
        let from = to_tokio(from).filter(|_| has_workers)?;
        Some(Box::new(StallGuard::new(
            self.handle.clone(),
            from.into_std(),
        )))
    }
}

pin_project! {
    struct TokioTimer {
        handle: Handle,
        // `None` for never, since a paused clock would jump to a far-off sleep.
        #[pin]
        sleep: Option<Sleep>,
    }
}

impl Future for TokioTimer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let sleep = self.project().sleep.as_pin_mut();
        sleep.map_or(Poll::Pending, |sleep| sleep.poll(cx))
    }
}

impl Timer for TokioTimer {
    fn reset(self: Pin<&mut Self>, at: Instant) {
        let mut this = self.project();
        let _entered = this.handle.enter();
        this.sleep.set(to_tokio(at).map(sleep_until));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_on_both_sides_of_the_anchor_keep_their_distance() {
        let step = Duration::from_millis(5);
        let (before, after) = (*ANCHOR - step, *ANCHOR + step);
        assert_eq!(from_std(after) - from_std(before), 2 * step);
        for time in [before, after] {
            assert_eq!(to_tokio(from_std(time)), Some(time.into()));
        }
    }
}
