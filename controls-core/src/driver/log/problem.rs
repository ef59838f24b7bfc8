//! A warning or an error, which goes to the runtime's fallback if nobody else hears of it.

use std::fmt::{self, Write};

use tracing::Level;

use super::{TARGET, max_level};
use crate::driver::runtime::Runtime;
use crate::values::{Name, Path, SharedError};

/// A warning or an error to log. If no subscriber takes it, the runtime's [`Logger`](crate::Logger)
/// reports it.
///
/// ```
/// use controls_core::{BoxError, Context, support::Problem};
/// use tracing::Level;
///
/// fn warn(cx: &Context, error: BoxError) {
///     let problem = Problem::new(Level::WARN, "a connection failed");
///     problem.unit(cx.path()).error(error).log(cx.runtime());
/// }
/// ```
#[derive(Debug)]
#[must_use = "call `log` to log it"]
pub struct Problem {
    level: Level,
    message: &'static str,
    unit: Option<Path>,
    resource: Option<String>,
    error: Option<SharedError>,
    pub(super) panicked: Option<bool>,
    pub(super) held_by: Option<Name>,
    is_reported_elsewhere: bool,
}

impl Problem {
    /// `level` is `WARN` or `ERROR`.
    pub fn new(level: Level, message: &'static str) -> Self {
        Self {
            level,
            message,
            unit: None,
            resource: None,
            error: None,
            panicked: None,
            held_by: None,
            is_reported_elsewhere: false,
        }
    }

    /// Names the unit that it concerns.
    pub fn unit(mut self, path: impl Into<Option<Path>>) -> Self {
        self.unit = path.into();
        self
    }

    /// Names the resource that it concerns.
    pub fn resource(mut self, description: String) -> Self {
        self.resource = Some(description);
        self
    }

    /// Adds the error, which is shown with its causes.
    pub fn error(mut self, error: impl Into<SharedError>) -> Self {
        self.error = Some(error.into());
        self
    }

    /// Says whether the application learns of it in another way, such as a callback or a report.
    pub fn reported_elsewhere(mut self, is_reported: bool) -> Self {
        self.is_reported_elsewhere = is_reported;
        self
    }

    /// Logs it.
    pub fn log(self, runtime: &Runtime) {
        if max_level() < self.level {
            return self.fall_back(runtime);
        }
        let for_later = runtime.clone();
        runtime.log(self.level, move || {
            if !self.emit() {
                self.fall_back(&for_later);
            }
        });
    }

    /// Returns whether a subscriber or a `log` logger took it.
    fn emit(&self) -> bool {
        // The macro evaluates its fields only for a taker. `enabled!` could tell too, but it
        // upsets per-layer filters when no event follows it.
        let mut was_taken = false;
        macro_rules! emit_at {
            ($level:expr) => {
                tracing::event!(
                    target: TARGET,
                    $level,
                    unit = {
                        was_taken = true;
                        self.unit.as_ref().map(Path::to_string)
                    },
                    resource = self.resource,
                    error = self.error.as_ref().map(|error| tracing::field::display(OneLine(error))),
                    panicked = self.panicked,
                    held_by = self.held_by.as_deref(),
                    "{}",
                    self.message
                )
            };
        }
        match self.level {
            Level::ERROR => emit_at!(Level::ERROR),
            _ => emit_at!(Level::WARN),
        }
        was_taken
    }

    fn fall_back(self, runtime: &Runtime) {
        if !self.is_reported_elsewhere {
            runtime.report_unheard(self.level, &self);
        }
        runtime.discard(self);
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(unit) = &self.unit {
            write!(f, "{:?}: ", unit.to_string())?;
        }
        f.write_str(self.message)?;
        if let Some(resource) = &self.resource {
            write!(f, " ({resource})")?;
        }
        if let Some(holder) = &self.held_by {
            write!(f, ", held by {}", OneLine(holder))?;
        }
        self.error
            .iter()
            .try_for_each(|error| write!(f, ": {}", OneLine(error)))
    }
}

/// Users' text in its alternate format, with control characters escaped so that it cannot forge a line.
pub(super) struct OneLine<T>(pub(super) T);

impl<T: fmt::Display> fmt::Display for OneLine<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        format!("{:#}", self.0)
            .chars()
            .try_for_each(|c| match c.is_control() {
                true => write!(f, "{}", c.escape_default()),
                false => f.write_char(c),
            })
    }
}
