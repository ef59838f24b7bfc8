//! The errors that users' code gives to the library.

use alloc::borrow::ToOwned;
use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use core::any::Any;
use core::error::Error;
use core::fmt;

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
    error: UserError,
    /// Cached, since a nested owner's error holds its units' errors, and would otherwise format
    /// them again at each level.
    #[cfg(feature = "driver")]
    chain: std::sync::OnceLock<String>,
}

/// An error whose destructor never runs under the driver's locks.
#[derive(Debug)]
pub(crate) struct UserError(BoxError);

impl UserError {
    pub(crate) fn new(error: impl Into<BoxError>) -> Self {
        Self(error.into())
    }

    pub(crate) fn as_box(&self) -> &BoxError {
        &self.0
    }
}

#[cfg(feature = "driver")]
impl Drop for UserError {
    #[inline(always)]
    fn drop(&mut self) {
        // The placeholder has no size, so its box is no allocation.
        super::deferred_drop::drop_error(core::mem::replace(&mut self.0, Box::new(fmt::Error)));
    }
}

impl Shared {
    fn new(error: UserError) -> Self {
        Self {
            error,
            #[cfg(feature = "driver")]
            chain: std::sync::OnceLock::new(),
        }
    }
}

impl SharedError {
    /// The original error, if it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.0.error.0.downcast_ref()
    }

    /// Whether the original error is an `E`.
    pub fn is<E: Error + 'static>(&self) -> bool {
        self.0.error.0.is::<E>()
    }

    pub(crate) fn new(error: UserError) -> Self {
        Self(Arc::new(Shared::new(error)))
    }

    /// Puts `error` in `slot`. Reusing an allocation that nothing shares saves one on each restart.
    #[inline(always)]
    pub(crate) fn store(slot: &mut Option<Self>, error: UserError) {
        match slot.as_mut().and_then(|old| Arc::get_mut(&mut old.0)) {
            Some(shared) => *shared = Shared::new(error),
            None => *slot = Some(Self::new(error)),
        }
    }

    #[cfg(feature = "driver")]
    fn write_chain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(text) = self.0.chain.get() {
            return f.write_str(text);
        }
        // Not inside `get_or_init`, where a slow `Display` would block other threads.
        let text = chain_text(&**self);
        f.write_str(self.0.chain.get_or_init(|| text))
    }

    #[cfg(not(feature = "driver"))]
    fn write_chain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&chain_text(&**self))
    }
}

impl From<BoxError> for SharedError {
    fn from(error: BoxError) -> Self {
        Self::new(UserError(error))
    }
}

impl core::ops::Deref for SharedError {
    type Target = dyn Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0.error.0
    }
}

impl Error for SharedError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.error.0.source()
    }
}

impl fmt::Display for SharedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            self.write_chain(f)
        } else {
            self.0.error.0.fmt(f)
        }
    }
}

impl fmt::Debug for SharedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.error.0.fmt(f)
    }
}

/// The error that stands for a caught panic.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("panicked: {message}")]
pub struct Panic {
    message: String,
}

impl Panic {
    /// Describes the payload that `catch_unwind` returned.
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
