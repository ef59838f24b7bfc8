//! The policy and the machines, driven by hand with no executor.

mod accounting;
mod catching_up;
mod checks;
mod controller;
mod large_stops;
mod outcome;
mod policy;
mod reporting;
mod reports;
mod services;
mod supervisor;
mod tree;
mod units;

use std::time::Duration;

use controls_core::Instant;

fn at(millis: u64) -> Instant {
    Instant::ORIGIN + Duration::from_millis(millis)
}
