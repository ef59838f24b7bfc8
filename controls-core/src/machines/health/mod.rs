//! What a health report says, from the state of each service and the results of each check.

mod check;

pub use check::{CheckMachine, CheckRun, CheckSettings};

use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;

use super::reports::{CheckKind, CheckResult, ChildStatus, Counts, HealthEntry, HealthReport};
use super::unit_set::Units;
use crate::values::{ChildState, HealthStatus, State, WaitReason};

/// The kinds of health report, by the question that each answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReportKind {
    /// Is anything wrong?
    Status,
    /// Should the process be left running?
    Liveness,
    /// Should the process get traffic?
    Readiness,
    /// Has the process started, so that its liveness counts from now on?
    Startup,
}

impl ReportKind {
    /// Whether a check of this kind is part of the answer.
    pub fn includes(self, kind: CheckKind) -> bool {
        !matches!(
            (self, kind),
            (Self::Liveness | Self::Startup, CheckKind::Readiness)
                | (Self::Readiness, CheckKind::Liveness)
        )
    }

    /// The answer for something that is not serving, and that restarting the process would not help.
    fn not_serving(self, why: impl core::fmt::Display) -> CheckResult {
        match self {
            Self::Liveness => CheckResult::healthy(),
            Self::Status | Self::Readiness | Self::Startup => CheckResult::unhealthy(why),
        }
    }

    /// The answer for every entry once the shutdown has begun.
    pub fn during_shutdown(self) -> CheckResult {
        self.not_serving("the shutdown has begun")
    }

    /// The answer for a service that is not up. `None` means that its probes speak for it.
    pub fn for_service(self, service: &ChildStatus) -> Option<CheckResult> {
        let why = || match (
            service.waits_for.and(service.detail.as_ref()),
            &service.last_error,
        ) {
            (Some(wait), _) => wait.to_string(),
            (None, Some(error)) => format!("{}: {error:#}", service.state),
            (None, None) => service.state.to_string(),
        };
        match service.state {
            ChildState::Running if service.ready => None,
            ChildState::Running => Some(self.not_serving("starting")),
            ChildState::Failed | ChildState::Abandoned => Some(CheckResult::unhealthy(why())),
            _ if service.waits_for == Some(WaitReason::Condition) => Some(CheckResult::healthy()),
            _ => Some(self.not_serving(why())),
        }
    }

    /// The answer for a service that is up and whose probes pass. `beneath` describes the trouble in
    /// the owners that it runs.
    pub fn for_passing_service(
        self,
        service: &ChildStatus,
        beneath: impl FnOnce() -> CheckResult,
    ) -> CheckResult {
        match &service.last_error {
            _ if matches!(self, Self::Liveness | Self::Startup) => CheckResult::healthy(),
            Some(error) if service.in_trouble => CheckResult::degraded(error),
            _ if service.trouble_beneath => beneath(),
            _ => CheckResult::healthy(),
        }
    }

    /// Whether the owner's state lets it pass, whatever the entries say.
    pub fn can_pass_in(self, state: State) -> bool {
        self == Self::Liveness || state == State::Running
    }

    /// Sums up the entries.
    pub fn report(self, state: State, entries: Vec<HealthEntry>) -> HealthReport {
        let overall_healthy = self.can_pass_in(state)
            && entries
                .iter()
                .all(|entry| entry.status != HealthStatus::Error);
        HealthReport {
            overall_healthy,
            state,
            services: entries,
        }
    }
}

/// A supervisor's health check, from its counts and the number of its children in trouble.
pub fn judge_children(counts: Counts, troubled: usize) -> CheckResult {
    let failed = counts.of(ChildState::Failed) + counts.of(ChildState::Abandoned);
    match troubled - failed {
        0 if failed == 0 => CheckResult::healthy(),
        failing => CheckResult::degraded(format_args!(
            "{failed} failed and {failing} failing repeatedly, of {} children",
            counts.total()
        )),
    }
}

/// Like [`judge_children`], and also degraded while a child has trouble beneath it.
pub fn judge_tree<D>(units: &Units<D>) -> CheckResult {
    let counts = units.counts();
    match (units.troubled(), units.troubled_beneath()) {
        (0, beneath @ 1..) => CheckResult::degraded(format_args!(
            "trouble beneath {beneath} of {} children",
            counts.total()
        )),
        (troubled, _) => judge_children(counts, troubled),
    }
}
