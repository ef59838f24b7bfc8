use std::fmt;

use super::reports::{Event, Failure, Reconciled, UnitStop};
use super::{Order, Pass};
use crate::values::{BoxError, Error, StopKind, UnitId};

/// Something that a machine needs its driver to do.
#[derive(Debug)]
#[non_exhaustive]
pub enum Effect<P> {
    /// Give this unit a task.
    Launch {
        /// The unit.
        id: UnitId,
        /// Its first run counts as begun, so the task starts it at once. Otherwise the task first
        /// asks [`Roster::next`](super::Roster::next).
        has_begun: bool,
    },
    /// The unit's order or deadline has changed, or its wait is over. Wake its task.
    Signal(UnitId, Order),
    /// The unit has no task, and will get none. Its payload comes back.
    Ended {
        /// What the driver kept for the unit.
        payload: P,
        /// Whether it was aborted.
        kind: StopKind,
    },
    /// The unit never confirmed its abort. Stop waiting for it.
    Abandoned(UnitId),
    /// Tell the owner of a terminal failure.
    Failed(Failure),
    /// A reconcile has been given up, or has been applied and its stops have ended.
    Reconciled(Box<(Pass, Result<Reconciled, Error>)>),
    /// Log or publish this.
    Event(Event),
    /// Drop this where a user's destructor may safely run.
    Discard(Leftover),
}

/// Users' errors that a machine no longer needs.
pub struct Leftover {
    // A displaced error is boxed already, and every restart has one.
    _error: Option<BoxError>,
    _other: Option<Box<dyn Send>>,
}

impl Leftover {
    pub(super) fn error(error: BoxError) -> Self {
        Self {
            _error: Some(error),
            _other: None,
        }
    }

    pub(crate) fn other(value: impl Send + 'static) -> Self {
        Self {
            _error: None,
            _other: Some(Box::new(value)),
        }
    }
}

impl fmt::Debug for Leftover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Leftover").finish_non_exhaustive()
    }
}

/// What a unit tells the machine that owns it.
#[derive(Debug)]
pub(super) enum Notice {
    /// Its next run is due, and waits for the owner's word.
    WantsStart(UnitId),
    /// It has had an input. Only an owner that watches its units is told.
    Changed(UnitId),
    /// It failed for good. `fatal` means that this is the process's panic.
    Failed { failure: Failure, fatal: bool },
    /// It ended or was abandoned, so nobody need wait for it. This comes once.
    Settled(UnitStop),
    /// It was abandoned earlier, and has ended after all.
    Returned(UnitId),
}
