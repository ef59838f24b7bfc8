use crate::support::{catch, chain_text};
use crate::{BoxError, CancelledError, Name, Panic, SharedError};

/// Why a call on a [`Generational`](crate::Generational) was refused or failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GenerationalError {
    /// There is no resource: it was never started, or has been released.
    #[error("the resource has not been started, or has been released")]
    NotLive,
    /// A start is still building the resource.
    #[error("the resource is being built")]
    Building,
    /// A start found a live generation.
    #[error("the resource has already been started")]
    AlreadyLive,
    /// The release has not finished, and continues in the background.
    #[error("the resource is being released{}", last_error.as_ref().map_or_else(
        String::new,
        |error| format!(", and the last attempt failed: {error:#}"),
    ))]
    Releasing {
        /// Why the latest attempt failed, if one has.
        last_error: Option<SharedError>,
    },
    /// Leases outlasted a stop's wait, so the release began while they were still held.
    #[error("the resource was still lent out when its time to be released came (leases: {count})")]
    LeasesOut {
        /// How many were out.
        count: usize,
    },
    /// The generation was stopped during its build, or ended while its service was running.
    #[error("the resource was stopped, or ended by itself")]
    Stopped,
    /// The build returned this error.
    #[error("the resource could not be built: {0}")]
    Build(#[source] BoxError),
    /// The probe returned this error.
    #[error("the resource is unhealthy: {0}")]
    Unhealthy(#[source] BoxError),
    /// The build or the probe panicked.
    #[error(transparent)]
    Panicked(#[from] Panic),
    /// A lease was refused, of a resource that runs as a unit.
    #[error("{name:?} is not available: {state}{}", last_error.as_ref().map_or_else(
        String::new,
        |error| format!("; its last error was: {error:#}"),
    ))]
    Unavailable {
        /// The unit.
        name: Name,
        /// `NotLive`, `Building` or `Releasing`.
        state: Box<Self>,
        /// Why its last build failed, or its last generation did.
        last_error: Option<SharedError>,
    },
    /// The unit that runs the resource has failed permanently.
    #[error("it needs {name:?}, which has failed for good: {error:#}")]
    Failed {
        /// The unit.
        name: Name,
        /// Its error.
        error: SharedError,
    },
    /// The run that waited for a lease was cancelled.
    #[error(transparent)]
    Cancelled(#[from] CancelledError),
    /// The executor dropped the task that would have released the resource. No start can follow.
    #[error("the executor shut down before the resource was released")]
    Abandoned,
}

impl GenerationalError {
    /// Unwraps the user's error, so that the unit's owner can downcast it.
    pub(super) fn into_cause(self) -> BoxError {
        match self {
            Self::Build(cause) | Self::Unhealthy(cause) => cause,
            other => other.into(),
        }
    }
}

/// A copy of an error's text for the log, since the error itself goes to the owner.
pub(super) fn copy_for_log(error: &dyn std::error::Error) -> BoxError {
    catch(|| chain_text(error)).map_or_else(BoxError::from, BoxError::from)
}
