//! The second layer: state machines that take the time as an argument.
//!
//! They hold no future, lock, waker or callback, so any event loop can drive them:
//!
//! 1. Give an input to a [`SupervisorMachine`] or a [`ControllerMachine`], or report on a unit to
//!    its [`Roster`].
//! 2. Call [`Owner::poll_effect`] until it returns `None`, and do what each [`Effect`] says.
//! 3. Call [`Owner::tick`] when the time reaches [`Owner::next_deadline`].
//!
//! Input about a unit that is gone is ignored. The crate's `plain_loop` example does all this with
//! no executor.

mod controller;
mod effect;
mod failure_queue;
pub mod health;
mod owner;
pub(crate) mod reports;
mod roster;
mod supervisor;
mod unit;

pub use controller::{ControllerMachine, ControllerSettings, Dependency, StopOrder};
pub use effect::{Effect, Leftover, Verbosity};
pub use failure_queue::FailureQueue;
pub use owner::Owner;
pub(crate) use roster::BATCH;
pub use roster::{Refused, Roster};
pub use supervisor::{Candidate, Pass, SupervisorMachine, SupervisorSettings, Target, WantedSet};
pub use unit::{Next, Order, RunEnd};
