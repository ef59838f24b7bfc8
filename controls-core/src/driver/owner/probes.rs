//! The users' code behind a controller's health reports.

use std::sync::Arc;

use crate::driver::BoxFuture;
use crate::machines::reports::CheckResult;
use crate::values::RunResult;

pub(in crate::driver) type Probe = Arc<dyn Fn() -> RunResult + Send + Sync>;
pub(in crate::driver) type CheckFn = Box<dyn FnMut() -> BoxFuture<CheckResult> + Send>;

#[derive(Clone, Default)]
pub(in crate::driver) struct ServiceProbes {
    pub(in crate::driver) status: Option<Probe>,
    pub(in crate::driver) liveness: Option<Probe>,
    pub(in crate::driver) readiness: Option<Probe>,
    /// Lets a health report skip the owner's lock for a service with no heartbeat.
    pub(in crate::driver) has_heartbeat: bool,
}

/// All of them, in registration order. They are dropped when the shutdown begins, since none runs
/// after that.
#[derive(Default)]
pub(in crate::driver) struct HealthCallbacks {
    pub(in crate::driver) services: Arc<Vec<Option<Box<ServiceProbes>>>>,
    /// `None` while a task is running it.
    pub(in crate::driver) checks: Vec<Option<CheckFn>>,
}
