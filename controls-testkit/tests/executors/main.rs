//! The rules that depend on what an executor does, checked on tokio, smol and async-std.

mod aborts;
mod busy;
mod checks;
mod machines;
mod not_send;
mod one_waker;
mod slow_polls;
mod stalled_timers;
mod subtasks;
mod support;
mod threads;
mod torn_down;
