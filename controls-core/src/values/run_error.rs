//! The errors that users' code gives to the library.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::chain::chain_text;

/// Any error. `?` converts into it.
pub type BoxError = Box<dyn Error + Send + Sync>;

/// What a run, a stop hook or a probe returns.
pub type RunResult = Result<(), BoxError>;

/// A unit's error, shared between the reports that mention it.
///
/// It keeps the original's text, type and source chain. The alternate format, `{:#}`, adds the text
/// of each cause.
///
/// ```
/// use controls_core::{BoxError, SharedError};
/// use std::io;
///
/// let error = SharedError::from(BoxError::from(io::Error::from(io::ErrorKind::TimedOut)));
/// assert_eq!(error.downcast_ref::<io::Error>().map(io::Error::kind), Some(io::ErrorKind::TimedOut));
/// ```
#[derive(Clone)]
pub struct SharedError(Arc<Shared>);

struct Shared {
    error: BoxError,
    /// Cached, since a nested owner's error holds its units' errors, and would otherwise format
    /// them again at each level.
    chain: OnceLock<String>,
}

impl SharedError {
    /// The original error, if it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.0.error.downcast_ref()
    }

    /// Whether the original error is an `E`.
    pub fn is<E: Error + 'static>(&self) -> bool {
        self.0.error.is::<E>()
    }

    /// The box, if no report shares it. Reusing it saves an allocation on each restart.
    pub(crate) fn unshared(&mut self) -> Option<&mut BoxError> {
        let shared = Arc::get_mut(&mut self.0)?;
        shared.chain.take();
        Some(&mut shared.error)
    }
}

impl From<BoxError> for SharedError {
    fn from(error: BoxError) -> Self {
        Self(Arc::new(Shared {
            error,
            chain: OnceLock::new(),
        }))
    }
}

impl std::ops::Deref for SharedError {
    type Target = dyn Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0.error
    }
}

impl Error for SharedError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.error.source()
    }
}

impl fmt::Display for SharedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !f.alternate() {
            return self.0.error.fmt(f);
        }
        match self.0.chain.get() {
            Some(text) => f.write_str(text),
            None => {
                // Not inside `get_or_init`, where a slow `Display` would block other threads.
                let text = chain_text(&**self);
                f.write_str(self.0.chain.get_or_init(|| text))
            }
        }
    }
}

impl fmt::Debug for SharedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.error.fmt(f)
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
