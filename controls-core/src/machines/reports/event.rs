use alloc::boxed::Box;
use core::time::Duration;

use crate::values::{Instant, Name, Path, SharedError, StopKind, StopReason, UnitId, WaitReason};

/// One step in a unit's life.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// When it happened, on the runtime's clock.
    pub at: Instant,
    /// Where the unit's owner is in the tree.
    pub owner: Path,
    /// The unit's id within its owner.
    pub id: UnitId,
    /// The unit's name.
    pub name: Name,
    /// What happened.
    pub kind: EventKind,
}

impl Event {
    /// A machine does not know where it is in the tree, so its driver fills that in.
    pub(crate) fn new(at: Instant, id: UnitId, name: Name, kind: EventKind) -> Box<Self> {
        Box::new(Self {
            at,
            owner: Path::default(),
            id,
            name,
            kind,
        })
    }
}

/// What happened to a unit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum EventKind {
    /// The unit was attached or registered.
    Attached,
    /// A run began.
    Started {
        /// Its number, from 1.
        attempt: u32,
        /// Whether it is ready from its start. If not, [`Ready`](Self::Ready) says when it is.
        ready: bool,
    },
    /// The run became ready.
    Ready,
    /// The run said what it is doing.
    Detail {
        /// What it said.
        text: Name,
    },
    /// The run failed. [`Restarting`](Self::Restarting) or [`Failed`](Self::Failed) follows, unless
    /// the unit is being stopped.
    RunFailed {
        /// Why.
        error: SharedError,
        /// Whether it panicked.
        panicked: bool,
    },
    /// A job of a periodic unit with no restart policy failed. The run goes on to its next turn.
    JobFailed {
        /// Why.
        error: SharedError,
    },
    /// A job of a periodic unit has outlasted two further turns. It goes on.
    JobOverdue {
        /// What the unit now has as its last error.
        error: SharedError,
    },
    /// Turns of a scheduled unit have passed with no job.
    TurnsMissed {
        /// How many.
        count: u32,
    },
    /// The unit is well again after a failure: it has become ready, or a job has succeeded. A child
    /// that gives neither sign has recovered once a run has lasted its policy's `reset_after`.
    Recovered,
    /// A backoff began.
    Restarting {
        /// Its length.
        delay: Duration,
    },
    /// The unit has begun to wait, or waits for something else now. A run that is under way is
    /// cancelled. [`Started`](Self::Started) ends the wait.
    Waiting {
        /// Why.
        reason: WaitReason,
        /// The same in words, with the name of a resource.
        text: Name,
    },
    /// The run of a unit that has to wait has stopped.
    RunStopped,
    /// The child's restart would have passed its supervisor's `restart_limit`, so it fails and the
    /// supervisor stops.
    RestartLimitReached,
    /// The unit failed permanently.
    Failed {
        /// Its last error.
        error: SharedError,
    },
    /// The unit was told to stop, or its deadline was brought forward.
    Cancelled {
        /// Why.
        reason: StopReason,
        /// When it will be aborted.
        deadline: Instant,
    },
    /// A cancelled run, a stop hook or a destructor failed.
    StopError {
        /// Why.
        error: SharedError,
        /// Whether it was the run that panicked.
        panicked: bool,
    },
    /// The unit's futures were dropped unfinished.
    Aborted,
    /// The unit's thread is stuck, and its owner no longer waits for it. A restart that is due still
    /// follows if the thread returns.
    Abandoned,
    /// The unit's task is gone.
    Stopped {
        /// Whether it was aborted.
        kind: StopKind,
        /// The time since its cancel, if it had one.
        took: Option<Duration>,
    },
    /// The child was removed, so its name is free.
    Removed,
    /// The child's terminal failure found the queue of `failures()` full.
    ReportDropped,
}
