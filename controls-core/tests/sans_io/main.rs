//! The policy and the machines, driven by hand with no executor.

mod controller;
mod policy;
mod reports;
mod services;
mod supervisor;
mod units;

use std::time::Duration;

use controls_core::Instant;

fn at(millis: u64) -> Instant {
    Instant::ORIGIN + Duration::from_millis(millis)
}
