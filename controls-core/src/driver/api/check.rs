use std::fmt;
use std::time::Duration;

use crate::driver::owner::CheckFn;
use crate::machines::health::CheckSettings;
use crate::machines::reports::{CheckKind, CheckResult};
use crate::values::Name;

/// A test of something that is not a service, such as a database, for a controller's health reports.
///
/// It runs on a task of its own when a report asks, unless it has an interval. A time-out or a panic
/// makes it unhealthy.
///
/// ```
/// use controls_core::{CheckResult, HealthCheck};
/// use std::time::Duration;
///
/// # async fn ping() -> std::io::Result<()> { Ok(()) }
/// let check = HealthCheck::new("database", || async { CheckResult::from(ping().await) })
///     .every(Duration::from_secs(10));
/// ```
#[must_use = "a check does nothing until it is registered"]
pub struct HealthCheck {
    pub(super) name: Name,
    pub(super) settings: CheckSettings,
    pub(super) check: CheckFn,
}

impl HealthCheck {
    /// A readiness check that runs on demand.
    pub fn new<F, Fut>(name: impl Into<Name>, mut check: F) -> Self
    where
        F: FnMut() -> Fut + Send + 'static,
        Fut: Future<Output = CheckResult> + Send + 'static,
    {
        Self {
            name: name.into(),
            settings: CheckSettings::default(),
            check: Box::new(move || Box::pin(check())),
        }
    }

    /// Runs it at the start and then on this interval. Reports give its latest result, or an error
    /// once that is older than three intervals plus the timeout.
    pub fn every(mut self, interval: Duration) -> Self {
        self.settings.every = Some(interval);
        self
    }

    /// The time that one run gets. The default is 800 ms on demand, and 5 s with an interval.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout = Some(timeout);
        self
    }

    /// Which reports it appears in.
    pub fn kind(mut self, kind: CheckKind) -> Self {
        self.settings.kind = kind;
        self
    }
}

impl fmt::Debug for HealthCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HealthCheck")
            .field("name", &self.name)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}
