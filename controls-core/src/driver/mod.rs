//! The third layer: a lock around each machine, the tasks that obey it, and users' code.
//!
//! Invariants:
//!
//! 1. The machine decides and the task obeys. Orders are stored under the owner's lock, and a wake
//!    only means "read again", since wakes can overtake each other.
//! 2. No foreign code runs under a lock: no closure, waker, log call, spawn or user's destructor.
//! 3. No thread holds two owners' locks. A cell's lock may be taken under its owner's, and nothing
//!    is taken under a cell's.
//! 4. A unit is one task, and polling its run takes no lock that units share.
//! 5. A unit has exited only once its futures, its closure and all its links have been dropped.
//! 6. A task that the executor drops reports that, even if it was never polled.

mod api;
pub(crate) mod catch;
#[cfg(all(test, controls_shuttle))]
mod interleavings;
pub(crate) mod log;
mod node;
pub(crate) mod runtime;
pub(crate) mod sync;
mod unit;

pub use api::*;

pub use runtime::{Clock, Logger, Runtime, Sleep, Spawner, Task, Timer};
pub use unit::{Cancelled, Context, Draining, RunGuard, Subtask};

type BoxFuture<T> = std::pin::Pin<Box<dyn Future<Output = T> + Send>>;
