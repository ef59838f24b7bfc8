//! The controller's machine: a fixed set of services that start and stop in order.

mod dependencies;
mod registration;
mod reserve;
mod settings;
mod shutdown;

use std::collections::BTreeSet;

use dependencies::{Command, Dependencies};
pub use registration::Dependency;
use reserve::Claims;
pub use settings::{ControllerSettings, StopOrder};
use shutdown::Shutdown;

use super::Owner;
use super::effect::{Effect, Notice};
use super::health::{CheckMachine, Question};
use super::reports::{Cause, Failure, Outcome, UnitStop};
use super::roster::{BATCH, Roster};
use crate::values::{Error, Instant, Name, State, StopReason, UnitId};

/// All that a controller decides. See the [module](super) for how to drive it.
///
/// ```
/// use controls_core::machines::{ControllerMachine, Effect, Owner};
/// use controls_core::policy::{Role, Rules};
/// use controls_core::{ControllerSettings, Instant};
///
/// let now = Instant::ORIGIN;
/// let mut machine = ControllerMachine::new(7, ControllerSettings::default());
/// let api = machine.register("api".into(), &Rules::new(Role::Service), &[], (), now)?;
/// machine.start(now)?;
///
/// let mut effects = std::iter::from_fn(|| machine.poll_effect(now));
/// assert!(effects.any(|effect| matches!(effect, Effect::Launch { id, .. } if id == api)));
/// # Ok::<(), controls_core::BoxError>(())
/// ```
#[derive(Debug)]
pub struct ControllerMachine<P> {
    roster: Roster<P>,
    settings: ControllerSettings,
    state: State,
    /// In registration order. No service is ever removed, so a slot is also an index here.
    services: Vec<UnitId>,
    dependencies: Dependencies,
    /// For each service, the claims of the longest chain of those that stop after it.
    claims_below: Vec<Claims>,
    /// The most that any service has there.
    most_claims: Claims,
    /// How many more services may be looked at before the rest must wait for a `tick`.
    credit: usize,
    checks: Vec<CheckMachine>,
    check_names: BTreeSet<Name>,
    start_deadline: Instant,
    /// Whether all services became ready, once that is known.
    startup: Option<Result<(), Error>>,
    has_passed_startup: bool,
    stop_when_pointless: bool,
    failures: Vec<Failure>,
    /// How each service ended, kept until its turn in the shutdown has come.
    stops: Vec<Option<UnitStop>>,
    panicked: bool,
    shutdown: Option<Shutdown>,
    outcome: Option<Outcome>,
}

impl<P: Default> ControllerMachine<P> {
    /// A controller in the state `New`. `seed` drives the jitter.
    pub fn new(seed: u64, settings: ControllerSettings) -> Self {
        let mut roster = Roster::new(seed, settings.shutdown_timeout);
        roster.gate_restarts();
        roster.watch_units();
        Self {
            roster,
            settings,
            state: State::New,
            services: Vec::new(),
            dependencies: Dependencies::default(),
            claims_below: Vec::new(),
            most_claims: Claims::default(),
            credit: BATCH,
            checks: Vec::new(),
            check_names: BTreeSet::new(),
            start_deadline: Instant::NEVER,
            startup: None,
            has_passed_startup: false,
            stop_when_pointless: false,
            failures: Vec::new(),
            stops: Vec::new(),
            panicked: false,
            shutdown: None,
            outcome: None,
        }
    }

    /// The settings that it was given.
    pub fn settings(&self) -> &ControllerSettings {
        &self.settings
    }

    /// The health checks, in registration order.
    pub fn checks(&mut self) -> &mut [CheckMachine] {
        &mut self.checks
    }

    /// Launches each service as soon as those that it needs are ready.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] once the controller has been stopped.
    pub fn start(&mut self, now: Instant) -> Result<(), Error> {
        match self.state {
            State::New => {
                (self.state, self.start_deadline) =
                    (State::Running, now + self.settings.start_timeout)
            }
            State::Running => {}
            State::Stopping | State::Stopped => return Err(Error::Stopped),
        }
        Ok(())
    }

    /// From now on, begins the shutdown when a service has ended for good before all were ready, or
    /// when every service but the cleanups has ended.
    pub fn stop_when_pointless(&mut self) {
        self.stop_when_pointless = true;
    }

    /// Stops a service's run and starts another, or ends its backoff. No restart is spent, and its
    /// bound dependants stop first.
    ///
    /// # Errors
    ///
    /// There is no such service, it cannot run again, or the controller has been stopped.
    pub fn restart(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        if self.state >= State::Stopping {
            return Err(Error::Stopped);
        }
        if let Some(id) = self.roster.prepare_restart(name, now)? {
            self.dependencies.request_restart(id.slot as usize);
        }
        Ok(())
    }

    /// `Ok` once every service has been ready at one time, or the reason why that will not happen.
    #[inline]
    pub fn startup(&self) -> Option<&Result<(), Error>> {
        self.startup.as_ref()
    }

    /// Notes that a whole report on [`Startup`](Question::Startup) has been healthy.
    pub fn pass_startup(&mut self) {
        self.has_passed_startup = true;
    }

    /// Whether every report on the startup passes from now on. Unless a check has a say, that is as
    /// soon as all services have been ready.
    pub fn has_passed_startup(&self) -> bool {
        let has_a_say = |check: &CheckMachine| Question::Startup.includes(check.settings().kind);
        self.has_passed_startup || self.was_ever_ready() && !self.checks.iter().any(has_a_say)
    }

    /// Whether a service is in trouble or has trouble beneath it, or a periodic check is degraded.
    pub fn has_trouble(&self) -> bool {
        self.roster.troubled() + self.roster.troubled_beneath() > 0
            || self.checks.iter().any(CheckMachine::is_degraded)
    }

    /// Whether a service's panic has become the process's.
    pub fn has_panicked(&self) -> bool {
        self.panicked
    }

    /// How the controller's life went, once every service has ended or been abandoned.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    fn name(&self, service: usize) -> Name {
        self.roster
            .unit(self.services[service])
            .map(|unit| unit.name.clone())
            .unwrap_or_default()
    }

    fn react(&mut self, now: Instant) {
        loop {
            while let Some(notice) = self.roster.pop_notice() {
                self.take_notice(notice, now);
            }
            if self.state == State::Running {
                self.watch_startup(now);
            }
            if !self.command_next(now) {
                return;
            }
        }
    }

    fn take_notice(&mut self, notice: Notice, now: Instant) {
        match notice {
            Notice::Changed(id) => {
                let Some(standing) = self.roster.unit(id).map(super::unit::Unit::standing) else {
                    return;
                };
                self.dependencies.observe(id.slot as usize, standing);
                if standing.finished {
                    self.service_ended(id);
                }
            }
            Notice::Failed { failure, fatal } => {
                self.service_ended(failure.id);
                if fatal || self.settings.stop_on_failure {
                    let cause = if fatal { Cause::Panic } else { Cause::Failure };
                    self.trigger(cause(failure.name.clone()), now);
                }
                self.panicked |= fatal;
                self.failures.push(Failure::clone(&failure));
                self.roster.push_effect(Effect::Failed(failure));
            }
            Notice::Settled(stop) => {
                self.panicked |= stop.fatal;
                let service = stop.id.slot as usize;
                self.stops[service] = Some(stop);
                self.service_settled(service, now);
            }
            Notice::WantsStart(_) | Notice::Returned(_) => {}
        }
    }

    fn service_ended(&mut self, id: UnitId) {
        self.dependencies.end(id.slot as usize);
        if self.startup.is_none() {
            self.startup = Some(Err(Error::StartFailed {
                name: self.name(id.slot as usize),
            }));
        }
    }

    fn was_ever_ready(&self) -> bool {
        self.startup == Some(Ok(()))
    }

    fn watch_startup(&mut self, now: Instant) {
        if self.startup.is_none() && self.dependencies.all_ready() {
            (self.startup, self.start_deadline) = (Some(Ok(())), Instant::NEVER);
        }
        match &self.startup {
            _ if !self.stop_when_pointless => {}
            Some(Err(Error::StartFailed { name })) => {
                let has_failed = self.failures.iter().any(|failure| failure.name == *name);
                let cause = if has_failed {
                    Cause::Failure
                } else {
                    Cause::Ended
                };
                self.trigger(cause(name.clone()), now)
            }
            _ if self.dependencies.all_ended() => self.trigger(Cause::AllEnded, now),
            _ => {}
        }
    }

    /// Looks at one more service. False if there is none, or it must wait for the next `tick`.
    fn command_next(&mut self, now: Instant) -> bool {
        if self.state != State::Running || (self.credit == 0 && self.dependencies.has_work()) {
            return false;
        }
        let Some((service, command)) = self.dependencies.next() else {
            self.credit = BATCH;
            return false;
        };
        self.credit -= 1;
        let id = self.services[service];
        match command {
            Some(Command::Start) => self.roster.start(id, now),
            Some(Command::Interrupt(reason)) => self.roster.interrupt(id, reason, now),
            Some(Command::FailFor(lost)) => {
                let error = format!("it needs {:?}, which has ended for good", self.name(lost));
                self.roster
                    .condemn(id, error.into(), StopReason::Dependency, now);
            }
            None => {}
        }
        true
    }

    fn trigger(&mut self, cause: Cause, now: Instant) {
        self.stop(cause, StopReason::Shutdown, Instant::NEVER, now);
    }
}

impl<P: Default> Owner<P> for ControllerMachine<P> {
    fn state(&self) -> State {
        self.state
    }

    fn roster(&self) -> &Roster<P> {
        &self.roster
    }

    fn roster_mut(&mut self) -> &mut Roster<P> {
        &mut self.roster
    }

    fn poll_effect(&mut self, now: Instant) -> Option<Effect<P>> {
        self.roster.pop_effect().or_else(|| {
            self.react(now);
            self.roster.pop_effect()
        })
    }

    fn next_deadline(&self) -> Instant {
        let own = match &self.shutdown {
            Some(shutdown) => shutdown.next_deadline(),
            None if self.state == State::Running && self.dependencies.has_work() => Instant::ORIGIN,
            None => self.start_deadline,
        };
        own.min(self.roster.next_deadline())
    }

    fn tick(&mut self, now: Instant) {
        self.credit = BATCH;
        self.react(now);
        if self.state == State::Running && self.start_deadline <= now {
            let late = self
                .roster
                .health()
                .into_iter()
                .filter(|service| !service.ready);
            self.trigger(
                Cause::StartTimeout(late.map(|service| service.name).collect()),
                now,
            );
        }
        self.tick_shutdown(now);
        self.roster.tick(now);
    }
}
