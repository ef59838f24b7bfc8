//! The first layer: decisions made from plain values.
//!
//! Nothing here reads a clock or holds a future, a lock or a callback.

mod budget;
mod classify;
mod restart;
mod rules;
mod tracker;

pub use budget::{ABANDON_AFTER, Budget, DEFAULT_SHUTDOWN_TIMEOUT};
pub use classify::{Asked, Ending, Verdict, classify};
pub use restart::RestartPolicy;
pub use rules::{Role, Rules};
pub use tracker::RestartTracker;
