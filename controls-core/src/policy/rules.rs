use core::time::Duration;

use super::RestartPolicy;
use crate::values::{Error, Name};

/// Whether a unit is required or may come and go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// It runs until it is cancelled.
    Service,
    /// It may finish.
    Child,
}

/// What makes a run ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadyOn {
    /// It is under way.
    Run,
    /// It has returned `Ok` from its setup.
    Setup,
    /// It has said so.
    Notice,
}

/// The settings of one unit that are plain values. Units with equal rules share one copy.
///
/// ```
/// use controls_core::RestartPolicy;
/// use controls_core::policy::{Role, Rules};
///
/// let mut rules = Rules::new(Role::Child);
/// rules.restart = Some(RestartPolicy::on_failure());
/// assert!(rules.validate(&"worker".into()).is_ok());
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rules {
    /// Service or child.
    pub role: Role,
    /// With `None`, the unit is never restarted.
    pub restart: Option<RestartPolicy>,
    /// The longest that its stop may take.
    pub stop_timeout: Option<Duration>,
    /// The time between the jobs of a periodic unit.
    pub period: Option<Duration>,
    /// A unit with a period waits for one before the first job of a run.
    pub delays_first_job: bool,
    /// The turns of a scheduled unit. Its driver must [set the wall clock](crate::machines::Units::set_wall_clock).
    #[cfg(feature = "calendar")]
    pub schedule: Option<super::Schedule>,
    /// The longest that a run which is watched may go without a heartbeat.
    pub heartbeat_timeout: Option<Duration>,
    /// It has a probe for a health threshold to ask.
    pub has_probe: bool,
    /// `Ok` from its closure means that it has started. The run goes on until it is stopped.
    pub is_setup: bool,
    /// Its work can be started only once.
    pub once: bool,
    /// It would fail if it were run again, so it cannot be restarted by name.
    pub single_use: bool,
    /// How many stop hooks it has.
    pub stop_hooks: usize,
    /// Its first stop hook runs even if it has never run.
    pub stops_if_never_run: bool,
    /// Its stop hooks are its only work, and all of them run even if it has never run.
    pub is_cleanup: bool,
    /// It runs a controller that has cleanups, which a shutdown must leave time for.
    pub has_cleanups_beneath: bool,
    /// What makes a run ready. A good run is measured from then.
    pub ready_on: ReadyOn,
    /// A service's panic is a failure, and not the process's panic.
    pub recover_panics: bool,
    /// A child is removed when it ends.
    pub detach_when_done: bool,
    /// It keeps its closure when it ends, so that a restart by name can run it again.
    pub keeps_closure: bool,
    /// A service may finish, and its end begins the shutdown.
    pub stops_when_done: bool,
    /// The longest that one call of its closure may take: a run, a setup or a job.
    pub run_timeout: Option<Duration>,
    /// It runs only while its driver reports that a condition holds.
    pub has_condition: bool,
    /// It runs only while its driver reports that its resources are live.
    pub needs_resources: bool,
    /// How long a failure that would be terminal waits to see whether something that the unit follows
    /// goes down too, and so explains it.
    pub outage_notice: Duration,
}

impl Rules {
    /// The defaults for `role`.
    pub fn new(role: Role) -> Self {
        Self {
            role,
            restart: None,
            stop_timeout: None,
            period: None,
            delays_first_job: false,
            #[cfg(feature = "calendar")]
            schedule: None,
            heartbeat_timeout: None,
            has_probe: false,
            is_setup: false,
            once: false,
            single_use: false,
            stop_hooks: 0,
            stops_if_never_run: false,
            is_cleanup: false,
            has_cleanups_beneath: false,
            ready_on: ReadyOn::Run,
            recover_panics: false,
            detach_when_done: false,
            keeps_closure: false,
            stops_when_done: false,
            run_timeout: None,
            has_condition: false,
            needs_resources: false,
            outage_notice: Duration::ZERO,
        }
    }

    /// Whether its runs are made of jobs, on a period or on a schedule.
    #[inline]
    pub fn is_periodic(&self) -> bool {
        #[cfg(feature = "calendar")]
        if self.schedule.is_some() {
            return true;
        }
        self.period.is_some()
    }

    /// Whether a panic of this unit's run must end the process.
    pub fn panic_is_fatal(&self) -> bool {
        self.role == Role::Service && !self.recover_panics
    }

    /// Whether the library must never stop it in order to run it again.
    pub fn runs_only_once(&self) -> bool {
        self.once || self.single_use
    }

    /// How many failed probes in a row stop the unit, and the time between probes.
    pub fn health_threshold(&self) -> Option<(u32, Duration)> {
        self.restart.as_ref()?.health_threshold
    }

    /// Checks a unit's name and rules.
    ///
    /// # Errors
    ///
    /// The first rule that is broken.
    pub fn validate(&self, name: &Name) -> Result<(), Error> {
        name.validate()?;
        let invalid = |rule| Error::InvalidPolicy {
            name: name.clone(),
            rule,
        };
        if self.period == Some(Duration::ZERO) {
            return Err(invalid("the period of `every` must be more than zero"));
        }
        if self.delays_first_job && self.period.is_none() {
            return Err(invalid(
                "delay_first_job needs a unit that was made with `every`",
            ));
        }
        #[cfg(feature = "calendar")]
        if self.schedule.is_some() && self.period.is_some() {
            return Err(invalid("a unit cannot have both a period and a schedule"));
        }
        if self.stop_hooks > usize::from(u16::MAX) {
            return Err(invalid("a unit can have at most 65,535 stop hooks"));
        }
        if self.run_timeout == Some(Duration::ZERO) {
            return Err(invalid("run_timeout must be more than zero"));
        }
        if self.keeps_closure && self.detach_when_done {
            return Err(invalid(
                "a child cannot both keep its closure and be detached when it is done",
            ));
        }
        if self.stops_when_done && (self.is_setup || self.is_periodic()) {
            return Err(invalid(
                "stop_when_done needs a service that can finish, and not a setup or a periodic one",
            ));
        }
        if self.runs_only_once()
            && (self.keeps_closure || self.has_condition || self.needs_resources)
        {
            return Err(Error::RestartOnOnce { name: name.clone() });
        }
        let Some(policy) = &self.restart else {
            return Ok(());
        };
        if self.once {
            return Err(Error::RestartOnOnce { name: name.clone() });
        }
        policy.validate().map_err(|broken| invalid(broken.rule))?;
        if policy.health_threshold.is_some() && !self.has_probe && self.heartbeat_timeout.is_none()
        {
            return Err(invalid(
                "health_threshold has nothing to watch: give the unit a probe or a heartbeat_timeout",
            ));
        }
        Ok(())
    }
}
