//! Plain values that every layer shares.

mod batch;
mod cancelled;
mod chain;
#[cfg(feature = "driver")]
pub(crate) mod deferred_drop;
mod error;
mod id;
mod name;
mod path;
mod permanent;
mod run_error;
mod state;
mod time;

pub(crate) use batch::run_batch;
pub use cancelled::CancelledError;
#[cfg_attr(not(feature = "driver"), expect(unreachable_pub))]
pub use chain::chain_text;
pub use error::Error;
pub use id::UnitId;
pub use name::Name;
pub use path::Path;
pub(crate) use permanent::unwrap_permanent;
pub use permanent::{Permanent, permanent};
pub(crate) use run_error::UserError;
pub use run_error::{BoxError, Panic, RunResult, SharedError};
pub use state::{ChildState, HealthStatus, OwnerKind, State, StopKind, StopReason, WaitReason};
pub use time::Instant;
