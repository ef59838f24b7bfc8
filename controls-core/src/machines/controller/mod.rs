//! The controller's machine: a fixed set of services that stop in order.

mod shutdown;

use std::time::Duration;

use shutdown::Shutdown;

use super::Owner;
use super::effect::{Effect, Notice};
use super::reports::{Cause, Failure, Outcome, UnitStop};
use super::roster::{BATCH, Refused, Roster};
use crate::policy::{DEFAULT_SHUTDOWN_TIMEOUT, Rules};
use crate::values::{Error, Instant, Name, State, StopReason, UnitId};

/// The settings of a controller.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ControllerSettings {
    /// The time that all services together get to stop.
    pub shutdown_timeout: Duration,
    /// Whether a service's terminal failure begins the shutdown.
    pub stop_on_failure: bool,
}

impl Default for ControllerSettings {
    fn default() -> Self {
        Self {
            shutdown_timeout: DEFAULT_SHUTDOWN_TIMEOUT,
            stop_on_failure: false,
        }
    }
}

/// All that a controller decides. See the [module](super) for how to drive it.
#[derive(Debug)]
pub struct ControllerMachine<P> {
    roster: Roster<P>,
    settings: ControllerSettings,
    state: State,
    /// In registration order. No service is ever removed, so a slot is also an index here.
    services: Vec<UnitId>,
    launched: usize,
    failures: Vec<Failure>,
    /// How each service ended, kept until its turn in the shutdown has come.
    ended: Vec<Option<UnitStop>>,
    panicked: bool,
    shutdown: Option<Shutdown>,
    outcome: Option<Outcome>,
}

impl<P: Default> ControllerMachine<P> {
    /// A controller in the state `New`. `seed` drives the jitter.
    pub fn new(seed: u64, settings: ControllerSettings) -> Self {
        let mut roster = Roster::new(seed, settings.shutdown_timeout);
        roster.gate_restarts();
        Self {
            roster,
            settings,
            state: State::New,
            services: Vec::new(),
            launched: 0,
            failures: Vec::new(),
            ended: Vec::new(),
            panicked: false,
            shutdown: None,
            outcome: None,
        }
    }

    /// Adds a service.
    ///
    /// # Errors
    ///
    /// The name or the rules are invalid, the name is in use, or the controller is not `New`.
    pub fn register(
        &mut self,
        name: Name,
        rules: &Rules,
        payload: P,
        now: Instant,
    ) -> Result<UnitId, Refused<P>> {
        let id = match self.state {
            State::New => self.roster.add(name, rules, payload, now)?,
            State::Running => {
                return Err(Refused {
                    error: Error::AlreadyStarted,
                    payload,
                });
            }
            State::Stopping | State::Stopped => {
                return Err(Refused {
                    error: Error::Stopped,
                    payload,
                });
            }
        };
        self.services.push(id);
        self.ended.push(None);
        Ok(id)
    }

    /// Lets [`tick`](Owner::tick) launch the services.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] once the controller has been stopped.
    pub fn start(&mut self) -> Result<(), Error> {
        if self.state >= State::Stopping {
            return Err(Error::Stopped);
        }
        self.state = State::Running;
        Ok(())
    }

    /// Begins the shutdown, which ends by `limit` at the latest. A later call keeps the first cause,
    /// and can only bring the end forward.
    pub fn stop(&mut self, cause: Cause, reason: StopReason, limit: Instant, now: Instant) {
        if let Some(shutdown) = &mut self.shutdown {
            return shutdown.cap(limit);
        }
        self.state = if self.state == State::New {
            State::Stopped
        } else {
            State::Stopping
        };
        self.roster.begin_draining();
        self.roster.close();
        let end = limit.min(now + self.settings.shutdown_timeout);
        self.shutdown = Some(Shutdown::new(cause, reason, end, self.services.len()));
    }

    /// How the controller's life went, once every service has ended or been abandoned.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    fn react(&mut self, now: Instant) {
        while let Some(notice) = self.roster.pop_notice() {
            match notice {
                Notice::WantsStart(id) => self.roster.start(id, now),
                Notice::Failed { failure, fatal } => self.failed(failure, fatal, now),
                Notice::Settled(stop) => {
                    self.panicked |= stop.fatal;
                    let index = stop.id.slot as usize;
                    self.ended[index] = Some(stop);
                    self.advance_shutdown(now);
                }
                Notice::Returned(_) => {}
            }
        }
    }

    fn failed(&mut self, failure: Failure, fatal: bool, now: Instant) {
        if fatal || self.settings.stop_on_failure {
            let cause = if fatal { Cause::Panic } else { Cause::Failure };
            self.stop(
                cause(failure.name.clone()),
                StopReason::Shutdown,
                Instant::NEVER,
                now,
            );
        }
        self.panicked |= fatal;
        self.failures.push(failure.clone());
        self.roster.push_effect(Effect::Failed(failure));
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
            None if self.state == State::Running && self.launched < self.services.len() => {
                Instant::ORIGIN
            }
            None => Instant::NEVER,
        };
        own.min(self.roster.next_deadline())
    }

    fn tick(&mut self, now: Instant) {
        if self.state == State::Running {
            for &id in self.services[self.launched..].iter().take(BATCH) {
                self.roster.start(id, now);
                self.launched += 1;
            }
        }
        self.tick_shutdown(now);
        self.roster.tick(now);
    }
}
