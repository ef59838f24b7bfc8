//! The first layer: decisions made from plain values.
//!
//! Nothing here reads a clock or holds a future, a lock or a callback.

mod budget;
mod classify;
#[cfg(feature = "calendar")]
mod cron;
mod period;
mod restart;
mod rules;
#[cfg(feature = "calendar")]
mod schedule;
mod sliding_window;
mod start_window;
mod tracker;
#[cfg(feature = "calendar")]
mod turns;
#[cfg(feature = "calendar")]
mod wall_clock;

pub use budget::{ABANDON_AFTER, Budget, DEFAULT_SHUTDOWN_TIMEOUT};
pub use classify::{Asked, Ending, Verdict, classify};
pub use period::next_turn;
pub use restart::RestartPolicy;
pub use rules::{ReadyOn, Role, Rules};
pub use sliding_window::SlidingWindow;
pub use start_window::StartWindow;
pub use tracker::RestartTracker;
#[cfg(feature = "calendar")]
pub use {cron::ScheduleError, schedule::Schedule};
#[cfg(feature = "calendar")]
pub(crate) use {turns::Turns, wall_clock::WallClock};

/// The default of [`Rules::outage_notice`], for a unit that follows a resource or another service.
pub const OUTAGE_NOTICE: core::time::Duration = core::time::Duration::from_secs(2);
