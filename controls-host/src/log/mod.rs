//! Keeps a subscriber that blocks from holding up supervision, and prints unhandled problems.

mod stderr;
mod wait_budget;
mod writer;

use std::fmt;

use controls_core::Logger;
use tracing::Level;

pub(crate) use writer::{flush_at_exit, problem};

/// The [`Logger`] that the adapters give their runtimes.
///
/// - It calls the subscriber on a helper thread. While the subscriber keeps up, the caller waits
///   for each line, so the log is in order. If it falls behind or blocks, the caller goes on.
/// - A problem that no subscriber, callback or receiver takes goes to standard error: at most ten
///   warnings and ten errors in ten seconds.
///
/// ```
/// use controls_core::{Clock, Runtime, Spawner};
///
/// fn runtime(spawner: impl Spawner, clock: impl Clock) -> Runtime {
///     Runtime::new(spawner, clock).with_logger(controls_host::HostLogger)
/// }
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct HostLogger;

impl Logger for HostLogger {
    fn log(&self, level: Level, call: Box<dyn FnOnce() + Send>) {
        writer::submit(level, call);
    }

    fn report_unheard(&self, level: Level, problem: &dyn fmt::Display) {
        stderr::print(level, problem, writer::submit);
    }

    fn takes_unheard(&self, level: Level) -> bool {
        stderr::has_room(level)
    }

    fn flush(&self) {
        stderr::print_skipped(writer::submit);
        writer::flush();
    }
}
