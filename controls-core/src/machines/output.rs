use alloc::boxed::Box;
use alloc::vec::Vec;

use super::command::Command;
use super::reports::{Event, Failure, Reconciled, UnitError};
use crate::values::{Error, StopKind, UnitId};

/// Something that a machine needs its driver to do. What is rare is boxed, to keep this small.
#[derive(Debug)]
#[non_exhaustive]
pub enum Output<D> {
    /// Give this unit a task, with this as its first command.
    Spawn(UnitId, Command),
    /// The unit has a new command, or its stop has an earlier deadline.
    Command(UnitId, Command),
    /// The unit has no task, and will get none.
    Exited {
        /// What the driver kept for the unit.
        data: D,
        /// Whether it was aborted.
        kind: StopKind,
    },
    /// The unit never confirmed its abort. Stop waiting for it.
    Abandoned(UnitId),
    /// Tell the application of a terminal failure.
    Failed(Box<Failure>),
    /// A unit has reached what [`Units::watch`](super::Units::watch) asked to hear of.
    Reached(UnitId, Milestone, Box<Result<(), UnitError>>),
    /// Log or publish this.
    Event(Box<Event>),
    /// The owner's state or its startup has changed, or whether its units have trouble.
    StateChanged,
    /// The owner's stop is moving. If the owner runs as a unit, give that unit
    /// [`NestedProgress`](super::Input::NestedProgress).
    Progress,
    /// A reconcile has been given up, or has been applied and its stops have ended.
    Reconciled(ReconcileId, Box<Result<Reconciled, Error>>),
    /// The data of wanted children that a reconcile did not need.
    Unused(Vec<D>),
}

/// A point in a unit's life that a caller can wait for. Its end ends every wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Milestone {
    /// It is ready.
    Ready,
    /// The run that is under way has stopped.
    RunStopped,
    /// It has finished, failed permanently or been stopped.
    Ended,
}

/// Identifies one call of [`reconcile`](super::SupervisorMachine::reconcile). Later calls have greater ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReconcileId(pub(super) u64);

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
