//! What the workloads share: a clock, and a fleet to work on.

use std::mem::ManuallyDrop;
use std::time::Instant;

use super::child::{self, EXITS, Job, Name, STARTS};
use super::fleet::Fleet;

/// The nanoseconds that `work` takes for each of its `count` operations.
pub async fn time<T>(count: usize, work: impl Future<Output = T>) -> (f64, T) {
    let began = Instant::now();
    let output = work.await;
    (began.elapsed().as_nanos() as f64 / count as f64, output)
}

/// Starts a fleet and waits until every child idles. The fleet is never dropped, since a teardown
/// that is not measured would use up the time limit.
pub async fn start<F: Fleet>(children: &[(Name, impl Job)]) -> ManuallyDrop<F> {
    ManuallyDrop::new(STARTS.of(children.len(), F::start(children)).await)
}

pub async fn residents<F: Fleet>(size: usize) -> ManuallyDrop<F> {
    start(&child::idle(&child::names(size))).await
}

pub async fn stop(fleet: &mut impl Fleet, size: usize) {
    EXITS.of(size, fleet.stop()).await;
}
