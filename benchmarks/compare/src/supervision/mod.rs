//! Supervision of idle and failing children, beside six libraries and bare tokio.

mod child;
mod entrants;
mod fleet;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
mod lifecycle;
mod queries;
mod restarts;
mod timing;

use std::time::Duration;

use crate::harness::{Bar, Entrant, Flavour, Row, Suite, Unit};
use entrants::{
    Bare, Controls, Described, GracefulShutdown, Kameo, KameoRegistered, Ractor, Supervised,
    TaskSupervisor, TaskSupervisorPipelined, Taskvisor,
};

const SIZES: &[usize] = &[100, 10_000, 1_000_000];
const TIME_LIMIT: Duration = Duration::from_secs(15);

/// Enters each of these fleets in one workload.
macro_rules! enter {
    ($module:ident::$workload:ident: $($fleet:ty),+) => {
        vec![$(
            Entrant::new(<$fleet>::NAME, <$fleet>::ROLE, <$fleet>::NOTE, $module::$workload::<$fleet>)
                .time_limit(TIME_LIMIT)
        ),+]
    };
}

/// Enters every library, for a workload that needs only a fixed set.
macro_rules! enter_all {
    ($module:ident::$workload:ident) => {
        enter!($module::$workload:
            Controls, Bare, TaskSupervisor, Supervised, Taskvisor, GracefulShutdown, Ractor, Kameo)
    };
}

pub fn suite() -> Suite {
    let attach = enter!(lifecycle::attach: Controls, Bare, TaskSupervisor, TaskSupervisorPipelined,
        Taskvisor, GracefulShutdown, Ractor, Kameo);
    let churn = enter!(lifecycle::churn:
        Controls, Bare, TaskSupervisor, Taskvisor, GracefulShutdown, Ractor, Kameo);
    let restart = || {
        enter!(restarts::restart:
            Controls, Bare, TaskSupervisor, Supervised, Taskvisor, Ractor, Kameo)
    };
    let state =
        enter!(queries::state: Controls, TaskSupervisor, Taskvisor, Ractor, KameoRegistered);
    let read = enter!(queries::snapshot_read: Controls, TaskSupervisor, Taskvisor, Ractor);

    let bar = |must, aim| Bar::MustAndAim {
        must,
        aim,
        or_within_bare: None,
    };
    // Bare tokio itself misses these musts at some sizes.
    let bar_or_bare = |must, aim| Bar::MustAndAim {
        must,
        aim,
        or_within_bare: Some(1.15),
    };
    let row = |name, sizes, unit, bar, entrants| Row {
        name,
        sizes,
        unit,
        bar,
        entrants,
    };
    let rows = vec![
        row("attach", SIZES, Unit::Time, bar_or_bare(2.0, 4.0), attach),
        row(
            "start",
            SIZES,
            Unit::Time,
            bar_or_bare(1.5, 2.0),
            enter_all!(lifecycle::start),
        ),
        row(
            "stop",
            SIZES,
            Unit::Time,
            bar_or_bare(2.0, 3.0),
            enter_all!(lifecycle::stop),
        ),
        row("churn", SIZES, Unit::Time, bar_or_bare(2.0, 4.0), churn),
        row("restart-one", &[1], Unit::Rate, bar(6.0, 10.0), restart()),
        row(
            "restart-many",
            &[1_000],
            Unit::Rate,
            bar(3.0, 6.0),
            restart(),
        ),
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        row(
            "heap",
            SIZES,
            Unit::Bytes,
            bar(2.0, 2.5),
            enter_all!(heap::heap),
        ),
        row("state", SIZES, Unit::Time, bar(1.0, 2.0), state),
        row(
            "snapshot-read",
            SIZES,
            Unit::TimeForAll,
            bar(1.0, 2.0),
            read,
        ),
    ];
    Suite {
        name: "supervision",
        method: include_str!("method.md").trim_end(),
        flavours: Flavour::TOKIO,
        rows,
    }
}
