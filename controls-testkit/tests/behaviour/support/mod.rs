//! What every scenario shares. Times are virtual milliseconds since the scenario began.

mod executor;
mod health;
mod log;
mod script;
mod world;

use controls_core::report::UnitStop;
pub(crate) use std::time::Duration;

pub(crate) use controls_core::*;
pub(crate) use futures::{FutureExt, StreamExt, future::join};
pub(crate) use health::*;
pub(crate) use log::logged;
pub(crate) use script::{Act, Act::*, Boom, OnDrop};
pub(crate) use world::{World, simulate, simulate_seed};

/// A budget that no well-behaved unit uses up.
pub(crate) const AMPLE: Duration = ms(60_000);

pub(crate) const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// The default policy without jitter: restarts come after 1 s, 2 s, 4 s and so on.
pub(crate) fn retry() -> RestartPolicy {
    RestartPolicy::on_failure().jitter(0.0)
}

#[track_caller]
pub(crate) fn status(supervisor: &Supervisor, name: &str) -> ChildStatus {
    supervisor.child(name).expect("the child is attached")
}

/// The name of each stop in `stops`, and how it went.
pub(crate) fn kinds(stops: &[UnitStop]) -> Vec<(&str, StopKind)> {
    stops.iter().map(|stop| (&*stop.name, stop.kind)).collect()
}

#[track_caller]
pub(crate) fn assert_says(value: &impl std::fmt::Display, part: &str) {
    let text = value.to_string();
    assert!(text.contains(part), "{text:?} does not say {part:?}");
}
