//! The stopwatches.

use std::time::{Duration, Instant};

use cpu_time::ProcessTime;

const LONG_ENOUGH: Duration = Duration::from_millis(30);

/// Repeats `round`, which times its own work on `size` items, and gives the nanoseconds for one.
pub async fn per_item<F: Future<Output = Duration>>(size: usize, round: fn(usize) -> F) -> f64 {
    let began = Instant::now();
    let (mut total, mut items) = (Duration::ZERO, 0);
    while items == 0 || began.elapsed() < LONG_ENOUGH {
        total += round(size).await;
        items += size;
    }
    total.as_nanos() as f64 / items as f64
}

pub async fn elapsed<T>(work: impl Future<Output = T>) -> Duration {
    let began = Instant::now();
    work.await;
    began.elapsed()
}

/// For work that mostly waits for timers.
pub async fn processor_time<T>(work: impl Future<Output = T>) -> Duration {
    let began = ProcessTime::now();
    work.await;
    began.elapsed()
}
