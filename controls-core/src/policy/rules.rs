use std::time::Duration;

use super::RestartPolicy;
use crate::values::{Error, Name};

/// Whether a unit is required or may come and go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It runs until it is cancelled.
    Service,
    /// It may finish.
    Child,
}

/// The settings of one unit that are plain values. Units with equal rules share one copy.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rules {
    /// Service or child.
    pub role: Role,
    /// With `None`, the unit is never restarted.
    pub restart: Option<RestartPolicy>,
    /// The longest that its stop may take.
    pub stop_timeout: Option<Duration>,
    /// Its work can be started only once.
    pub once: bool,
    /// A run is not ready until it says so, and only the time since then counts as a good run.
    pub reports_ready: bool,
    /// A service's panic is a failure, and not the process's panic.
    pub recover_panics: bool,
    /// A child's record is removed when it ends.
    pub detach_when_done: bool,
}

impl Rules {
    /// The defaults for `role`.
    #[inline]
    pub fn new(role: Role) -> Self {
        Self {
            role,
            restart: None,
            stop_timeout: None,
            once: false,
            reports_ready: false,
            recover_panics: false,
            detach_when_done: false,
        }
    }

    /// Whether a panic of this unit's run must end the process.
    pub fn panic_is_fatal(&self) -> bool {
        self.role == Role::Service && !self.recover_panics
    }

    /// Checks a unit's name and rules.
    ///
    /// # Errors
    ///
    /// The first rule that is broken.
    #[inline]
    pub fn validate(&self, name: &Name) -> Result<(), Error> {
        name.validate()?;
        match &self.restart {
            None => Ok(()),
            Some(_) if self.once => Err(Error::RestartOnOnce { name: name.clone() }),
            Some(policy) => policy.validate().map_err(|rule| Error::InvalidPolicy {
                name: name.clone(),
                rule,
            }),
        }
    }
}
