//! Plain values that every layer shares.

mod error;
mod id;
mod name;
mod path;
mod run_error;
mod state;
mod time;

pub use error::Error;
pub use id::UnitId;
pub use name::Name;
pub use path::Path;
pub(crate) use run_error::unwrap_permanent;
pub use run_error::{BoxError, Panic, RunResult, SharedError, permanent};
pub use state::{ChildState, HealthStatus, OwnerKind, State, StopKind, StopReason};
pub use time::Instant;
