//! The state machines, which decide all that happens to a unit and take the time as an argument.
//!
//! They hold no future, lock, waker or callback, so any event loop can drive them:
//!
//! 1. Call a method of a [`SupervisorMachine`] or a [`ControllerMachine`], or report what a unit did
//!    with [`handle_input`](OwnerMachine::handle_input).
//! 2. Call [`poll_output`](OwnerMachine::poll_output) until it returns `None`, and do what each
//!    [`Output`] says.
//! 3. Call [`handle_timeout`](OwnerMachine::handle_timeout) when the time reaches
//!    [`next_deadline`](OwnerMachine::next_deadline).
//!
//! The crate's `plain_loop` example does all this with no executor.

mod command;
mod controller;
mod failure_queue;
pub mod health;
mod input;
mod output;
mod owner;
pub(crate) mod reports;
mod supervisor;
mod unit;
mod unit_set;

pub use command::{Action, Command, Request, RunKind};
pub use controller::{ControllerMachine, ControllerSettings, Dependency, StopOrder};
pub use failure_queue::FailureQueue;
pub use input::{Availability, Input, Links, RunEnd};
pub use output::{Milestone, Output, ReconcileId, Verbosity};
pub use owner::OwnerMachine;
pub use supervisor::{ChildSpec, SupervisorMachine, SupervisorSettings, Target, WantedSet};
pub use unit_set::{Rejected, Units};
