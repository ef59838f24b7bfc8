//! The log lines for a unit's events and for a controller's milestones.

use tracing::Level;

use super::problem::{OneLine, Problem};
use super::{TARGET, max_level};
use crate::driver::runtime::Runtime;
use crate::machines::reports::{Cause, Event, EventKind, Outcome};
use crate::values::{Name, Path};

/// Something to log once the owner's lock has been released.
pub(in crate::driver) enum Entry {
    /// A step that is no problem, at `INFO` or `DEBUG`.
    Step(Level, Box<Event>),
    Milestone(Level, Path, Box<Milestone>),
    Problem(Box<Problem>),
}

/// A step in a controller's own life.
pub(in crate::driver) enum Milestone {
    Ready,
    Stopping(Cause),
    Stopped(Outcome),
}

/// What the owner knows about an event.
#[derive(Default)]
pub(in crate::driver) struct EventContext {
    /// Raises a step to `INFO` that is only routine for the many children of a supervisor.
    pub(in crate::driver) is_notable: bool,
    /// The application learns of the problem in another way.
    pub(in crate::driver) is_reported: bool,
    pub(in crate::driver) held_by: Option<Name>,
}

/// A callsite has a fixed level, so each of the two needs its own.
macro_rules! info_or_debug {
    ($level:expr, $($fields:tt)+) => {
        match $level {
            Level::INFO => tracing::info!(target: TARGET, $($fields)+),
            _ => tracing::debug!(target: TARGET, $($fields)+),
        }
    };
}

impl Entry {
    pub(in crate::driver) fn of(event: &Event, context: EventContext) -> Option<Self> {
        let warning = |message| Problem::new(Level::WARN, message);
        let problem = match &event.kind {
            EventKind::RunFailed { error, panicked } | EventKind::StopError { error, panicked } => {
                let is_failure = matches!(event.kind, EventKind::RunFailed { .. });
                let mut problem = warning(if is_failure {
                    "run failed"
                } else {
                    "stop error"
                });
                problem.panicked = Some(*panicked);
                problem.error(error.clone())
            }
            EventKind::JobFailed { error } => warning("job failed").error(error.clone()),
            EventKind::JobOverdue { error } => warning("job overdue").error(error.clone()),
            EventKind::TurnsMissed { .. } => warning("missed a scheduled turn"),
            EventKind::RestartLimitReached => Problem::new(
                Level::ERROR,
                "the restart limit is reached, so its supervisor stops",
            ),
            EventKind::Aborted => warning("aborted"),
            EventKind::ReportDropped => warning("the queue of failures() is full"),
            EventKind::Abandoned => Problem::new(Level::ERROR, "abandoned"),
            step => {
                let level = match step {
                    EventKind::Restarting { .. } => Level::INFO,
                    EventKind::Ready | EventKind::Recovered | EventKind::Waiting { .. }
                        if context.is_notable =>
                    {
                        Level::INFO
                    }
                    _ => Level::DEBUG,
                };
                return (max_level() >= level).then(|| Self::Step(level, Box::new(event.clone())));
            }
        };
        let mut problem = problem.unit(event.owner.join(&event.name));
        problem.held_by = context.held_by;
        Some(Self::Problem(Box::new(
            problem.reported_elsewhere(context.is_reported),
        )))
    }

    pub(in crate::driver) fn log(self, runtime: &Runtime) {
        match self {
            Self::Step(level, event) => runtime.log(level, move || step(level, &event)),
            Self::Milestone(level, path, reached) => {
                runtime.log(level, move || milestone(level, &path, &reached))
            }
            Self::Problem(problem) => problem.log(runtime),
        }
    }
}

fn step(level: Level, event: &Event) {
    let unit = event.owner.join(&event.name).to_string();
    match &event.kind {
        EventKind::Attached => info_or_debug!(level, unit, "attached"),
        EventKind::Started { attempt, .. } => info_or_debug!(level, unit, attempt, "started"),
        EventKind::Ready => info_or_debug!(level, unit, "ready"),
        EventKind::Recovered => info_or_debug!(level, unit, "recovered"),
        EventKind::Detail { text } => info_or_debug!(level, unit, detail = text.as_str(), "detail"),
        EventKind::Restarting { delay } => info_or_debug!(level, unit, ?delay, "restarting"),
        EventKind::Cancelled { reason, .. } => info_or_debug!(level, unit, %reason, "cancelled"),
        EventKind::Stopped { kind, .. } => info_or_debug!(level, unit, %kind, "stopped"),
        EventKind::Waiting { text, .. } => {
            info_or_debug!(level, unit, detail = text.as_str(), "waiting")
        }
        EventKind::RunStopped => info_or_debug!(level, unit, "run stopped"),
        EventKind::Removed => info_or_debug!(level, unit, "removed"),
        _ => {}
    }
}

fn milestone(level: Level, path: &Path, milestone: &Milestone) {
    let unit = (path.depth() > 0).then(|| path.to_string());
    match milestone {
        Milestone::Ready => info_or_debug!(level, unit, "every service is ready"),
        Milestone::Stopping(cause) => info_or_debug!(level, unit, %cause, "shutting down"),
        Milestone::Stopped(outcome) => {
            info_or_debug!(level, unit, outcome = %OneLine(outcome), "shut down")
        }
    }
}
