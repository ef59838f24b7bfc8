use std::pin::Pin;
use std::task::{self, Waker};
use std::time::Duration;

use controls_core::{Instant, Runtime, Timer};
use futures_lite::future::poll_once;

use super::check::{Checked, TICK, require};

type BoxedTimer = Pin<Box<dyn Timer>>;

const DAY: Duration = Duration::from_secs(86_400);
const EARLY: &str = "a timer fired early";

/// Waits on a bare timer, since `Runtime::sleep` makes up for some of a timer's faults.
pub(super) async fn wait_a_tick(runtime: &Runtime) {
    runtime.clock().timer(runtime.now() + TICK).await;
}

pub(super) async fn fires_at(runtime: &Runtime, timer: &mut BoxedTimer, at: Instant) -> Checked {
    timer.await;
    require(runtime.now() >= at, EARLY)
}

async fn waits(runtime: &Runtime, timer: &mut BoxedTimer) -> Checked {
    require(poll_once(&mut *timer).await.is_none(), EARLY)?;
    wait_a_tick(runtime).await;
    require(poll_once(timer).await.is_none(), EARLY)
}

pub(super) fn time_is_monotonic(runtime: &Runtime) -> Checked {
    let readings = (0..1_000).map(|_| runtime.now());
    require(readings.is_sorted(), "a later reading was earlier")
}

pub(super) async fn timers_fire_on_time(runtime: &Runtime) -> Checked {
    let now = runtime.now();
    // A wait just short of a whole millisecond exposes a timer that rounds down.
    let odd = TICK + Duration::from_nanos(1_999_999);
    for at in [Instant::ORIGIN, now, now + TICK, now + odd] {
        fires_at(runtime, &mut runtime.clock().timer(at), at).await?;
    }
    Ok(())
}

pub(super) async fn timers_wake_the_latest_waker(runtime: &Runtime) -> Checked {
    let at = runtime.now() + 5 * TICK;
    let mut timer = runtime.clock().timer(at);
    let first_poll = timer
        .as_mut()
        .poll(&mut task::Context::from_waker(Waker::noop()));
    if first_poll.is_pending() {
        timer.await;
    }
    require(runtime.now() >= at, EARLY)
}

pub(super) async fn timers_reset(runtime: &Runtime) -> Checked {
    let mut timer = runtime.clock().timer(runtime.now() + TICK);
    let _ = poll_once(&mut timer).await;
    for later in [runtime.now() + DAY, Instant::NEVER] {
        timer.as_mut().reset(later);
        waits(runtime, &mut timer).await?;
        // The first reset is of a waiting timer, and the second of one that has fired.
        for _ in 0..2 {
            let soon = runtime.now() + TICK;
            timer.as_mut().reset(soon);
            fires_at(runtime, &mut timer, soon).await?;
        }
    }
    Ok(())
}

pub(super) async fn distant_timers_wait(runtime: &Runtime) -> Checked {
    for at in [Instant::NEVER, Instant::from_nanos(u64::MAX - 1)] {
        waits(runtime, &mut runtime.clock().timer(at)).await?;
    }
    Ok(())
}
