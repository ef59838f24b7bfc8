//! The time that supervision takes, beside bare tokio. `heap.rs` has the memory.
//!
//! ```sh
//! cargo bench -p controls-tokio --bench overhead
//! cargo bench -p controls-tokio --bench overhead -- --workload stop --children 10000
//! ```

mod harness;

use std::time::{Duration, Instant};

use controls_tokio::BoxError;

use harness::{Bench, FLEET_SIZES, Fleet, Workload, start_fleet};

/// The restarts in one run, shared out among its children.
const RESTARTS: usize = 2_000_000;

struct Overhead;

impl Bench for Overhead {
    const WORKLOADS: &[Workload] = &[
        Workload {
            name: "attach",
            unit: "ns/child",
            sizes: FLEET_SIZES,
        },
        Workload {
            name: "stop",
            unit: "ns/child",
            sizes: FLEET_SIZES,
        },
        Workload {
            name: "restart",
            unit: "restarts/s",
            sizes: &[1, 1_000],
        },
    ];

    async fn measure(workload: &str, fleet: &mut impl Fleet, names: &[String]) -> f64 {
        let per_child = |took: Duration| took.as_nanos() as f64 / names.len() as f64;
        let began = Instant::now();
        if workload == "restart" {
            let each = RESTARTS.div_ceil(names.len());
            let mut runs = 0;
            let fails = move || {
                runs += 1;
                runs <= each
            };
            start_fleet(fleet, names, fails).await;
            return (each * names.len()) as f64 / began.elapsed().as_secs_f64();
        }
        start_fleet(fleet, names, || false).await;
        if workload == "attach" {
            return per_child(began.elapsed());
        }
        let began = Instant::now();
        fleet.stop().await;
        per_child(began.elapsed())
    }
}

fn main() -> Result<(), BoxError> {
    harness::main::<Overhead>()
}
