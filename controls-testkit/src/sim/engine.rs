//! What differs between a plain simulation and one on tokio.

use std::time::Duration;

use controls_core::Instant;

use super::executor::{Polled, Poller};

/// Runs another runtime's tasks and timers in step with the simulation's own.
pub(super) trait Engine: Send + Sync {
    /// Wraps one call of `advance` or `block_on`.
    fn enter(&self, call: &mut dyn FnMut());

    /// Polls one task of either runtime.
    fn poll_next(&self, poller: &mut Poller<'_>) -> Polled;

    /// Wraps one poll of the future in `block_on`.
    fn poll_main(&self, poll: &mut dyn FnMut());

    /// Moves both clocks towards `target`, as far as they can go without passing a timer.
    fn move_towards(&self, target: Instant) -> Moved;

    /// Waits up to `patience` of real time for a thread or a socket, and returns whether there may
    /// be more to do.
    fn wait(&self, patience: Duration) -> bool;

    /// How many of the other runtime's tasks have not ended.
    fn live_tasks(&self) -> usize;

    #[cfg(feature = "tokio")]
    fn has_had_sockets(&self) -> bool;

    /// Drops the simulation's own tasks, where their destructors can reach the other runtime.
    fn drop_tasks(&self);
}

#[cfg_attr(
    not(feature = "tokio"),
    expect(dead_code, reason = "only tokio is an engine")
)]
pub(super) enum Moved {
    /// Time may have moved, and tasks may be ready.
    Maybe,
    /// The target has been reached, or there is none and no timer is set.
    NoFurther,
    /// Blocking work has kept time still for this long, in real time.
    Blocked(Duration),
}
