//! The errors that users' code gives to the library.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::sync::Arc;

/// Any error. `?` converts into it.
pub type BoxError = Box<dyn Error + Send + Sync>;

/// What a run, a stop hook or a probe returns.
pub type RunResult = Result<(), BoxError>;

/// Marks a failure that no restart can mend, so that it is terminal whatever the policy.
///
/// The owner receives `error` itself, and can downcast it.
///
/// ```
/// use controls_core::{Child, RestartPolicy, permanent};
///
/// let child = Child::new("feed", |_| async { Err(permanent("the API key was revoked")) })
///     .restart(RestartPolicy::on_failure());
/// ```
#[must_use = "the mark counts only on an error that the run returns"]
pub fn permanent(error: impl Into<BoxError>) -> BoxError {
    Box::new(Permanent(unwrap_permanent(error.into()).0))
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Permanent(#[source] BoxError);

/// Takes the mark off, and says whether there was one, even beneath a user's own wrapper.
pub(crate) fn unwrap_permanent(error: BoxError) -> (BoxError, bool) {
    match error.downcast::<Permanent>() {
        Ok(marked) => (marked.0, true),
        Err(error) => {
            let marked = std::iter::successors(error.source(), |&cause| cause.source())
                .any(|cause| cause.is::<Permanent>());
            (error, marked)
        }
    }
}

/// A unit's error, shared between the reports that mention it.
///
/// It keeps the original's text, type and source chain.
///
/// ```
/// use controls_core::{BoxError, SharedError};
/// use std::io;
///
/// let error = SharedError::from(BoxError::from(io::Error::from(io::ErrorKind::TimedOut)));
/// assert_eq!(error.downcast_ref::<io::Error>().map(io::Error::kind), Some(io::ErrorKind::TimedOut));
/// ```
#[derive(Clone)]
pub struct SharedError(Arc<BoxError>);

impl SharedError {
    /// The original error, if it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.0.downcast_ref()
    }

    /// Whether the original error is an `E`.
    pub fn is<E: Error + 'static>(&self) -> bool {
        self.0.is::<E>()
    }

    /// The box, if no report shares it. Reusing it saves an allocation on each restart.
    pub(crate) fn unshared(&mut self) -> Option<&mut BoxError> {
        Arc::get_mut(&mut self.0)
    }
}

impl From<BoxError> for SharedError {
    fn from(error: BoxError) -> Self {
        Self(Arc::new(error))
    }
}

impl std::ops::Deref for SharedError {
    type Target = dyn Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &**self.0
    }
}

impl Error for SharedError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}

impl fmt::Display for SharedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for SharedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The error that stands for a caught panic.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("panicked: {message}")]
pub struct Panic {
    message: String,
}

impl Panic {
    /// Describes the payload that [`catch_unwind`](std::panic::catch_unwind) returned.
    pub fn from_payload(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<&str>().copied();
        let text = text.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        Self {
            message: text.unwrap_or("(a value that is not text)").to_owned(),
        }
    }

    /// The text that was given to `panic!`.
    pub fn message(&self) -> &str {
        &self.message
    }
}
