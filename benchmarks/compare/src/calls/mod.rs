//! What each of the other calls costs for one item, small and large, so that growth shows.

mod children;
mod owners;
mod reports;
mod timing;
mod work;

use crate::harness::{Bar, Entrant, Flavour, Role, Row, Suite, Unit};
use reports::Extras;
use timing::per_item;

const METHOD: &str = "A cost is for one of the size's children, services, levels, subtasks or \
    machines, so it is level where time grows with the job. A short workload is repeated for 30 ms. \
    `backoff`, `start-limit` and `every` wait for timers, so they give the processor time of all \
    threads; the rest give the time that passed. A report or a page is divided by the number of \
    services.";

const UNITS: &[usize] = &[100, 100_000];
const OWNERS: &[usize] = &[10, 50_000];
/// Owners nest 256 deep at most.
const DEPTHS: &[usize] = &[10, 250];
const REPORTED: &[usize] = &[10, 10_000];

macro_rules! row {
    ($name:literal, $sizes:expr, $round:expr) => {
        Row {
            name: $name,
            sizes: $sizes,
            unit: Unit::Time,
            bar: Bar::None,
            entrants: vec![Entrant::new(
                "controls",
                Role::Ours,
                "default settings, but for what the row names.",
                |size| per_item(size, $round),
            )],
        }
    };
}

pub fn suite() -> Suite {
    use owners::Part::{Restart, Start, Stop};
    use owners::{chain, deep_tree, services, wide_tree};
    use reports::{liveness, readiness, status};
    let rows = vec![
        row!("attach-detach-4-threads", UNITS, children::from_threads),
        row!("replace", UNITS, children::replace),
        row!("backoff", UNITS, children::backoff),
        row!("start-limit", UNITS, children::start_limit),
        row!("failure-storm", UNITS, children::failure_storm),
        row!("life", UNITS, children::life),
        row!("life-with-events", UNITS, children::life_with_events),
        row!("life-with-tracing", UNITS, children::life_with_tracing),
        row!("subtask", UNITS, work::subtasks),
        row!("every", UNITS, work::every),
        row!("machine-life", OWNERS, work::machines),
        row!("deep-tree-start", DEPTHS, |n| deep_tree(n, Start)),
        row!("deep-tree-stop", DEPTHS, |n| deep_tree(n, Stop)),
        row!("wide-tree-start", OWNERS, |n| wide_tree(n, Start)),
        row!("wide-tree-stop", OWNERS, |n| wide_tree(n, Stop)),
        row!("services-start", OWNERS, |n| services(n, Start)),
        row!("services-stop", OWNERS, |n| services(n, Stop)),
        row!("chain-start", OWNERS, |n| chain(n, Start)),
        row!("chain-restart", OWNERS, |n| chain(n, Restart)),
        row!("chain-stop", OWNERS, |n| chain(n, Stop)),
        row!("status", REPORTED, status),
        row!("liveness", REPORTED, liveness),
        row!("readiness", REPORTED, |n| readiness(n, Extras::Nothing)),
        row!("readiness-probes", REPORTED, |n| readiness(
            n,
            Extras::Probes
        )),
        row!("readiness-periodic-checks", REPORTED, |n| {
            readiness(n, Extras::PeriodicChecks)
        }),
        row!("readiness-checks-on-demand", REPORTED, |n| {
            readiness(n, Extras::ChecksOnDemand)
        }),
        row!("tree-walked", REPORTED, reports::tree_walked),
        row!("status-page", REPORTED, reports::page),
        row!("status-page-search", REPORTED, reports::page_search),
    ];
    Suite {
        name: "calls",
        method: METHOD,
        flavours: Flavour::ALL,
        rows,
    }
}
