//! Everything that the library says through `tracing`.

use tracing::{Level, Span, debug, error, info, info_span, level_enabled, warn};

use crate::machines::Verbosity;
use crate::machines::reports::{Event, EventKind};
use crate::support::LOG_TARGET as TARGET;
pub(super) use crate::support::catch::stray_panic;
use crate::values::{BoxError, Name};

/// Which events are worth making for the log. This only reads the subscriber's highest level.
#[inline]
pub(super) fn verbosity() -> Verbosity {
    if !level_enabled!(Level::WARN) {
        Verbosity::Essential
    } else if level_enabled!(Level::DEBUG) {
        Verbosity::All
    } else {
        Verbosity::Failures
    }
}

#[inline]
pub(super) fn run_span(name: &Name, attempt: u32) -> Option<Span> {
    let span = level_enabled!(Level::INFO)
        .then(|| info_span!(target: TARGET, "run", unit = name.as_str(), attempt));
    span.filter(|span| !span.is_disabled())
}

/// The caller's span, which is the run's or one within it. A caller with none gets the run's fields.
pub(super) fn subtask_span(name: &Name, attempt: u32) -> Span {
    Some(Span::current())
        .filter(|span| !span.is_none())
        .or_else(|| run_span(name, attempt))
        .unwrap_or_else(Span::none)
}

pub(super) fn event(event: &Event) {
    let unit = event.name.as_str();
    match &event.kind {
        EventKind::Started { attempt, .. } => debug!(target: TARGET, unit, attempt, "started"),
        EventKind::Attached => debug!(target: TARGET, unit, "attached"),
        EventKind::Removed => debug!(target: TARGET, unit, "removed"),
        EventKind::Detail { text } => {
            debug!(target: TARGET, unit, detail = text.as_str(), "detail")
        }
        EventKind::ReportDropped => warn!(target: TARGET, unit, "the queue of failures() is full"),
        EventKind::Ready => debug!(target: TARGET, unit, "ready"),
        EventKind::RunFailed { error, panicked } => {
            warn!(target: TARGET, unit, error = &**error, panicked, "run failed")
        }
        EventKind::JobFailed { error } => {
            warn!(target: TARGET, unit, error = &**error, "job failed")
        }
        EventKind::Restarting { delay } => info!(target: TARGET, unit, ?delay, "restarting"),
        EventKind::Failed { error } => {
            error!(target: TARGET, unit, error = &**error, "failed for good")
        }
        EventKind::Cancelled { reason, .. } => debug!(target: TARGET, unit, %reason, "cancelled"),
        EventKind::StopError { error, panicked } => {
            warn!(target: TARGET, unit, error = &**error, panicked, "stop error")
        }
        EventKind::Aborted => warn!(target: TARGET, unit, "aborted"),
        EventKind::Abandoned => error!(target: TARGET, unit, "abandoned"),
        EventKind::Stopped { kind, .. } => debug!(target: TARGET, unit, %kind, "stopped"),
    }
}

/// A run ended in two ways at once, and this is the one that its owner does not hear of.
#[cold]
pub(super) fn displaced_error(name: &Name, error: &BoxError) {
    warn!(target: TARGET, unit = name.as_str(), error = &**error, "further failure of the run");
}

#[cold]
pub(super) fn threshold_without_probe(name: &Name) {
    warn!(target: TARGET, unit = name.as_str(), "health_threshold has no effect without a status probe");
}
