//! What an application tells a supervisor.

use core::time::Duration;

use crate::machines::reports::Failure;
use crate::policy::{DEFAULT_SHUTDOWN_TIMEOUT, StartWindow};
use crate::values::{Error, Name, UnitId};

/// A child, by name or by id. A [`Failure`] gives its id, so it never means a later child of the same name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// Whichever child has this name.
    Name(Name),
    /// The child of one attach.
    Id(UnitId),
}

impl<T: Into<Name>> From<T> for Target {
    fn from(name: T) -> Self {
        Self::Name(name.into())
    }
}

impl From<UnitId> for Target {
    fn from(id: UnitId) -> Self {
        Self::Id(id)
    }
}

impl From<&Failure> for Target {
    fn from(failure: &Failure) -> Self {
        Self::Id(failure.id)
    }
}

/// The settings of a supervisor.
///
/// [`SupervisorBuilder`](crate::builder::SupervisorBuilder) takes them whole or one by one, and gives each default.
///
/// ```
/// let mut settings = controls_core::SupervisorSettings::default();
/// settings.start_limit = Some((100, std::time::Duration::from_secs(1)));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SupervisorSettings {
    /// The time for a stop that has no caller, of a child with no `stop_timeout`.
    pub shutdown_timeout: Duration,
    /// The most runs that may begin in any period of this length. The default is no limit.
    pub start_limit: Option<(u32, Duration)>,
    /// The most restarts of all children together in any window of this length. One more stops the
    /// supervisor. The default is no limit.
    pub restart_limit: Option<(u32, Duration)>,
    /// The most children that may run at once. The default is no limit.
    pub max_running: Option<u32>,
}

impl SupervisorSettings {
    /// The one set of rules, for settings from code or from a file.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        if let Some((starts, period)) = self.start_limit {
            StartWindow::new(starts, period).validate()?;
        }
        let rule = if self
            .restart_limit
            .is_some_and(|(_, window)| window.is_zero())
        {
            "restart_limit needs a window above zero"
        } else if self.max_running == Some(0) {
            "max_running must be at least 1, or no child could run"
        } else {
            return Ok(());
        };
        Err(Error::InvalidSetting { rule })
    }
}

impl Default for SupervisorSettings {
    fn default() -> Self {
        Self {
            shutdown_timeout: DEFAULT_SHUTDOWN_TIMEOUT,
            start_limit: None,
            restart_limit: None,
            max_running: None,
        }
    }
}

/// A child for a supervisor to add. `R` is its [`Rules`](crate::policy::Rules), or a reference to them.
#[derive(Debug)]
pub struct ChildSpec<R, D> {
    pub(super) name: Name,
    pub(super) rules: R,
    pub(super) revision: u64,
    pub(super) data: D,
}

impl<R, D> ChildSpec<R, D> {
    /// One at revision 0. `data` is what the driver keeps for it.
    pub fn new(name: impl Into<Name>, rules: R, data: D) -> Self {
        Self {
            name: name.into(),
            rules,
            revision: 0,
            data,
        }
    }

    /// Sets what a reconcile compares.
    #[must_use]
    pub fn revision(self, revision: u64) -> Self {
        Self { revision, ..self }
    }
}
