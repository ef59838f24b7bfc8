use alloc::string::String;

use super::{Name, Path, StopKind, UnitId};

/// Why a supervisor or a controller refused a call. A refused call changes nothing.
///
/// [`Error::DetachTimeout`] and [`Error::PauseTimeout`] are the exceptions: that call took effect, but
/// not cleanly.
///
/// ```
/// use controls_core::{Child, Error, Supervisor};
///
/// fn ensure(workers: &Supervisor, child: Child) -> Result<(), Error> {
///     match workers.attach(child) {
///         Err(Error::NameInUse { .. }) => Ok(()),
///         other => other,
///     }
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The supervisor has not been started.
    #[error("the supervisor has not been started")]
    NotStarted,
    /// The controller is running, so its services are fixed.
    #[error("the controller has already started, and registration closes at the start")]
    AlreadyStarted,
    /// The owner is stopping or has stopped, and cannot start again.
    #[error("the supervisor or controller has been stopped, and cannot be used again")]
    Stopped,
    /// The name is empty.
    #[error("a name must not be empty")]
    EmptyName,
    /// The name is over [`Name::MAX_LEN`] bytes.
    #[error(
        "the name that starts with {start:?} is too long: {length} bytes, and the limit is {}",
        Name::MAX_LEN
    )]
    NameTooLong {
        /// The first characters of the name.
        start: Name,
        /// Its length in bytes.
        length: usize,
    },
    /// Another member of the same owner has the name.
    #[error("the name {name:?} is already in use")]
    NameInUse {
        /// The name.
        name: Name,
    },
    /// A wanted set has the name more than once.
    #[error("the name {name:?} is in the wanted set more than once")]
    RepeatedName {
        /// The name.
        name: Name,
    },
    /// No unit has the name.
    #[error("no unit has the name {name:?}")]
    UnknownName {
        /// The name.
        name: Name,
    },
    /// The unit with this id has been removed.
    #[error("no unit has the id {id}: it has been removed")]
    UnknownId {
        /// The id.
        id: UnitId,
    },
    /// A `once` unit was given a setting that would run it again.
    #[error(
        "{name:?} can run only once, so it cannot be restarted, paused or made to follow something"
    )]
    RestartOnOnce {
        /// The unit.
        name: Name,
    },
    /// A service needs one that has not been registered before it.
    #[error("{name:?} depends on {dependency:?}, which must be a service registered before it")]
    UnknownDependency {
        /// The service.
        name: Name,
        /// What it needs.
        dependency: Name,
    },
    /// The unit has finished or failed, or is being stopped permanently.
    #[error("{name:?} has ended for good, so it cannot be restarted")]
    AlreadyEnded {
        /// The unit.
        name: Name,
    },
    /// The unit has no job to run.
    #[error("{name:?} has no job to run: it was not made with `every` or `scheduled`")]
    NotPeriodic {
        /// The unit.
        name: Name,
    },
    /// A service ended permanently before all were ready.
    #[error("the start failed: {name:?} ended before every service was ready")]
    StartFailed {
        /// The service.
        name: Name,
    },
    /// A supervisor or controller would run beneath more than [`Path::MAX_DEPTH`] others.
    #[error(
        "supervisors and controllers can be nested at most {} deep",
        Path::MAX_DEPTH
    )]
    TooDeep,
    /// A setting makes no sense.
    #[error("{name:?} has an invalid setting: {rule}")]
    InvalidPolicy {
        /// The unit.
        name: Name,
        /// The rule that the setting breaks.
        rule: &'static str,
    },
    /// A setting of the owner makes no sense.
    #[error("the supervisor has an invalid setting: {rule}")]
    InvalidSetting {
        /// The rule that the setting breaks.
        rule: &'static str,
    },
    /// The child did not stop by its deadline.
    #[error("{name:?} did not stop in time and was {}", if *name_free {
        "aborted"
    } else {
        "abandoned; its name stays in use until it ends"
    })]
    DetachTimeout {
        /// The child.
        name: Name,
        /// True if the child was aborted and is gone. False if its thread is stuck.
        name_free: bool,
    },
    /// The unit is paused, but its run did not stop within the budget.
    #[error("{name:?} is paused, but did not stop in time and was {kind}")]
    PauseTimeout {
        /// The unit.
        name: Name,
        /// Whether it was aborted or abandoned.
        kind: StopKind,
    },
}

impl Name {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        match self.len() {
            0 => Err(Error::EmptyName),
            1..=Self::MAX_LEN => Ok(()),
            length => Err(Error::NameTooLong {
                start: self.chars().take(32).collect::<String>().into(),
                length,
            }),
        }
    }
}
