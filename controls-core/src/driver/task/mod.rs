//! The tasks that run users' code: a unit's own, and its subtasks. Also the `Context` that they get.

mod body;
mod context;
mod polling;
mod requirements;
mod subtask;
mod subtask_handle;
mod unit_task;
mod waiter;
mod waits;

pub(super) use body::{NewTask, new_task};
pub use context::{Cancelled, Context, Draining, RunGuard};
pub use requirements::{Requirement, Resource};
pub use subtask_handle::Subtask;
pub(super) use waiter::Waiter;
pub use waits::Elapsed;
