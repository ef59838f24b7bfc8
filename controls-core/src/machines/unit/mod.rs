//! One unit's life. A service and a child are this same machine under different [`Rules`].
//!
//! ```text
//! Pending ─► Waiting ─► Running ─► Ending ─► Resting ─┐
//!               ▲        │   ▲                        │ any phase, when told to stop
//!               │        ▼   │                        ▼
//!               │        Backoff ◄─────────────── Stopping ─► Aborted ─► Abandoned
//!               └──────── a forced restart ──────────┘│          │           │
//!                                                     └──────────┴───────────┴─► Gone
//! ```

mod io;
mod running;
mod stopping;

use std::sync::Arc;

pub use io::{Next, Order, RunEnd};
pub(super) use io::{Outbox, Standing, Step};
pub(super) use stopping::Afterwards;

use super::effect::{Leftover, Verbosity};
use super::reports::{ChildStatus, EventKind};
use crate::policy::{RestartTracker, Rules};
use crate::values::{BoxError, ChildState, Instant, Name, SharedError, StopReason, UnitId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// It has no task yet.
    Pending,
    /// Its task waits for the owner's word to run.
    Waiting,
    Running,
    Backoff,
    /// It will not run again, and its task is dropping the closure.
    Ending,
    /// It will not run again, and its stop hook waits for its turn.
    Resting,
    Stopping,
    /// Its deadline has passed, and its task has not yet confirmed the drop.
    Aborted,
    Abandoned,
    /// It has no task any more.
    Gone,
}

/// Why a unit that nobody stopped will not run again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Fate {
    Finished,
    Failed,
}

/// How far a unit is with getting its owner's word for the next run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Permit {
    Unasked,
    Asked,
    Granted,
}

/// Every unit has one of these, so each byte counts. What most units lack is in [`History`].
#[derive(Clone, Debug)]
pub(super) struct Unit {
    pub(super) name: Name,
    pub(super) rules: Arc<Rules>,
    pub(super) phase: Phase,
    /// The record is to be removed once the unit is gone.
    pub(super) leaving: bool,
    since: Instant,
    /// The end of the backoff or of the stop, whichever is under way.
    deadline: Instant,
    /// Set from the cancel until the unit has wound down.
    cancel: Option<(StopReason, Afterwards)>,
    fate: Option<Fate>,
    permit: Permit,
    ready: bool,
    has_run: bool,

    history: Option<Box<History>>,
}

/// What only a unit that has had trouble needs.
#[derive(Clone, Debug, Default)]
struct History {
    restarts: u32,
    panics: u32,
    tracker: RestartTracker,
    failures_in_a_row: u32,
    failed_probes: u32,
    detail: Option<Name>,
    last_error: Option<SharedError>,
    /// A terminal failure that the owner has not been told of, and whether it was a panic.
    untold: Option<(SharedError, bool)>,
    stop_errors: Vec<SharedError>,
    /// One of the stop errors is the process's panic.
    fatal_stop: bool,
}

impl Unit {
    #[inline]
    pub(super) fn new(name: Name, rules: Arc<Rules>, now: Instant) -> Self {
        Self {
            name,
            leaving: rules.detach_when_done,
            rules,
            phase: Phase::Pending,
            since: now,
            deadline: Instant::NEVER,
            cancel: None,
            fate: None,
            permit: Permit::Unasked,
            ready: false,
            has_run: false,

            history: None,
        }
    }

    #[inline]
    pub(super) fn state(&self) -> ChildState {
        match (self.phase, self.fate) {
            (Phase::Abandoned, _) => ChildState::Abandoned,
            (_, Some(Fate::Failed)) => ChildState::Failed,
            (_, Some(Fate::Finished)) | (Phase::Ending | Phase::Resting | Phase::Gone, _) => {
                ChildState::Stopped
            }
            (Phase::Pending | Phase::Waiting, _) => ChildState::Pending,
            (Phase::Running, _) => ChildState::Running,
            (Phase::Backoff, _) => ChildState::Backoff,
            (Phase::Stopping | Phase::Aborted, _) => ChildState::Stopping,
        }
    }

    #[inline]
    pub(super) fn status(&self, id: UnitId) -> ChildStatus {
        let state = self.state();
        ChildStatus {
            id,
            name: self.name.clone(),
            state,
            since: self.since,
            ready: self.is_ready(),
            restarts: self.restarts(),
            panics: self.history.as_ref().map_or(0, |history| history.panics),
            last_error: self
                .history
                .as_ref()
                .and_then(|history| history.last_error.clone()),
            next_retry: (state == ChildState::Backoff).then_some(self.deadline),
            in_trouble: self.in_trouble(),
            detail: self
                .history
                .as_ref()
                .and_then(|history| history.detail.clone()),
        }
    }

    #[inline]
    fn restarts(&self) -> u32 {
        self.history.as_ref().map_or(0, |history| history.restarts)
    }

    #[inline]
    pub(super) fn is_ready(&self) -> bool {
        self.phase == Phase::Running && self.ready
    }

    #[inline]
    pub(super) fn in_trouble(&self) -> bool {
        match self.state() {
            ChildState::Failed | ChildState::Abandoned => true,
            ChildState::Backoff => self
                .history
                .as_ref()
                .is_some_and(|history| history.failures_in_a_row >= 2),
            _ => false,
        }
    }

    pub(super) fn standing(&self) -> Standing {
        let stopping = matches!(self.phase, Phase::Stopping | Phase::Aborted);
        Standing {
            wants_start: self.phase == Phase::Pending || self.permit == Permit::Asked,
            active: stopping || self.phase == Phase::Running || self.permit == Permit::Granted,
            ready: self.is_ready(),
            stopping,
            has_run: self.has_run,
            finished: self.fate == Some(Fate::Finished),
        }
    }

    pub(super) fn set_detail(&mut self, text: Name, step: &mut Step<'_, impl Sized>) {
        if self.history().detail.replace(text.clone()).as_ref() != Some(&text) {
            self.trace(step, || EventKind::Detail { text });
        }
    }

    /// Whether it has been told to stop, and its record goes when it has.
    #[inline]
    pub(super) fn is_dismissed(&self) -> bool {
        self.leaving && self.order().for_good
    }

    /// Whether it has its owner's word for a run that has yet to begin.
    #[inline]
    pub(super) fn is_granted(&self) -> bool {
        self.permit == Permit::Granted
    }

    /// Whether it is in a backoff that began by `began_by`, and lasts past `now`.
    pub(super) fn backs_off(&self, began_by: Instant, now: Instant) -> bool {
        self.phase == Phase::Backoff && self.since <= began_by && now < self.deadline
    }

    /// Whether nobody need wait for this unit.
    #[inline]
    pub(super) fn is_settled(&self) -> bool {
        matches!(self.phase, Phase::Gone | Phase::Abandoned)
    }

    /// What a removed unit must not drop under its owner's lock.
    pub(super) fn take_leftover(&mut self) -> Option<Leftover> {
        self.history.take().map(Leftover::other)
    }

    #[inline]
    fn enter(&mut self, phase: Phase, now: Instant) {
        self.phase = phase;
        self.since = now;
    }

    #[inline]
    fn history(&mut self) -> &mut History {
        self.history.get_or_insert_default()
    }

    #[inline]
    fn set_last_error(&mut self, error: BoxError, step: &mut Step<'_, impl Sized>) -> &SharedError {
        let last = &mut self.history().last_error;
        if let Some(unshared) = last.as_mut().and_then(SharedError::unshared) {
            step.discard(Leftover::error(std::mem::replace(unshared, error)));
        } else if let Some(displaced) = last.replace(error.into()) {
            step.discard(Leftover::other(displaced));
        }
        last.as_ref().expect("the error was just stored")
    }

    /// Emits an event that always matters, and is rare.
    fn report(&self, step: &mut Step<'_, impl Sized>, kind: EventKind) {
        step.emit(&self.name, kind);
    }

    /// Emits a routine event, if anybody listens.
    #[inline]
    pub(super) fn trace(&self, step: &mut Step<'_, impl Sized>, kind: impl FnOnce() -> EventKind) {
        if step.wants(Verbosity::All) {
            self.report(step, kind());
        }
    }
}
