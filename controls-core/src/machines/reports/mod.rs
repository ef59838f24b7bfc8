//! What the machines tell an application.

mod event;
mod outcome;
mod status;
mod stop;

pub use event::{Event, EventKind};
pub use outcome::{Cause, Outcome};
pub use status::{ChildStatus, Counts, Failure};
pub use stop::{StopReport, UnitStop};

pub use super::roster::{Health, Statuses};
