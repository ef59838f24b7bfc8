use std::fmt;

use super::reports::{Event, Failure, Reconciled, UnitStop};
use super::{Order, Pass};
use crate::values::{BoxError, Error, StopKind, UnitId};

/// Something that a machine needs its driver to do. What is rare is boxed, to keep this small.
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
    /// The payloads of wanted children that a reconcile did not need.
    Unused(Vec<P>),
    /// The unit never confirmed its abort. Stop waiting for it.
    Abandoned(UnitId),
    /// Tell the owner of a terminal failure.
    Failed(Box<Failure>),
    /// A reconcile has been given up, or has been applied and its stops have ended.
    Reconciled(Box<(Pass, Result<Reconciled, Error>)>),
    /// Log or publish this.
    Event(Box<Event>),
    /// Drop this where a user's destructor may safely run.
    Discard(Leftover),
}

/// Which events a machine emits. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Verbosity {
    /// Terminal failures, stop errors, aborts and abandonments.
    Essential,
    /// Each failed run or job, each backoff and recovery, and each service that becomes ready.
    Failures,
    /// Every step of a unit's life.
    All,
}

/// Users' errors that a machine no longer needs.
pub struct Leftover {
    _values: Box<dyn Send>,
}

impl Leftover {
    /// This allocates nothing, which matters since every restart displaces an error.
    #[inline]
    pub(super) fn error(error: BoxError) -> Self {
        Self { _values: error }
    }

    pub(crate) fn other(value: impl Send + 'static) -> Self {
        Self {
            _values: Box::new(value),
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
    Failed { failure: Box<Failure>, fatal: bool },
    /// It ended or was abandoned, so nobody need wait for it. This comes once.
    Settled(UnitStop),
    /// It was abandoned earlier, and has ended after all.
    Returned(UnitId),
}
