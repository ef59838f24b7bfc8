//! The driver: a lock around each machine, the tasks that follow its commands, and users' code.
//!
//! Each module uses only those before it: `runtime`, `log`, `cell`, `owner`, `task`, `health`, `tree`,
//! `lifecycle`, `api`.
//!
//! Invariants:
//!
//! 1. The machine decides and the task obeys. Commands are stored under the owner's lock, and a wake
//!    only means "read again", since wakes can overtake each other.
//! 2. No foreign code runs under a lock: no closure, wake, log call, spawn or user's destructor.
//! 3. No thread holds two owners' locks. A cell's lock may be taken under its owner's, and nothing
//!    is taken under a cell's.
//! 4. A unit is one task, and polling its run takes no lock that units share.
//! 5. A unit has exited only once its futures, its closure and all its links have been dropped.
//! 6. A task that the executor drops reports that, even if it was never polled.

mod api;
pub(crate) mod catch;
mod cell;
mod health;
#[cfg(all(test, controls_shuttle))]
mod interleavings;
mod lifecycle;
pub(crate) mod log;
mod owner;
pub(crate) mod runtime;
pub(crate) mod sync;
mod task;
mod tree;

pub use api::{
    Child, Component, Controller, ControllerBuilder, Detach, Events, Failures, HealthCheck,
    Monitor, Pause, Reconcile, Service, Supervisor, SupervisorBuilder, UnitWait, WeakController,
    WeakSupervisor, has_panicked, has_unit_ended, on_unit_end, root_of, tree_without_children,
    units_being_polled,
};
pub use runtime::{Clock, Logger, Runtime, Sleep, Spawner, Task, Timer};
pub use task::{Cancelled, Context, Draining, Elapsed, Requirement, Resource, RunGuard, Subtask};

type BoxFuture<T> = std::pin::Pin<Box<dyn Future<Output = T> + Send>>;
