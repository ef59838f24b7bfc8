//! What the machines tell an application.

mod event;
mod health;
mod listing;
mod outcome;
mod reconciled;
mod snapshot;
mod status;
mod stop;
mod tree;
mod unit_error;

pub use event::{Event, EventKind};
pub use health::{CheckKind, CheckResult, HealthEntry, HealthReport};
pub use outcome::{Cause, Outcome};
pub use reconciled::Reconciled;
pub use status::{ChildStatus, Counts, Failure};
pub use stop::{StopReport, UnitStop};
pub use tree::{Branch, Tree, TreeUnit};
pub use unit_error::UnitError;

pub(super) use snapshot::Snapshot;
pub use snapshot::{Health, Statuses};
