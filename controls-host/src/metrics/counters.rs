//! What is counted as it happens.

use controls_core::{Event, EventKind};
use metrics::{Unit, counter, describe_counter, describe_histogram, histogram};

use super::labels::Labels;

const RESTARTS: &str = "controls_restarts_total";
const PANICS: &str = "controls_panics_total";
const JOB_FAILURES: &str = "controls_job_failures_total";
const TERMINAL_FAILURES: &str = "controls_terminal_failures_total";
const DROPPED_REPORTS: &str = "controls_dropped_reports_total";
const RESTART_LIMITS: &str = "controls_restart_limits_reached_total";
const STOP_DURATION: &str = "controls_stop_duration_seconds";

const COUNTERS: [(&str, &str); 6] = [
    (
        RESTART_LIMITS,
        "Supervisors that stopped at their restart limit.",
    ),
    (RESTARTS, "Runs after a unit's first."),
    (PANICS, "Runs that panicked."),
    (
        JOB_FAILURES,
        "Periodic jobs that failed without ending their run.",
    ),
    (TERMINAL_FAILURES, "Units that failed with no restart left."),
    (DROPPED_REPORTS, "Failure reports that met a full queue."),
];

pub(super) fn describe() {
    for (name, help) in COUNTERS {
        describe_counter!(name, help);
    }
    describe_histogram!(
        STOP_DURATION,
        Unit::Seconds,
        "Time from a unit's cancel to its end."
    );
}

/// A counter that first appears at 1 shows no increase, so an alert would miss the first failure.
pub(super) fn register_at_zero(labels: &Labels) {
    for (name, _) in COUNTERS {
        counter!(name, labels.to_vec()).increment(0);
    }
}

pub(super) fn count(event: &Event, labels: impl FnOnce() -> Labels) {
    let name = match event.kind {
        EventKind::Started { attempt: 2.., .. } => RESTARTS,
        EventKind::RunFailed { panicked: true, .. }
        | EventKind::StopError { panicked: true, .. } => PANICS,
        EventKind::JobFailed { .. } => JOB_FAILURES,
        EventKind::Failed { .. } => TERMINAL_FAILURES,
        EventKind::RestartLimitReached => RESTART_LIMITS,
        EventKind::ReportDropped => DROPPED_REPORTS,
        EventKind::Stopped {
            kind,
            took: Some(took),
        } => {
            return histogram!(STOP_DURATION, labels().with("outcome", kind.as_str())).record(took);
        }
        _ => return,
    };
    counter!(name, labels().to_vec()).increment(1);
}
