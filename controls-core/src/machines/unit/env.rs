//! What a unit's machine reads from its owner, and where it puts its outputs.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use core::time::Duration;

use crate::machines::output::{Output, Verbosity};
use crate::machines::reports::{Event, EventKind, Failure, UnitStop};
use crate::policy::{Budget, SlidingWindow};
use crate::values::{Instant, Name, UnitId};

/// What all the units of one owner share.
#[derive(Debug)]
pub(in crate::machines) struct Shared<D> {
    pub(in crate::machines) outputs: VecDeque<Output<D>>,
    pub(in crate::machines) notifications: VecDeque<Notification>,
    pub(in crate::machines) jitter: fastrand::Rng,
    pub(in crate::machines) verbosity: Verbosity,
    /// For a stop with no caller, of a unit with no `stop_timeout`.
    pub(in crate::machines) shutdown_timeout: Duration,
    /// The shutdown has begun, here or in an ancestor.
    pub(in crate::machines) is_draining: bool,
    /// No run may start any more.
    pub(in crate::machines) is_closed: bool,
    /// The owner never started and is being thrown away, so no unit runs its hooks.
    pub(in crate::machines) is_discarded: bool,
    /// Each run needs a permit from the owner.
    pub(in crate::machines) needs_permits: bool,
    /// The owner is notified of every change to a unit, as a controller must be.
    pub(in crate::machines) notifies_all: bool,
    pub(in crate::machines) restart_limit: Option<Box<RestartLimit>>,
    /// `None` until the driver has given a reading.
    #[cfg(feature = "calendar")]
    pub(in crate::machines) wall_clock: Option<Box<crate::policy::WallClock>>,
}

/// A budget of restarts that all of a supervisor's children draw on.
#[derive(Debug)]
pub(in crate::machines) struct RestartLimit {
    pub(in crate::machines) restarts: u32,
    pub(in crate::machines) window: Duration,
    pub(in crate::machines) recent: SlidingWindow,
}

impl<D> Shared<D> {
    pub(in crate::machines) fn new(seed: u64, shutdown_timeout: Duration) -> Self {
        Self {
            outputs: VecDeque::new(),
            notifications: VecDeque::new(),
            jitter: fastrand::Rng::with_seed(seed),
            verbosity: Verbosity::All,
            shutdown_timeout,
            is_draining: false,
            is_closed: false,
            is_discarded: false,
            needs_permits: false,
            notifies_all: false,
            restart_limit: None,
            #[cfg(feature = "calendar")]
            wall_clock: None,
        }
    }

    /// The budget of a stop that has no caller to give one.
    pub(in crate::machines) fn default_budget(&self) -> Budget {
        Budget::own_timeout_or(self.shutdown_timeout)
    }
}

/// What a unit tells the supervisor's or the controller's machine.
#[derive(Debug)]
pub(in crate::machines) enum Notification {
    /// Its next run is due, and waits for a permit.
    WantsPermit(UnitId),
    /// It has exited or been abandoned, so nobody need wait for it. This comes once.
    Done(UnitStop),
    /// It was abandoned earlier, and has exited after all.
    ExitedLate(UnitId),
    /// It may have changed. Only with [`Shared::notifies_all`].
    Changed(UnitId),
    /// It has failed permanently. Only with [`Shared::notifies_all`].
    Failed(Box<Failure>),
    /// It has failed permanently because of the [`RestartLimit`].
    OverLimit(Box<Failure>),
}

/// The environment in which one unit takes one input.
pub(in crate::machines) struct Env<'a, D> {
    pub(in crate::machines) id: UnitId,
    pub(in crate::machines) now: Instant,
    pub(in crate::machines) data: &'a mut D,
    pub(in crate::machines) shared: &'a mut Shared<D>,
}

impl<D> Env<'_, D> {
    pub(super) fn output(&mut self, output: Output<D>) {
        self.shared.outputs.push_back(output);
    }

    pub(super) fn notify(&mut self, notification: Notification) {
        self.shared.notifications.push_back(notification);
    }

    /// Emits an event, whatever the verbosity.
    pub(super) fn emit(&mut self, name: &Name, kind: EventKind) {
        self.output(Output::Event(Event::new(
            self.now,
            self.id,
            name.clone(),
            kind,
        )));
    }

    /// Emits an event if the verbosity is at least `level`.
    pub(super) fn emit_at(
        &mut self,
        level: Verbosity,
        name: &Name,
        kind: impl FnOnce() -> EventKind,
    ) {
        if self.shared.verbosity >= level {
            self.emit(name, kind());
        }
    }
}
