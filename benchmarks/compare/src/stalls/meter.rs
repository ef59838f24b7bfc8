//! Finds the longest that the library holds a thread, and the longest that a probe waits for it.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use controls_tokio::{Clock, Monitor, Runtime, Spawner, Task, Timer};
use cpu_time::ThreadTime;

use crate::harness;

static LONGEST_HOLD: AtomicU64 = AtomicU64::new(0);

/// Meters one call.
fn call<T>(call: impl FnOnce() -> T) -> T {
    let began = ThreadTime::now();
    let output = call();
    LONGEST_HOLD.fetch_max(began.elapsed().as_nanos() as u64, Relaxed);
    output
}

/// Meters each poll, and the drop.
async fn polls(future: impl Future<Output = ()>) {
    let mut future = pin!(Some(future));
    poll_fn(|cx| {
        call(|| {
            let polled = future.as_mut().as_pin_mut().unwrap().poll(cx);
            polled.map(|()| future.set(None))
        })
    })
    .await;
}

/// The measurement's runtime, with every task metered.
pub fn runtime() -> Runtime {
    Runtime::new(Metered(harness::runtime()), Metered(harness::runtime()))
}

struct Metered(Runtime);

impl Spawner for Metered {
    fn spawn(&self, task: Task) {
        self.0.spawn(polls(task));
    }
}

impl Clock for Metered {
    fn now(&self) -> controls_tokio::Instant {
        self.0.now()
    }

    fn timer(&self, at: controls_tokio::Instant) -> Pin<Box<dyn Timer>> {
        self.0.clock().timer(at)
    }
}

/// The longest stall in nanoseconds, while `work` runs and another thread asks `probed` for its
/// readiness. A poll of `work` counts as a call.
pub async fn longest(probed: Option<Monitor>, work: impl Future<Output = ()>) -> f64 {
    static OVER: AtomicBool = AtomicBool::new(false);
    let prober = smol::unblock(move || {
        let mut longest = Duration::ZERO;
        while let Some(monitor) = probed.as_ref().filter(|_| !OVER.load(Relaxed)) {
            let began = Instant::now();
            smol::block_on(monitor.readiness());
            longest = longest.max(began.elapsed());
            std::thread::sleep(Duration::from_millis(1));
        }
        longest
    });
    // A poll counts when it ends, so those of the set-up must end before, and those of `work` after.
    let settle = || harness::runtime().sleep(Duration::from_millis(300));
    settle().await;
    LONGEST_HOLD.store(0, Relaxed);
    polls(work).await;
    settle().await;
    OVER.store(true, Relaxed);
    let wait = prober.await;
    let hold = Duration::from_nanos(LONGEST_HOLD.load(Relaxed));
    eprint!(" (hold {hold:.1?}, wait {wait:.1?})");
    hold.max(wait).as_nanos() as f64
}
