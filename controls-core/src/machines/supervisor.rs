//! The supervisor's machine: children that come and go, and stop all at once.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Owner;
use super::effect::{Effect, Leftover, Notice};
use super::reports::{Failure, StopReport, UnitStop};
use super::roster::{BATCH, Refused, Roster};
use super::unit::Phase;
use crate::policy::{Budget, DEFAULT_SHUTDOWN_TIMEOUT, Rules};
use crate::values::{Error, Instant, Name, State, StopKind, StopReason, UnitId};

/// A child, by name or by id. A [`Failure`] gives its id, so it never means a namesake.
#[derive(Clone, Debug, PartialEq, Eq)]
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
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SupervisorSettings {
    /// The time for a stop that has no caller, of a child with no `stop_timeout`.
    pub shutdown_timeout: Duration,
}

impl Default for SupervisorSettings {
    fn default() -> Self {
        Self {
            shutdown_timeout: DEFAULT_SHUTDOWN_TIMEOUT,
        }
    }
}

/// All that a supervisor decides. See the [module](super) for how to drive it.
#[derive(Debug)]
pub struct SupervisorMachine<P> {
    roster: Roster<P>,
    state: State,
    /// The oldest child that has not been launched. All later ones wait too.
    first_pending: Option<UnitId>,
    /// While running, the children that are abandoned. While stopping, every unclean stop too.
    unclean: BTreeMap<UnitId, UnitStop>,
    stopping: usize,
    report: Option<StopReport>,
}

impl<P: Default> SupervisorMachine<P> {
    /// A supervisor in the state `New`. `seed` drives the jitter.
    pub fn new(seed: u64, settings: &SupervisorSettings) -> Self {
        Self {
            roster: Roster::new(seed, settings.shutdown_timeout),
            state: State::New,
            first_pending: None,
            unclean: BTreeMap::new(),
            stopping: 0,
            report: None,
        }
    }

    /// Adds a child, and launches it if the supervisor is running.
    ///
    /// # Errors
    ///
    /// The name or the rules are invalid, the name is in use, or the supervisor has been stopped.
    #[inline]
    pub fn attach(
        &mut self,
        name: Name,
        rules: &Rules,
        payload: P,
        now: Instant,
    ) -> Result<UnitId, Refused<P>> {
        if self.state >= State::Stopping {
            return Err(Refused {
                error: Error::Stopped,
                payload,
            });
        }
        let id = self.roster.add(name, rules, payload, now)?;
        if self.state == State::Running && self.first_pending.is_none() {
            self.roster.start(id, now);
        } else {
            self.first_pending.get_or_insert(id);
        }
        Ok(id)
    }

    /// Lets [`tick`](Owner::tick) launch the children, in attach order.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] once the supervisor has been stopped.
    pub fn start(&mut self) -> Result<(), Error> {
        if self.state >= State::Stopping {
            return Err(Error::Stopped);
        }
        self.state = State::Running;
        Ok(())
    }

    /// Stops a child by `deadline` and then removes it.
    ///
    /// # Errors
    ///
    /// There is no such child.
    pub fn detach(
        &mut self,
        target: &Target,
        deadline: Instant,
        now: Instant,
    ) -> Result<UnitId, Error> {
        let id = self.resolve(target)?;
        if self.first_pending == Some(id) {
            self.first_pending = self.roster.after(id);
        }
        if self.roster.dismiss(id, Budget::until(deadline), now) {
            self.roster.remove(id, now);
        }
        Ok(id)
    }

    fn resolve(&self, target: &Target) -> Result<UnitId, Error> {
        match target {
            Target::Name(name) => self
                .roster
                .find(name)
                .ok_or_else(|| Error::UnknownName { name: name.clone() }),
            &Target::Id(id) => self
                .roster
                .unit(id)
                .map(|_| id)
                .ok_or(Error::UnknownId { id }),
        }
    }

    /// Stops a child's run and starts another, or ends its backoff. No restart is spent.
    ///
    /// # Errors
    ///
    /// There is no such child, it cannot run again, or the supervisor has been stopped.
    pub fn restart(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        if self.state >= State::Stopping {
            return Err(Error::Stopped);
        }
        if let Some(id) = self.roster.prepare_restart(name, now)? {
            self.roster.interrupt(id, StopReason::Restart, now);
        }
        Ok(())
    }

    /// Stops every child. A later call can only bring the deadline forward.
    pub fn stop(&mut self, reason: StopReason, budget: Budget, now: Instant) {
        self.react(now);
        if self.state < State::Stopping {
            self.state = if self.state == State::New {
                State::Stopped
            } else {
                State::Stopping
            };
            self.stopping = self.roster.unsettled() + self.unclean.len();
            self.first_pending = None;
            self.roster.begin_draining();
        }
        self.roster.stop_all(reason, budget, now);
    }

    /// How the stop went, once every child has ended or been abandoned.
    #[inline]
    pub fn report(&self) -> Option<&StopReport> {
        self.report.as_ref()
    }

    #[inline]
    fn react(&mut self, now: Instant) {
        while let Some(notice) = self.roster.pop_notice() {
            match notice {
                Notice::Changed(_) => {}
                Notice::WantsStart(id) => self.roster.start(id, now),
                Notice::Failed { failure, .. } => self.roster.push_effect(Effect::Failed(failure)),
                Notice::Settled(stop) => {
                    self.remove_if_leaving(stop.id, now);
                    let keep = self.state >= State::Stopping || stop.kind == StopKind::Abandoned;
                    if keep && !stop.is_clean() {
                        self.unclean.insert(stop.id, stop);
                    } else {
                        self.discard(stop);
                    }
                }
                Notice::Returned(id) => {
                    self.remove_if_leaving(id, now);
                    if self.state == State::Running {
                        self.unclean
                            .remove(&id)
                            .into_iter()
                            .for_each(|stop| self.discard(stop));
                    }
                }
            }
        }
        if self.state >= State::Stopping && self.roster.unsettled() == 0 && self.report.is_none() {
            self.state = State::Stopped;
            let unclean = std::mem::take(&mut self.unclean).into_values().collect();
            self.report = Some(StopReport {
                stopped: self.stopping,
                unclean,
            });
        }
    }

    #[inline]
    fn remove_if_leaving(&mut self, id: UnitId, now: Instant) {
        if self
            .roster
            .unit(id)
            .is_some_and(|unit| unit.leaving && unit.phase == Phase::Gone)
        {
            self.roster.remove(id, now);
        }
    }

    #[inline]
    fn discard(&mut self, stop: UnitStop) {
        if !stop.errors.is_empty() {
            self.roster
                .push_effect(Effect::Discard(Leftover::other(stop)));
        }
    }
}

impl<P: Default> Owner<P> for SupervisorMachine<P> {
    fn state(&self) -> State {
        self.state
    }

    fn roster(&self) -> &Roster<P> {
        &self.roster
    }

    fn roster_mut(&mut self) -> &mut Roster<P> {
        &mut self.roster
    }

    #[inline]
    fn poll_effect(&mut self, now: Instant) -> Option<Effect<P>> {
        self.roster.pop_effect().or_else(|| {
            self.react(now);
            self.roster.pop_effect()
        })
    }

    #[inline]
    fn next_deadline(&self) -> Instant {
        match self.first_pending {
            Some(_) if self.state == State::Running => Instant::ORIGIN,
            _ => self.roster.next_deadline(),
        }
    }

    fn tick(&mut self, now: Instant) {
        for _ in 0..BATCH {
            let Some(id) = self.first_pending.filter(|_| self.state == State::Running) else {
                break;
            };
            self.first_pending = self.roster.after(id);
            self.roster.start(id, now);
        }
        self.roster.tick(now);
    }
}
