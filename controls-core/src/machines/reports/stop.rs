use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

use super::Failure;
use super::listing::list;
use crate::values::{Name, SharedError, StopKind, UnitId};

/// How one unit stopped.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UnitStop {
    /// The unit's id.
    pub id: UnitId,
    /// Its name.
    pub name: Name,
    /// Whether it stopped in time.
    pub kind: StopKind,
    /// The time from its cancel to its end.
    pub took: Duration,
    /// What its run, its stop hook and its destructors reported while it stopped.
    pub errors: Vec<SharedError>,
    /// The subtasks and threads that it was abandoned for, if its run's future had ended.
    pub held_by: Option<Name>,
    /// One of the errors is a service's panic, which is the process's.
    pub(crate) fatal: bool,
}

impl UnitStop {
    /// Whether it stopped in time and with no error.
    pub fn is_clean(&self) -> bool {
        self.kind == StopKind::Clean && self.errors.is_empty()
    }
}

impl fmt::Display for UnitStop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.kind {
            StopKind::Clean => "stopped",
            StopKind::Aborted => "was aborted",
            StopKind::Abandoned => "was abandoned",
        };
        write!(f, "{:?} {verb} after {:.1?}", self.name, self.took)?;
        if let Some(holders) = &self.held_by {
            write!(f, ", held by {holders}")?;
        }
        self.errors
            .iter()
            .try_for_each(|error| write!(f, " ({error:#})"))
    }
}

/// How a supervisor's stop went. It is an error type too, so that an unclean stop can be returned.
///
/// Its text names the first 100 unclean stops.
///
/// ```
/// use controls_core::{RunResult, Supervisor};
/// use std::time::Duration;
///
/// async fn shut_down(workers: &Supervisor) -> RunResult {
///     let report = workers.stop(Duration::from_secs(5)).await;
///     if report.is_clean() { Ok(()) } else { Err(report.into()) }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct StopReport {
    pub(crate) stopped: usize,
    pub(crate) unclean: Arc<Vec<UnitStop>>,
    pub(crate) over_limit: Option<Arc<Failure>>,
}

impl StopReport {
    /// Whether every child stopped in time and with no error, and no restart limit caused the stop.
    pub fn is_clean(&self) -> bool {
        self.unclean.is_empty() && self.over_limit.is_none()
    }

    /// The failure that passed the supervisor's `restart_limit`, if that is why it stopped.
    pub fn over_restart_limit(&self) -> Option<&Failure> {
        self.over_limit.as_deref()
    }

    /// How many children had not yet ended when the stop began.
    pub fn stopped(&self) -> usize {
        self.stopped
    }

    /// The children that were aborted or abandoned or had a stop error, in attach order.
    pub fn unclean(&self) -> &[UnitStop] {
        &self.unclean
    }
}

impl fmt::Display for StopReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(failure) = &self.over_limit {
            write!(f, "the restart limit was reached when {failure}; ")?;
        }
        let children = if self.stopped == 1 {
            "child"
        } else {
            "children"
        };
        match self.unclean.len() {
            0 => write!(f, "{} {children} stopped cleanly", self.stopped)?,
            unclean => write!(
                f,
                "{unclean} of {} {children} did not stop cleanly",
                self.stopped
            )?,
        }
        list(f, self.unclean.iter())
    }
}

impl core::error::Error for StopReport {}
