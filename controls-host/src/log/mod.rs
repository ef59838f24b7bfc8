//! Keeps a subscriber that blocks from holding up supervision, and prints what nobody else hears.

mod allowance;
mod stderr;
mod writer;

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use controls_core::Logger;
use tracing::Level;
use tracing::level_filters::LevelFilter;

pub(crate) use writer::flush_at_exit;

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
        stderr::print(level, problem);
    }

    #[inline]
    fn takes_unheard(&self, level: Level) -> bool {
        stderr::has_room(level)
    }

    fn flush(&self) {
        stderr::print_skipped();
        writer::flush();
    }
}

/// Logs a problem of the host's own. `level` is `WARN` or `ERROR`.
pub(crate) fn problem(level: Level, text: String) {
    writer::submit(
        level,
        Box::new(move || {
            // The macros format their message only if somebody takes it.
            let mut was_taken = false;
            let mut take = || {
                was_taken = true;
                &text
            };
            _ = catch_unwind(AssertUnwindSafe(|| match level {
                Level::ERROR => tracing::error!(target: "controls", "{}", take()),
                _ => tracing::warn!(target: "controls", "{}", take()),
            }));
            if !was_taken && (level == Level::ERROR || LevelFilter::current() == LevelFilter::OFF) {
                stderr::print(level, &text);
            }
        }),
    );
}
