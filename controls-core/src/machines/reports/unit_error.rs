use super::{Failure, UnitStop};
use crate::values::Error;

/// Why a wait for one unit did not end well.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum UnitError {
    /// There is no such unit, or it ended with no fault before it was ready.
    #[error(transparent)]
    Refused(#[from] Error),
    /// It failed permanently.
    #[error(transparent)]
    Failed(Failure),
    /// It was aborted or abandoned, or had an error while it stopped.
    #[error("{0}")]
    Unclean(UnitStop),
}
