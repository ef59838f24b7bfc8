use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{self, Poll};
use std::time;

use controls_core::{Clock, Instant, Timer};

/// The process shares one origin, so that the instants of all runtimes can be compared.
static ORIGIN: LazyLock<time::Instant> = LazyLock::new(time::Instant::now);

/// The system's monotonic clock, with the timers of async-io's reactor.
pub(crate) struct ReactorClock;

impl Clock for ReactorClock {
    fn now(&self) -> Instant {
        Instant::ORIGIN + ORIGIN.elapsed()
    }

    fn timer(&self, at: Instant) -> Pin<Box<dyn Timer>> {
        Box::pin(ReactorTimer::new(at))
    }

    fn wall_clock(&self) -> Option<time::SystemTime> {
        Some(time::SystemTime::now())
    }
}

struct ReactorTimer(smol::Timer);

impl ReactorTimer {
    fn new(at: Instant) -> Self {
        let due = at
            .finite()
            .and_then(|at| ORIGIN.checked_add(at - Instant::ORIGIN));
        Self(due.map_or_else(smol::Timer::never, smol::Timer::at))
    }
}

impl Future for ReactorTimer {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        Pin::new(&mut self.0).poll(cx).map(drop)
    }
}

impl Timer for ReactorTimer {
    fn reset(mut self: Pin<&mut Self>, at: Instant) {
        *self = Self::new(at);
    }
}
