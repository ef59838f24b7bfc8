//! Marking an error as one that no restart can mend.

use alloc::boxed::Box;

use super::BoxError;
use super::chain::causes;

/// Marks a failure that no restart can mend, so that it is terminal whatever the policy.
///
/// The owner receives `error` itself, and can downcast it. In a function whose error type is not
/// [`BoxError`], use [`Permanent`].
///
/// ```
/// use controls_core::{Child, RestartPolicy, permanent};
///
/// let child = Child::new("feed", |_| async { Err(permanent("the API key was revoked")) })
///     .restart(RestartPolicy::on_failure());
/// ```
#[must_use = "the mark counts only on an error that the run returns"]
pub fn permanent(error: impl Into<BoxError>) -> BoxError {
    Box::new(Permanent::new(error))
}

/// What [`permanent`] gives, as an error type that `?` can convert.
///
/// The mark survives any wrapper that keeps the source chain, such as `anyhow::Error`, an
/// `io::Error` or an `#[error(transparent)]` variant.
///
/// ```
/// use anyhow::Context;
/// use controls_core::Permanent;
///
/// fn port(text: &str) -> anyhow::Result<u16> {
///     Ok(text.parse::<u16>().context("reading the port").map_err(Permanent::new)?)
/// }
/// ```
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Permanent(#[source] Mark);

/// The mark is one step down the chain, since a transparent wrapper hides the error that it holds
/// and shows only that error's source.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Mark(#[source] BoxError);

impl Permanent {
    /// Marks `error`.
    pub fn new(error: impl Into<BoxError>) -> Self {
        Self(Mark(unwrap_permanent(error.into()).0))
    }
}

/// Takes off an outermost mark, and says whether there was a mark at any depth.
#[inline]
pub(crate) fn unwrap_permanent(error: BoxError) -> (BoxError, bool) {
    // A mark is always a source, and most errors have none.
    if error.source().is_none() {
        return (error, false);
    }
    match error.downcast::<Permanent>() {
        Ok(marked) => (marked.0.0, true),
        Err(error) => {
            let is_marked = causes(&*error).any(|cause| cause.is::<Mark>());
            (error, is_marked)
        }
    }
}
