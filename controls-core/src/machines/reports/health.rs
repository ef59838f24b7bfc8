use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use crate::values::{BoxError, HealthStatus, Name, State, chain_text};

/// The answer to one question about a controller's health.
///
/// ```
/// use controls_core::{Controller, HealthStatus};
///
/// async fn explain(app: &Controller) {
///     let report = app.readiness().await;
///     for entry in report.services.iter().filter(|entry| entry.status != HealthStatus::Ok) {
///         println!("{}: {:?}", entry.name, entry.error);
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct HealthReport {
    /// No entry is an error. For readiness and status, the controller must also be running.
    pub overall_healthy: bool,
    /// The controller's state once the checks had finished.
    pub state: State,
    /// The services and then the checks, each in registration order.
    pub services: Vec<HealthEntry>,
}

/// One service or check in a [`HealthReport`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct HealthEntry {
    /// Its name.
    pub name: Name,
    /// The verdict.
    pub status: HealthStatus,
    /// Why it is degraded or an error. This may hold secrets, as any error's text may.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub error: Option<String>,
}

impl fmt::Display for HealthReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} and {}",
            self.state,
            if self.overall_healthy {
                "healthy"
            } else {
                "unhealthy"
            }
        )?;
        self.services
            .iter()
            .try_for_each(|entry| match &entry.error {
                Some(error) => write!(f, "; {:?} is {}: {error}", entry.name, entry.status),
                None => Ok(()),
            })
    }
}

impl core::error::Error for HealthReport {}

/// Which reports a check appears in. It is always in the status report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CheckKind {
    /// Its failure should take traffic away.
    #[default]
    Readiness,
    /// Its failure should get the process restarted.
    Liveness,
    /// Both.
    Both,
}

/// What a health check found.
///
/// ```
/// use controls_core::{CheckResult, HealthStatus};
///
/// assert_eq!(CheckResult::degraded("one replica is down").status(), HealthStatus::Degraded);
///
/// let ping: Result<(), &str> = Err("connection refused");
/// assert_eq!(CheckResult::from(ping), CheckResult::unhealthy("connection refused"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CheckResult {
    status: HealthStatus,
    message: Option<String>,
}

impl CheckResult {
    /// All is well.
    pub const fn healthy() -> Self {
        Self {
            status: HealthStatus::Ok,
            message: None,
        }
    }

    /// Worth a look, but it passes every gate.
    pub fn degraded(message: impl fmt::Display) -> Self {
        Self {
            status: HealthStatus::Degraded,
            message: Some(format!("{message:#}")),
        }
    }

    /// It makes each report that it appears in unhealthy.
    pub fn unhealthy(message: impl fmt::Display) -> Self {
        Self {
            status: HealthStatus::Error,
            message: Some(format!("{message:#}")),
        }
    }

    /// The verdict.
    pub fn status(&self) -> HealthStatus {
        self.status
    }

    /// Why it is not healthy.
    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    /// This result as the entry of `name` in a report.
    pub fn into_entry(self, name: Name) -> HealthEntry {
        HealthEntry {
            name,
            status: self.status,
            error: self.message,
        }
    }
}

/// `Ok` is healthy, and an error is unhealthy with its text and that of its causes.
impl<T, E: Into<BoxError>> From<Result<T, E>> for CheckResult {
    fn from(result: Result<T, E>) -> Self {
        match result {
            Ok(_) => Self::healthy(),
            Err(error) => Self::unhealthy(chain_text(&*error.into())),
        }
    }
}
