//! The error of a wait that a cancel has ended.

use core::error::Error;

use super::chain::causes;

/// A wait has ended because its run was cancelled. A cancelled run that passes this on with `?` has
/// stopped cleanly, also through `anyhow` or any other wrapper that keeps the source chain.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CancelledError(#[source] Mark);

/// As for `Permanent`, the mark is one step down the chain, where no wrapper hides it.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("the run was cancelled")]
struct Mark;

impl CancelledError {
    /// Whether `error` is one of these, or was caused by one.
    pub fn is_behind(error: &dyn Error) -> bool {
        causes(error).any(|cause| cause.is::<Mark>())
    }
}
