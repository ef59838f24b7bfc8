//! Formats and emits the library's log lines. `owner/logging.rs` chooses which lines an owner logs.
//!
//! A subscriber is users' code, and may panic or block. So each call goes through
//! [`Runtime::log`](crate::Runtime::log), and comes after the wakes of the decision that it reports.

mod events;
mod problem;
mod span;

use tracing::Level;

pub(super) use events::{Entry, EventContext, Milestone};
pub use problem::Problem;
pub(super) use span::RunSpan;

use super::runtime::{Runtime, max_level};
use crate::driver::catch::catch;
use crate::machines::Verbosity;
use crate::values::{BoxError, Panic};

const TARGET: &str = "controls";

/// Which events are worth making for the log.
pub(super) fn verbosity(runtime: &Runtime) -> Verbosity {
    let max_level = max_level();
    if max_level >= Level::DEBUG {
        Verbosity::All
    } else if max_level >= Level::WARN || runtime.takes_unheard(Level::WARN) {
        Verbosity::Failures
    } else {
        Verbosity::Essential
    }
}

impl Runtime {
    /// Drops a user's value, and logs a panic of its destructor.
    #[inline]
    pub fn discard<T>(&self, value: T) {
        if let Err(panic) = catch(|| drop(value)) {
            self.log_panic("a destructor panicked", panic);
        }
    }

    /// Logs a panic that is no unit's result. The panic hook has printed it already.
    #[cold]
    pub fn log_panic(&self, message: &'static str, panic: Panic) {
        let problem = Problem::new(Level::ERROR, message).error(BoxError::from(panic));
        problem.reported_elsewhere(true).log(self);
    }
}
