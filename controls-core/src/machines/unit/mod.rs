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
//!
//! A forced restart also goes on from `Aborted` and `Abandoned`, once the run has really ended.

mod health;
mod held;
mod io;
mod jobs;
mod running;
mod stopping;

use std::sync::Arc;

use held::Held;
pub use io::{Next, Order, RunEnd};
pub(super) use io::{Outbox, Standing, Step};
use jobs::Jobs;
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

/// What a unit that simply runs does not need.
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
    /// An earlier run was ready.
    has_been_ready: bool,
    /// The runs in a row that were stopped as unhealthy before they were ready.
    unready_stops: u32,
    /// It has failed, and has not been well since.
    awaits_recovery: bool,
    /// When a running unit's job is overdue, or its run has lasted long enough to be a recovery.
    alarm: Option<Instant>,
    held: Option<Held>,
    jobs: Jobs,
    /// A controller that runs beneath it has not finished its startup.
    awaits_nested: bool,
    trouble_beneath: bool,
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
            _ if self.held().is_some_and(|held| held.is_abandoned) => ChildState::Abandoned,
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
            trouble_beneath: self.has_trouble_beneath(),
            held_by: self.held().and_then(|held| held.by.clone()),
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
        self.phase == Phase::Running
            && self.ready
            && !self
                .history
                .as_ref()
                .is_some_and(|history| history.awaits_nested)
    }

    #[inline]
    pub(super) fn in_trouble(&self) -> bool {
        let Some(history) = &self.history else {
            return self.phase == Phase::Abandoned;
        };
        match self.state() {
            ChildState::Failed | ChildState::Abandoned => true,
            ChildState::Stopped => false,
            ChildState::Backoff if history.failures_in_a_row >= 2 => true,
            _ => history.jobs.are_in_trouble(),
        }
    }

    #[inline]
    pub(super) fn has_trouble_beneath(&self) -> bool {
        self.history
            .as_ref()
            .is_some_and(|history| history.trouble_beneath)
    }

    pub(super) fn set_trouble_beneath(&mut self, has_trouble: bool) {
        self.history().trouble_beneath = has_trouble;
    }

    /// When the unit next changes with no input, other than at the deadline of a stop.
    #[inline]
    pub(super) fn alarm(&self) -> Option<Instant> {
        match self.phase {
            Phase::Running => self.history.as_ref()?.alarm,
            Phase::Backoff | Phase::Ending | Phase::Resting => self.held()?.abandon_at(),
            _ => None,
        }
    }

    pub(super) fn ring_alarm<P>(&mut self, step: &mut Step<'_, P>) {
        self.history().alarm = None;
        match (self.phase, self.rules.period) {
            (Phase::Running, Some(_)) => self.job_is_overdue(step),
            (Phase::Running, None) if self.is_ready() => self.recover(step),
            (Phase::Running, None) => {}
            _ => self.abandon_holders(step),
        }
    }

    pub(super) fn standing(&self) -> Standing {
        let stopping =
            matches!(self.phase, Phase::Stopping | Phase::Aborted) || self.is_held_after_failure();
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
        // One that removes itself was still running when a reconcile that now catches up was called.
        let removes_itself = self.rules.detach_when_done && self.fate.is_some();
        self.leaving && (self.order().for_good || self.phase == Phase::Gone && !removes_itself)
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

    /// Whether it will not run again.
    pub(super) fn has_ended(&self) -> bool {
        self.fate.is_some() || self.phase == Phase::Gone
    }

    /// Whether nobody need wait for this unit.
    #[inline]
    pub(super) fn is_settled(&self) -> bool {
        self.phase == Phase::Gone || self.phase == Phase::Abandoned && self.order().for_good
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

    /// Emits an event about a failure or a recovery, if anybody listens.
    #[inline]
    fn inform(&self, step: &mut Step<'_, impl Sized>, kind: impl FnOnce() -> EventKind) {
        if step.wants(Verbosity::Failures) {
            self.report(step, kind());
        }
    }

    /// Emits a routine event, if anybody listens.
    #[inline]
    pub(super) fn trace(&self, step: &mut Step<'_, impl Sized>, kind: impl FnOnce() -> EventKind) {
        if step.wants(Verbosity::All) {
            self.report(step, kind());
        }
    }
}
