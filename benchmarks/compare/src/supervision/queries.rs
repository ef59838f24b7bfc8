//! The rows that ask about idle children. Each gives nanoseconds a call.

use std::hint::black_box;

use super::child;
use super::fleet::{Lookup, Snapshots};
use super::timing::{self, time};
use crate::harness::median;

const BATCHES: usize = 9;
const LOOKUPS_A_BATCH: usize = 10_000;
const ENTRIES_A_BATCH: usize = 100_000;
/// A prime, so that the lookups are scattered over the whole fleet.
const STRIDE: u64 = 2_654_435_761;

pub async fn state<F: Lookup>(size: usize) -> f64 {
    let indices = 0..(BATCHES * LOOKUPS_A_BATCH) as u64;
    let wanted =
        child::packed(indices.map(|index| child::name((index * STRIDE % size as u64) as usize)));
    let fleet = timing::residents::<F>(size).await;
    let mut costs = Vec::new();
    for batch in wanted.chunks(LOOKUPS_A_BATCH) {
        let lookups = async {
            for name in batch {
                assert!(fleet.is_running(name).await, "{name} is not running");
            }
        };
        costs.push(time(batch.len(), lookups).await.0);
    }
    median(costs)
}

pub async fn snapshot_read<F: Snapshots>(size: usize) -> f64 {
    let fleet = timing::residents::<F>(size).await;
    let calls = ENTRIES_A_BATCH.div_ceil(size);
    let mut costs = Vec::new();
    for _ in 0..BATCHES {
        let batch = async {
            for _ in 0..calls {
                let snapshot = black_box(fleet.snapshot().await);
                assert_eq!(F::count_running(&snapshot), size);
            }
        };
        costs.push(time(calls, batch).await.0);
    }
    median(costs)
}
