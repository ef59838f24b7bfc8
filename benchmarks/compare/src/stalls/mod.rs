//! The longest that the library keeps a thread or a probe waiting, with very many units.

mod fleets;
mod meter;
mod owners;
mod stops;

use crate::harness::{Bar, Entrant, Flavour, Role, Row, Suite, Unit};

const METHOD: &str = "A figure is the longer of two: the processor time of the longest library call \
    or single poll of a library task, and the longest that another thread's readiness report took. \
    The size counts children, but subtasks in `stall-subtasks`, nested supervisors in the `tree` \
    rows and services in the `services` rows. Setting up is not measured. The allocator's time \
    counts: glibc merges all small freed blocks at the next large call, unless \
    `GLIBC_TUNABLES=glibc.malloc.mxfast=0` is set.";

const CHILDREN: &[usize] = &[100_000];
const OWNERS: &[usize] = &[100_000];

pub fn suite() -> Suite {
    Suite {
        name: "stalls",
        method: METHOD,
        flavours: Flavour::ALL,
        rows: vec![
            row("stall-attach", CHILDREN, fleets::attach),
            row("stall-start", CHILDREN, fleets::start_all),
            row("stall-snapshots", CHILDREN, fleets::snapshots),
            row("stall-status-page", CHILDREN, fleets::page),
            row("stall-failures", CHILDREN, fleets::failures),
            row("stall-retry", CHILDREN, fleets::retry),
            row("stall-reconcile", CHILDREN, fleets::reconcile),
            row("stall-detach", CHILDREN, fleets::detach),
            row("stall-stop", CHILDREN, stops::clean),
            row("stall-abort", CHILDREN, stops::abort),
            row("stall-drain", CHILDREN, stops::drain),
            row("stall-subtasks", CHILDREN, stops::subtasks),
            row("stall-drop", CHILDREN, stops::drop_stopped),
            row("stall-drop-failed", CHILDREN, stops::drop_failed),
            row("stall-tree-life", OWNERS, owners::tree_life),
            row("stall-tree-snapshot", OWNERS, owners::tree_snapshot),
            row("stall-services", OWNERS, owners::services),
            row("stall-services-chain", OWNERS, owners::chain),
        ],
    }
}

fn row<F>(name: &'static str, sizes: &'static [usize], measure: fn(usize) -> F) -> Row
where
    F: Future<Output = f64> + Send + 'static,
{
    let ours = Entrant::new("controls", Role::Ours, "default settings.", measure);
    Row {
        name,
        sizes,
        unit: Unit::TimeForAll,
        bar: Bar::Under(50e6),
        entrants: vec![ours],
    }
}
