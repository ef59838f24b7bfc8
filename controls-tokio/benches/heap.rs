//! The heap that an idle child holds, beside bare tokio: bytes asked of the allocator, tokio's task
//! included. It is apart from `overhead.rs`, and takes the same arguments, because counting slows
//! every allocation.
//!
//! ```sh
//! cargo bench -p controls-tokio --bench heap
//! ```

mod harness;

use std::alloc::System;

use controls_tokio::BoxError;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

use harness::{Bench, FLEET_SIZES, Fleet, Workload, start_fleet};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

struct Heap;

impl Bench for Heap {
    const WORKLOADS: &[Workload] = &[Workload {
        name: "heap",
        unit: "B/child",
        sizes: FLEET_SIZES,
    }];

    async fn measure(_workload: &str, fleet: &mut impl Fleet, names: &[String]) -> f64 {
        let region = Region::new(ALLOCATOR);
        start_fleet(fleet, names, || false).await;
        let change = region.change();
        (change.bytes_allocated as f64 - change.bytes_deallocated as f64) / names.len() as f64
    }
}

fn main() -> Result<(), BoxError> {
    harness::main::<Heap>()
}
