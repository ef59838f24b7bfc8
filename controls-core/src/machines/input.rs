//! What a driver reports about a unit.

use alloc::boxed::Box;
use core::time::Duration;

use crate::policy::{Asked, Ending};
use crate::values::{
    BoxError, Instant, Name, Panic, RunResult, SharedError, UserError, unwrap_permanent,
};

/// Something that has happened to one unit.
#[derive(Debug)]
#[non_exhaustive]
pub enum Input {
    /// The answer to [`Request::Poll`](super::Request::Poll).
    Polled,
    /// The answer to [`Request::Heartbeat`](super::Request::Heartbeat): when the run last sent one, or
    /// [`Instant::ORIGIN`] if it has not.
    Heartbeat(Instant),
    /// The answer to [`Request::Probe`](super::Request::Probe): the first error of the probes.
    Probed(Result<(), SharedError>),
    /// A subtask of the run has panicked. The run's future has been dropped, if there was one.
    SubtaskPanicked(Panic),
    /// The closure's future has ended and been dropped.
    RunEnded(RunEnd),
    /// The stop hook of the latest command has ended and been dropped.
    HookEnded(Result<(), SharedError>),
    /// The run and the hook have been dropped, as [`abort`](super::Command::abort) asked.
    Aborted,
    /// The run's context is closed, so it gets no new links. These are left.
    ContextClosed(Option<Links>),
    /// The closure has been dropped.
    ClosureDropped,
    /// The task is gone, with all that it held.
    Exited {
        /// The end of a run that has not been reported.
        last_run: Option<RunEnd>,
        /// The executor dropped the task before it had finished.
        aborted: bool,
    },
    /// The run says that it is ready.
    Ready,
    /// The run says what it is doing.
    Detail(Name),
    /// Whether the condition that the unit runs under holds. At first it does not.
    Condition(bool),
    /// The state of the resources that the unit needs. At first they are not live.
    Resources(Box<Availability>),
    /// The unit must fail permanently, whatever its policy.
    Fail(SharedError),
    /// A destructor, a thread or a nested owner failed, too late to be the run's result.
    CleanupFailed(SharedError),
    /// A subtask of an aborted unit has been dropped, so the unit is not stuck.
    SubtaskDropped,
    /// A controller that runs beneath the unit is starting. The unit is not ready until it says so.
    NestedStarting,
    /// Whether an owner that runs beneath the unit has trouble.
    NestedTrouble(bool),
    /// An owner beneath an aborted unit has begun its own abort, or is making progress with it.
    NestedProgress,
}

/// Whether a unit can use a resource that it needs.
#[derive(Clone, Debug)]
pub enum Availability {
    /// It can.
    Live,
    /// It cannot for now.
    Down {
        /// What the unit's status calls the resource.
        name: Name,
        /// The longest that a run may take to stop, since the resource is released then.
        budget: Duration,
    },
    /// It never will, so it fails with this error.
    Failed(SharedError),
}

/// The subtasks, threads and nested owners that outlast a run's future. The next run and the unit's
/// exit wait for them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Links {
    /// The subtasks and threads, in words, for reports.
    pub names: Option<Name>,
    /// Some of it is work that an abort would lose.
    pub has_work: bool,
    /// All of it is nested owners. Those keep their own deadlines, so it is not abandoned from here.
    pub is_only_nested: bool,
    /// A nested owner has abandoned some of it already.
    pub has_abandoned: bool,
}

/// The end of a run, as its driver saw it.
#[derive(Debug)]
pub struct RunEnd {
    pub(super) ending: Ending,
    pub(super) error: Option<UserError>,
    pub(super) asked: Option<Asked>,
    pub(super) is_context_open: bool,
}

impl RunEnd {
    /// The run returned `result`. An error that `is_valid` accepts is a clean stop.
    #[inline]
    pub fn returned(result: RunResult, is_valid: impl FnOnce(&BoxError) -> bool) -> Self {
        match result.map_err(unwrap_permanent) {
            Ok(()) => Self::new(Ending::Returned, None),
            Err((error, _)) if is_valid(&error) => Self::new(Ending::ValidError, None),
            Err((error, true)) => Self::new(Ending::Permanent, Some(error)),
            Err((error, false)) => Self::new(Ending::Error, Some(error)),
        }
    }

    /// Makes an ordinary error permanent if `is_permanent` accepts it.
    #[must_use]
    pub fn permanent_if(mut self, is_permanent: impl FnOnce(&BoxError) -> bool) -> Self {
        if self.ending == Ending::Error
            && self
                .error
                .as_ref()
                .is_some_and(|error| is_permanent(error.as_box()))
        {
            self.ending = Ending::Permanent;
        }
        self
    }

    /// The run panicked.
    pub fn panicked(panic: Panic) -> Self {
        Self::new(Ending::Panicked, Some(panic.into()))
    }

    pub(super) fn new(ending: Ending, error: Option<BoxError>) -> Self {
        Self {
            ending,
            error: error.map(UserError::new),
            asked: None,
            is_context_open: false,
        }
    }

    /// Says what had been asked of the run at the moment it ended. A driver that reports later
    /// than that needs this, or a cancel in between would hide a failure.
    #[must_use]
    pub fn when(mut self, asked: Asked) -> Self {
        self.asked = Some(asked);
        self
    }

    /// Says that the run's context is still open, so the run may have [`Links`].
    #[must_use]
    pub fn with_context_open(mut self) -> Self {
        self.is_context_open = true;
        self
    }

    /// Something that belongs to the run panicked before this end was reported. The first panic
    /// becomes the run's error, and the error that gives way to it is returned.
    pub fn add_panic(&mut self, panic: Panic) -> Option<SharedError> {
        let panic = UserError::new(panic);
        self.ending = match self.ending {
            Ending::Panicked | Ending::PermanentThenPanicked => {
                return Some(SharedError::new(panic));
            }
            Ending::Permanent => Ending::PermanentThenPanicked,
            Ending::Returned | Ending::ValidError | Ending::Error => Ending::Panicked,
        };
        self.error.replace(panic).map(SharedError::new)
    }

    pub(super) fn has_panicked(&self) -> bool {
        matches!(
            self.ending,
            Ending::Panicked | Ending::PermanentThenPanicked
        )
    }
}
