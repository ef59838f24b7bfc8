//! One unit as it runs: its task, and what that shares with its owner and with users' code.

mod cell;
mod context;
mod ending;
mod holders;
mod life;
mod link;
mod periodic;
mod probing;
mod scope;
mod spawned;
mod subtask;
mod waiter;
mod wakes;
mod work;

pub(super) use cell::{Cell, decode_reason, encode_reason};
pub use context::{Cancelled, Context, Draining};
pub(super) use link::Link;
pub use link::RunGuard;
pub(super) use probing::{Probe, Probing};
pub use subtask::Subtask;
pub(super) use waiter::Waiter;
pub(super) use work::{Work, periodic_work, work};
