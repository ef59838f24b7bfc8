//! Where the library's log calls are made.

use std::fmt;
use std::sync::Arc;

use tracing::Level;
use tracing::level_filters::LevelFilter;

use super::Runtime;
use crate::driver::catch::catch;

/// Makes the library's log calls where they cannot hold up supervision, and reports the problems
/// that nobody else hears of.
///
/// The adapters install `controls_host::HostLogger`. A runtime with none makes each call in place,
/// and reports nothing further.
pub trait Logger: Send + Sync + 'static {
    /// Makes `call`, which emits one `tracing` event at `level` and does not panic. This should
    /// return soon even if the subscriber blocks.
    fn log(&self, level: Level, call: Box<dyn FnOnce() + Send>);

    /// Reports a problem that no subscriber, callback or receiver has taken.
    fn report_unheard(&self, level: Level, problem: &dyn fmt::Display);

    /// Whether a problem of this level would be reported now. While it would not, the library saves
    /// itself the work of describing each failed run.
    fn takes_unheard(&self, level: Level) -> bool;

    /// Waits, for a limited time, until all calls so far have been made. A tree calls this when it
    /// has stopped, since the process may be about to end.
    fn flush(&self);
}

impl Runtime {
    /// Sends the library's log calls through `logger`.
    #[must_use]
    pub fn with_logger(mut self, logger: impl Logger) -> Self {
        self.logger = Some(Arc::new(logger));
        self
    }

    /// Makes `call`, which emits a `tracing` event at `level`, through the [`Logger`]. A subscriber's
    /// panic is caught. It is for components that must go on whatever the subscriber does.
    pub fn log(&self, level: Level, call: impl FnOnce() + Send + 'static) {
        let is_wanted = max_level() >= level;
        // An unwanted call may hold a user's error, so it too is dropped inside the catch.
        let contained = move || _ = catch(|| is_wanted.then(call));
        match &self.logger {
            Some(logger) if is_wanted => logger.log(level, Box::new(contained)),
            _ => contained(),
        }
    }

    pub(in crate::driver) fn takes_unheard(&self, level: Level) -> bool {
        (self.logger_for_unheard(level)).is_some_and(|logger| logger.takes_unheard(level))
    }

    pub(in crate::driver) fn report_unheard(&self, level: Level, problem: &dyn fmt::Display) {
        if let Some(logger) = self.logger_for_unheard(level) {
            // This calls the `Display` of a user's error.
            _ = catch(|| logger.report_unheard(level, problem));
        }
    }

    pub(in crate::driver) fn flush_log(&self) {
        self.logger.iter().for_each(|logger| logger.flush());
    }

    /// An application that has a subscriber has chosen which warnings it wants. An error is too
    /// important to lose to a filter that merely does not name this library.
    fn logger_for_unheard(&self, level: Level) -> Option<&dyn Logger> {
        let applies = level == Level::ERROR || LevelFilter::current() == LevelFilter::OFF;
        self.logger.as_deref().filter(|_| applies)
    }
}

/// The most verbose level that a subscriber takes. With none, that of the `log` crate's logger,
/// which gets the events through tracing's feature `log`.
pub(in crate::driver) fn max_level() -> LevelFilter {
    match (LevelFilter::current(), log::max_level()) {
        (LevelFilter::OFF, log::LevelFilter::Off) => LevelFilter::OFF,
        (LevelFilter::OFF, log::LevelFilter::Error) => LevelFilter::ERROR,
        (LevelFilter::OFF, log::LevelFilter::Warn | log::LevelFilter::Info) => LevelFilter::INFO,
        (LevelFilter::OFF, _) => LevelFilter::DEBUG,
        (of_subscriber, _) => of_subscriber,
    }
}
