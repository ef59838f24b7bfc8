//! The first layer: decisions made from plain values.
//!
//! Nothing here reads a clock or holds a future, a lock or a callback.

mod budget;
mod classify;
mod period;
mod restart;
mod rules;
mod sliding_window;
mod start_window;
mod tracker;

pub use budget::{ABANDON_AFTER, Budget, DEFAULT_SHUTDOWN_TIMEOUT};
pub use classify::{Asked, Ending, Verdict, classify};
pub use period::next_turn;
pub use restart::RestartPolicy;
pub use rules::{ReadyOn, Role, Rules};
pub use sliding_window::SlidingWindow;
pub use start_window::StartWindow;
pub use tracker::RestartTracker;

/// The default of [`Rules::outage_notice`], for a unit that follows a resource or another service.
pub const OUTAGE_NOTICE: core::time::Duration = core::time::Duration::from_secs(2);
