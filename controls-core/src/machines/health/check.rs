use core::time::Duration;

use super::ReportKind;
use crate::machines::reports::{CheckKind, CheckResult};
use crate::values::{HealthStatus, Instant, Name};

/// When a health check runs, and where it counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckSettings {
    /// With `None`, it runs when a report asks.
    pub every: Option<Duration>,
    /// With `None`, the default.
    pub timeout: Option<Duration>,
    /// Which reports it appears in.
    pub kind: CheckKind,
}

impl CheckSettings {
    /// The time that one run gets. On demand it must fit in the second that a Kubernetes probe waits.
    fn timeout(&self) -> Duration {
        let default = if self.every.is_some() {
            Duration::from_secs(5)
        } else {
            Duration::from_millis(800)
        };
        self.timeout.unwrap_or(default)
    }
}

/// Identifies one run of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CheckRun {
    number: u64,
    /// When that run times out.
    pub deadline: Instant,
}

/// The runs and the latest result of one health check. Its runs never overlap.
#[derive(Debug)]
pub struct CheckMachine {
    name: Name,
    settings: CheckSettings,
    under_way: Option<CheckRun>,
    finished: u64,
    latest: Option<CheckResult>,
    /// When the latest result came, or else when the first run began.
    updated_at: Option<Instant>,
}

impl CheckMachine {
    pub(in crate::machines) fn new(name: Name, settings: CheckSettings) -> Self {
        Self {
            name,
            settings,
            under_way: None,
            finished: 0,
            latest: None,
            updated_at: None,
        }
    }

    /// The check's name.
    pub fn name(&self) -> &Name {
        &self.name
    }

    /// The check's settings.
    pub fn settings(&self) -> CheckSettings {
        self.settings
    }

    /// Joins the run under way, or begins one.
    pub fn join(&mut self, now: Instant) -> CheckRun {
        self.updated_at.get_or_insert(now);
        *self.under_way.get_or_insert(CheckRun {
            number: self.finished,
            deadline: now + self.settings.timeout(),
        })
    }

    /// Ends the run under way. `None`, or a result that comes late, is a time-out.
    pub(in crate::machines) fn finish(&mut self, result: Option<CheckResult>, now: Instant) {
        let Some(run) = self.under_way.take() else {
            return;
        };
        self.latest = Some(
            result
                .filter(|_| now <= run.deadline)
                .unwrap_or_else(|| self.timed_out()),
        );
        self.updated_at = Some(now);
        self.finished += 1;
    }

    /// Whether that run has ended.
    pub fn has_finished(&self, run: CheckRun) -> bool {
        self.finished > run.number
    }

    /// The entry of an on-demand check, once that run has ended or timed out.
    pub fn result_of(&self, run: CheckRun) -> CheckResult {
        self.latest
            .clone()
            .filter(|_| self.has_finished(run))
            .unwrap_or_else(|| self.timed_out())
    }

    /// The entry of a periodic check. `None` for one that runs on demand.
    pub fn periodic_result(&self, report_kind: ReportKind, now: Instant) -> Option<CheckResult> {
        let limit = self
            .settings
            .every?
            .saturating_mul(3)
            .saturating_add(self.settings.timeout());
        let age = now - self.updated_at.unwrap_or(now);
        Some(match &self.latest {
            _ if age > limit => {
                CheckResult::unhealthy(format_args!("stale: no result for {age:.1?}"))
            }
            Some(result) => result.clone(),
            None if matches!(report_kind, ReportKind::Readiness | ReportKind::Startup) => {
                CheckResult::unhealthy("no result yet")
            }
            None => CheckResult::healthy(),
        })
    }

    pub(in crate::machines) fn is_degraded(&self) -> bool {
        self.settings.every.is_some()
            && self.latest.as_ref().map(CheckResult::status) == Some(HealthStatus::Degraded)
    }

    fn timed_out(&self) -> CheckResult {
        CheckResult::unhealthy(format_args!(
            "timed out after {:?}",
            self.settings.timeout()
        ))
    }
}
