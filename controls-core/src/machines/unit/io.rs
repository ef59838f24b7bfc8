//! What goes into a unit's machine, and what comes out.

use std::collections::VecDeque;

use crate::machines::effect::{Effect, Leftover, Notice, Verbosity};
use crate::machines::reports::{Event, EventKind};
use crate::policy::{Asked, Ending};
use crate::values::{
    BoxError, Instant, Name, Panic, RunResult, StopReason, UnitId, unwrap_permanent,
};

/// The end of a run, as its driver saw it.
#[derive(Debug)]
pub struct RunEnd {
    pub(super) ending: Ending,
    pub(super) error: Option<BoxError>,
    pub(super) asked: Option<Asked>,
    /// It has been handed back to wait for the run's subtasks.
    pub(super) awaited_subtasks: bool,
}

impl RunEnd {
    /// The run returned `result`. An error that `is_valid` accepts is a clean stop.
    #[inline]
    pub fn returned(result: RunResult, is_valid: impl FnOnce(&BoxError) -> bool) -> Self {
        let (ending, error) = match result.map_err(unwrap_permanent) {
            Ok(()) => (Ending::Returned, None),
            Err((error, _)) if is_valid(&error) => (Ending::ValidError, None),
            Err((error, true)) => (Ending::Permanent, Some(error)),
            Err((error, false)) => (Ending::Error, Some(error)),
        };
        Self {
            ending,
            error,
            asked: None,
            awaited_subtasks: false,
        }
    }

    /// The run panicked.
    pub fn panicked(panic: Panic) -> Self {
        Self {
            ending: Ending::Panicked,
            error: Some(panic.into()),
            asked: None,
            awaited_subtasks: false,
        }
    }

    /// How the run ended.
    pub fn ending(&self) -> Ending {
        self.ending
    }

    /// Whether it returned `Ok`, or an error that `valid_error` accepts.
    pub fn is_ok(&self) -> bool {
        self.error.is_none()
    }

    pub(super) fn has_panicked(&self) -> bool {
        matches!(
            self.ending,
            Ending::Panicked | Ending::PermanentThenPanicked
        )
    }

    /// Something that belongs to the run panicked before this end was reported. The first panic
    /// becomes the run's error, and the error that gives way to it is returned.
    pub fn add_panic(&mut self, panic: Panic) -> Option<BoxError> {
        self.ending = match self.ending {
            Ending::Panicked | Ending::PermanentThenPanicked => return Some(panic.into()),
            Ending::Permanent => Ending::PermanentThenPanicked,
            Ending::Returned | Ending::ValidError | Ending::Error => Ending::Panicked,
        };
        self.error.replace(panic.into())
    }

    /// Says what had been asked of the run at the moment it ended. A driver that reports later
    /// than that needs this, or a cancel in between would hide a failure.
    #[must_use]
    pub fn when(mut self, asked: Asked) -> Self {
        self.asked = Some(asked);
        self
    }
}

/// What a unit's task does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Start a run.
    Run,
    /// Ask again at this time, or when signalled.
    Sleep(Instant),
    /// Ask again when signalled.
    Wait,
    /// No run will follow. Drop the closure. Then report [`exited`](crate::machines::Roster::exited),
    /// or [`awaits_hook`](crate::machines::Roster::awaits_hook) if a stop hook is owed.
    Release,
    /// The unit has been cancelled: follow its [`Order`].
    Stop,
}

/// What a unit's task must do about stopping. Under the default it carries on.
///
/// A cancelled task runs the stop hook, if there has been a run since the hook last ran, and waits
/// for the run to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Order {
    /// Why the unit is cancelled, if it is.
    pub cancel: Option<StopReason>,
    /// Once wound down, the task drops everything and reports
    /// [`exited`](crate::machines::Roster::exited). Otherwise it reports
    /// [`wound_down`](crate::machines::Roster::wound_down).
    pub for_good: bool,
    /// The deadline has passed: drop what has not finished.
    pub abort: bool,
}

/// What other services need to know about one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::machines) struct Standing {
    pub(in crate::machines) wants_start: bool,
    /// A run or a hook exists, or is about to.
    pub(in crate::machines) active: bool,
    pub(in crate::machines) ready: bool,
    pub(in crate::machines) stopping: bool,
    pub(in crate::machines) has_run: bool,
    /// It has ended for good with no failure.
    pub(in crate::machines) finished: bool,
}

/// What the units of one owner share: the owner's mood, and the queues that they fill.
#[derive(Debug)]
pub(in crate::machines) struct Outbox<P> {
    pub(in crate::machines) effects: VecDeque<Effect<P>>,
    pub(in crate::machines) notices: VecDeque<Notice>,
    pub(in crate::machines) jitter: fastrand::Rng,
    pub(in crate::machines) verbosity: Verbosity,
    /// The shutdown has begun, here or in an ancestor.
    pub(in crate::machines) draining: bool,
    /// The owner is told of every input to a unit, and of every end.
    pub(in crate::machines) watched: bool,
    /// No run may start any more.
    pub(in crate::machines) closed: bool,
    /// The owner never started and is being thrown away, so no unit gets a hook.
    pub(in crate::machines) is_discarded: bool,
    /// Each restart needs the owner's word.
    pub(in crate::machines) gated: bool,
}

/// The setting of one input to one unit.
pub(in crate::machines) struct Step<'a, P> {
    pub(in crate::machines) id: UnitId,
    pub(in crate::machines) now: Instant,
    pub(in crate::machines) payload: &'a mut P,
    pub(in crate::machines) outbox: &'a mut Outbox<P>,
    /// The error that this input displaced. It stays out of the outbox, whose memory all cores share.
    pub(in crate::machines) displaced: Option<Leftover>,
}

impl<P> Step<'_, P> {
    #[inline]
    pub(super) fn effect(&mut self, effect: Effect<P>) {
        self.outbox.effects.push_back(effect);
    }

    #[inline]
    pub(super) fn wants(&self, verbosity: Verbosity) -> bool {
        self.outbox.verbosity >= verbosity
    }

    #[inline]
    pub(super) fn notify(&mut self, notice: Notice) {
        self.outbox.notices.push_back(notice);
    }

    #[inline]
    pub(super) fn discard(&mut self, leftover: Leftover) {
        if let Some(earlier) = self.displaced.replace(leftover) {
            self.effect(Effect::Discard(earlier));
        }
    }

    pub(super) fn emit(&mut self, name: &Name, kind: EventKind) {
        self.effect(Effect::Event(Event::new(
            self.now,
            self.id,
            name.clone(),
            kind,
        )));
    }
}
