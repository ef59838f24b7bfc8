//! The controller's machine: a fixed set of services that start and stop in order.

mod dependencies;
mod registration;
mod settings;
mod shutdown;
mod stop_budget;

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::format;
use alloc::vec::Vec;
use core::time::Duration;

use dependencies::{Decision, Dependencies};
pub use registration::Dependency;
pub use settings::{ControllerSettings, StopOrder};
use shutdown::Shutdown;
use stop_budget::LaterStops;

use super::health::{CheckMachine, ReportKind};
use super::input::Input;
use super::output::Output;
use super::owner::OwnerMachine;
use super::reports::{Cause, CheckResult, Failure, Outcome, UnitStop};
use super::unit::{Notification, Unit};
use super::unit_set::{Restart, Units};
use crate::values::{
    BoxError, Error, Instant, Name, State, StopReason, UnitId, WaitReason, run_batch,
};

/// All that a controller decides. See the [module](super) for how to drive it.
///
/// ```
/// use controls_core::machines::{ControllerMachine, Output, OwnerMachine};
/// use controls_core::policy::{Role, Rules};
/// use controls_core::{ControllerSettings, Instant};
///
/// let now = Instant::ORIGIN;
/// let mut machine = ControllerMachine::new(7, ControllerSettings::default());
/// let api = machine.register("api".into(), &Rules::new(Role::Service), &[], (), now)?;
/// machine.start(now)?;
///
/// machine.handle_timeout(now);
/// let mut outputs = std::iter::from_fn(|| machine.poll_output());
/// assert!(outputs.any(|output| matches!(output, Output::Spawn(id, _) if id == api)));
/// # Ok::<(), controls_core::BoxError>(())
/// ```
#[derive(Debug)]
pub struct ControllerMachine<D> {
    units: Units<D>,
    settings: ControllerSettings,
    state: State,
    /// In registration order. No service is ever removed, so a slot is also an index here.
    services: Vec<UnitId>,
    dependencies: Dependencies,
    /// For each service, how many services of each kind must stop after it, one after the other.
    later_stops: Vec<LaterStops>,
    /// The largest of those counts.
    most_later_stops: LaterStops,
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
    shutdown: Option<Box<Shutdown>>,
    outcome: Option<Outcome>,
}

impl<D: Default> ControllerMachine<D> {
    /// A controller in the state `New`. `seed` drives the jitter.
    pub fn new(seed: u64, settings: ControllerSettings) -> Self {
        let mut units = Units::new(seed, settings.shutdown_timeout);
        units.enable_dependencies();
        Self {
            units,
            settings,
            state: State::New,
            services: Vec::new(),
            dependencies: Dependencies::default(),
            later_stops: Vec::new(),
            most_later_stops: LaterStops::default(),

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

    /// Ends the run under way of the check at `index`. `None`, or a result that comes late, is a time-out.
    pub fn finish_check(&mut self, index: usize, result: Option<CheckResult>, now: Instant) {
        let Some(check) = self.checks.get_mut(index) else {
            return;
        };
        let was_degraded = check.is_degraded();
        check.finish(result, now);
        if check.is_degraded() != was_degraded {
            self.units.push_output(Output::StateChanged);
        }
    }

    /// Lets [`handle_timeout`](OwnerMachine::handle_timeout) spawn each service as soon as those that it needs are ready.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] once the controller has been stopped.
    pub fn start(&mut self, now: Instant) -> Result<(), Error> {
        match self.state {
            State::New => {
                (self.state, self.start_deadline) =
                    (State::Running, now + self.settings.start_timeout);
                self.units.push_output(Output::StateChanged);
            }
            State::Running => {}
            State::Stopping | State::Stopped => return Err(Error::Stopped),
        }
        Ok(())
    }

    /// From now on, begins the shutdown when a service has ended permanently before all were ready, or
    /// when every service but the cleanups has ended.
    pub fn stop_when_pointless(&mut self, now: Instant) {
        self.stop_when_pointless = true;
        self.handle_notifications(now);
    }

    /// Stops a service's run and starts another, or ends its backoff. No restart is spent, and its
    /// bound dependants stop first.
    ///
    /// # Errors
    ///
    /// There is no such service, it cannot run again, or the controller has been stopped.
    pub fn restart(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        self.ensure_open()?;
        match self.units.prepare_restart(name, now)? {
            Restart::Stop(id) => self.dependencies.request_restart(id.slot as usize),
            Restart::Revived(id) => self.dependencies.revive(id.slot as usize),
            Restart::Nothing => {}
        }
        self.advance(now);
        Ok(())
    }

    /// Stops a service's run, after its bound dependants and then within `budget`, and begins no
    /// other until [`resume`](Self::resume). Returns the service.
    ///
    /// # Errors
    ///
    /// As for [`restart`](Self::restart).
    pub fn pause(&mut self, name: &str, budget: Duration, now: Instant) -> Result<UnitId, Error> {
        self.ensure_open()?;
        let (id, is_running) = self.units.prepare_pause(name, budget, now)?;
        if is_running {
            self.dependencies.request_restart(id.slot as usize);
        }
        self.advance(now);
        Ok(id)
    }

    /// Lets a paused service run.
    ///
    /// # Errors
    ///
    /// As for [`restart`](Self::restart).
    pub fn resume(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        self.ensure_open()?;
        self.units.resume(name, now)?;
        self.advance(now);
        Ok(())
    }

    /// Asks a periodic or scheduled service for a job outside its turns.
    ///
    /// # Errors
    ///
    /// It has no jobs, or as for [`restart`](Self::restart).
    pub fn run_now(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        self.ensure_open()?;
        self.units.run_now(name, now)?;
        self.advance(now);
        Ok(())
    }

    fn ensure_open(&self) -> Result<(), Error> {
        (self.state < State::Stopping)
            .then_some(())
            .ok_or(Error::Stopped)
    }

    /// `Ok` once every service has been ready at one time, or the reason why that will not happen.
    pub fn startup(&self) -> Option<&Result<(), Error>> {
        self.startup.as_ref()
    }

    /// Notes that a whole report on [`Startup`](ReportKind::Startup) has been healthy.
    pub fn pass_startup(&mut self) {
        self.has_passed_startup = true;
    }

    /// Whether every report on the startup passes from now on. Unless a check counts for it, that is as
    /// soon as all services have been ready.
    pub fn has_passed_startup(&self) -> bool {
        let counts = |check: &CheckMachine| ReportKind::Startup.includes(check.settings().kind);
        self.has_passed_startup || self.was_ever_ready() && !self.checks.iter().any(counts)
    }

    /// Whether a service is in trouble or has trouble beneath it, or a periodic check is degraded.
    pub fn has_trouble(&self) -> bool {
        self.units.has_trouble() || self.checks.iter().any(CheckMachine::is_degraded)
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
        self.units
            .get(self.services[service])
            .map(|unit| unit.name.clone())
            .unwrap_or_default()
    }

    /// Acts on what the services have done, for one batch of them.
    fn advance(&mut self, now: Instant) {
        self.handle_notifications(now);
        run_batch(|| {
            let has_stepped = self.follow_dependencies(now) || self.advance_shutdown(now);
            self.handle_notifications(now);
            has_stepped
        });
        self.finish_shutdown_if_done();
    }

    fn handle_notifications(&mut self, now: Instant) {
        while let Some(notification) = self.units.pop_notification() {
            match notification {
                Notification::Changed(id) => self.service_changed(id, now),
                Notification::Failed(failure) => self.service_failed(*failure, now),
                Notification::Done(stop) => self.service_done(stop),
                Notification::WantsPermit(_)
                | Notification::ExitedLate(_)
                | Notification::OverLimit(_) => {}
            }
        }
        if self.state == State::Running {
            self.watch_startup(now);
        }
    }

    fn service_changed(&mut self, id: UnitId, now: Instant) {
        if let Some(activity) = self.units.get(id).map(Unit::activity) {
            self.dependencies.observe(id.slot as usize, activity);
            if activity.finished {
                if self.stops_when_done(id) && self.state == State::Running {
                    self.begin_shutdown(Cause::Finished(self.name(id.slot as usize)), now);
                }
                self.service_ended(id);
            }
        }
    }

    fn stops_when_done(&self, id: UnitId) -> bool {
        self.units
            .get(id)
            .is_some_and(|unit| unit.rules.stops_when_done)
    }

    fn service_failed(&mut self, failure: Failure, now: Instant) {
        self.service_ended(failure.id);
        let is_fatal = failure.panicked
            && self
                .units
                .get(failure.id)
                .is_some_and(|unit| unit.rules.panic_is_fatal());
        if is_fatal || self.settings.stop_on_failure || self.stops_when_done(failure.id) {
            let cause = if is_fatal {
                Cause::Panic
            } else {
                Cause::Failure
            };
            self.begin_shutdown(cause(failure.name.clone()), now);
        }
        self.panicked |= is_fatal;
        self.failures.push(failure);
    }

    fn service_ended(&mut self, id: UnitId) {
        self.dependencies.end(id.slot as usize);
        if self.startup.is_none() {
            self.startup = Some(Err(Error::StartFailed {
                name: self.name(id.slot as usize),
            }));
            self.units.push_output(Output::StateChanged);
        }
    }

    fn was_ever_ready(&self) -> bool {
        self.startup == Some(Ok(()))
    }

    fn watch_startup(&mut self, now: Instant) {
        if self.startup.is_none() && self.dependencies.all_ready() {
            (self.startup, self.start_deadline) = (Some(Ok(())), Instant::NEVER);
            self.units.push_output(Output::StateChanged);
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
                self.begin_shutdown(cause(name.clone()), now)
            }
            _ if self.dependencies.all_ended() => self.begin_shutdown(Cause::AllEnded, now),
            _ => {}
        }
    }

    /// Starts, restarts or fails one more service, if its dependencies call for that. False if there
    /// is none to look at.
    fn follow_dependencies(&mut self, now: Instant) -> bool {
        if self.state != State::Running {
            return false;
        }
        let Some((service, decision)) = self.dependencies.next() else {
            return false;
        };
        let id = self.services[service];
        match decision {
            Some(Decision::FollowOutage) => self.units.follow_outage(id, now),
            Some(Decision::Start) => self.units.start(id, now),
            Some(Decision::Restart(reason)) => self.units.force_restart(id, reason, now),
            Some(Decision::FailFor(ended_need)) => {
                let error = format!(
                    "it needs {:?}, which has ended for good",
                    self.name(ended_need)
                );
                self.units.force_failure(
                    id,
                    BoxError::from(error).into(),
                    StopReason::Dependency,
                    now,
                );
            }
            None => {}
        }
        if let Some(wait) = self.dependencies.new_inherited_wait(service) {
            let wait = wait.map(|(reason, need)| (reason, self.name(need)));
            self.units.inherit_wait(id, wait, now);
        }
        true
    }

    fn begin_shutdown(&mut self, cause: Cause, now: Instant) {
        self.stop(cause, StopReason::Shutdown, Instant::NEVER, now);
    }
}

impl<D: Default> OwnerMachine<D> for ControllerMachine<D> {
    fn state(&self) -> State {
        self.state
    }

    fn units(&self) -> &Units<D> {
        &self.units
    }

    fn units_mut(&mut self) -> &mut Units<D> {
        &mut self.units
    }

    fn handle_input(&mut self, id: UnitId, input: Input, now: Instant) {
        self.units.handle_input(id, input, now);
        self.advance(now);
    }

    fn next_deadline(&self) -> Instant {
        let own = match &self.shutdown {
            Some(shutdown) => shutdown.next_deadline(),
            None if self.state == State::Running && self.dependencies.has_work() => Instant::ORIGIN,
            None => self.start_deadline,
        };
        own.min(self.units.next_deadline())
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.handle_notifications(now);
        if self.state == State::Running && self.start_deadline <= now {
            let late = self.units.health().into_iter().filter(|service| {
                !service.ready && service.waits_for != Some(WaitReason::Condition)
            });
            self.begin_shutdown(
                Cause::StartTimeout(late.map(|service| service.name).collect()),
                now,
            );
        }
        self.handle_shutdown_timeout(now);
        self.units.handle_timeout(now);
        self.advance(now);
    }
}
