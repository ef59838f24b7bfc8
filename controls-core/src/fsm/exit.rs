//! How a machine ended.

use std::error::Error;
use std::fmt;

use super::PublishError;
use crate::{Panic, SharedError};

/// The end of a machine, with its last state.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exit<S> {
    /// The last state that it entered.
    pub state: S,
    /// How its last run ended.
    pub end: End,
    /// Errors of its journal or its writes that came after the run had already ended badly.
    pub later_errors: Vec<MachineError>,
    /// What became of each command, over all its runs.
    pub commands: CommandCounts,
}

impl<S> Exit<S> {
    /// Whether it terminated in a state that is not failed, with no error and no command left over.
    pub fn is_success(&self) -> bool {
        matches!(self.end, End::Returned)
    }
}

impl<S: fmt::Debug> fmt::Display for Exit<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.end {
            End::Returned => f.write_str("returned")?,
            End::Failed(error) => write!(f, "failed: {error}")?,
            End::Panicked(panic) => write!(f, "{panic}")?,
            End::Aborted => f.write_str("was aborted")?,
        }
        self.later_errors
            .iter()
            .try_for_each(|error| write!(f, "; {error}"))?;
        write!(f, "; its last state was {:?}", self.state)
    }
}

/// How a run ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum End {
    /// It terminated, and nothing is wrong.
    Returned,
    /// It ended with an error, or in a failed state.
    Failed(MachineError),
    /// Its code panicked.
    Panicked(Panic),
    /// It was dropped unfinished, or never ran.
    Aborted,
}

/// What became of the commands that a machine accepted. The other five add up to `accepted`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandCounts {
    /// A send returned `Ok`.
    pub accepted: u64,
    /// Its dispatch returned, with or without an error.
    pub executed: u64,
    /// The journal has it.
    pub recorded: u64,
    /// The signal gate suppressed it.
    pub suppressed: u64,
    /// It was taken from the queue, and then a panic, an abort or a journal error cut it off.
    pub interrupted: u64,
    /// It was still queued at the end, with no journal or no time left for one.
    pub dropped: u64,
}

/// Why a run of a machine failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum MachineError {
    /// The transition function refused an event.
    InvalidTransition {
        /// The state, as `Debug` shows it.
        state: String,
        /// The event, as `Debug` shows it.
        event: String,
    },
    /// It terminated in a failed state. This has the error that led there, if one did.
    FailedState(Option<SharedError>),
    /// There was a further error while a failure was being handled.
    WhileFailing {
        /// The first error, unless an ordinary event led to the failed state.
        failure: Option<SharedError>,
        /// The further error.
        error: SharedError,
    },
    /// The completion hook failed.
    Hook(SharedError),
    /// The journal failed to record a command.
    Journal(SharedError),
    /// A state had commands to record, and the runner was given no journal.
    NoJournal,
    /// This many accepted commands were still queued when it ended, and it has no journal.
    Unhandled(u64),
    /// The completion gate picked a poisoned end.
    Poisoned(SharedError),
    /// An accepted write failed.
    Publication(PublishError),
    /// Accepted writes were still under way at the deadline. They keep running.
    Unsettled,
}

impl fmt::Display for MachineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InvalidTransition { state, event } => {
                write!(f, "the event {event} is not valid in the state {state}")
            }
            Self::FailedState(Some(error)) => write!(f, "it ended in a failed state: {error:#}"),
            Self::FailedState(None) => f.write_str("it ended in a failed state"),
            Self::WhileFailing {
                failure: Some(failure),
                error,
            } => write!(f, "{error:#}, while handling the failure: {failure:#}"),
            Self::WhileFailing {
                failure: None,
                error,
            } => write!(f, "{error:#}, in a failed state"),
            Self::Hook(error) => write!(f, "the completion hook failed: {error:#}"),
            Self::Journal(error) => write!(f, "the journal failed: {error:#}"),
            Self::NoJournal => {
                f.write_str("a state has commands to record, but the runner has no journal")
            }
            Self::Unhandled(1) => f.write_str("1 accepted command was dropped"),
            Self::Unhandled(count) => write!(f, "{count} accepted commands were dropped"),
            Self::Poisoned(error) => write!(f, "its end was poisoned: {error:#}"),
            Self::Publication(error) => error.fmt(f),
            Self::Unsettled => f.write_str("its writes had not settled by the deadline"),
        }
    }
}

impl Error for MachineError {
    /// The user's own error, so that it can be downcast and a `permanent` mark still counts.
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::FailedState(Some(error))
            | Self::WhileFailing {
                failure: Some(error),
                ..
            }
            | Self::WhileFailing { error, .. }
            | Self::Hook(error)
            | Self::Journal(error)
            | Self::Poisoned(error) => Some(&**error),
            Self::Publication(error) => Some(error),
            Self::InvalidTransition { .. }
            | Self::FailedState(None)
            | Self::NoJournal
            | Self::Unhandled(_)
            | Self::Unsettled => None,
        }
    }
}
