//! The supervisor's machine: children that come and go, and stop all at once.

mod inputs;
mod launching;
mod membership;
mod reconciling;
mod wanted;

use std::collections::BTreeMap;

pub use inputs::{Candidate, SupervisorSettings, Target};
use launching::Line;
use membership::Successor;
pub use reconciling::Pass;
use reconciling::Passes;
pub use wanted::WantedSet;

use super::Owner;
use super::effect::{Effect, Leftover, Notice};
use super::reports::{StopReport, UnitStop};
use super::roster::{BATCH, Roster};
use super::unit::Phase;
use crate::policy::{Budget, StartWindow};
use crate::values::{Error, Instant, State, StopKind, StopReason, UnitId};

/// All that a supervisor decides. See the [module](super) for how to drive it.
///
/// ```
/// use controls_core::machines::{Candidate, Effect, Owner, SupervisorMachine};
/// use controls_core::policy::{Role, Rules};
/// use controls_core::{Instant, SupervisorSettings};
///
/// let now = Instant::ORIGIN;
/// let mut machine = SupervisorMachine::new(7, &SupervisorSettings::default());
/// let worker = machine.attach(Candidate::new("worker", &Rules::new(Role::Child), ()), now)?;
/// machine.start()?;
/// machine.tick(now);
///
/// let mut effects = std::iter::from_fn(|| machine.poll_effect(now));
/// assert!(effects.any(|effect| matches!(effect, Effect::Launch { id, .. } if id == worker)));
/// # Ok::<(), controls_core::BoxError>(())
/// ```
#[derive(Debug)]
pub struct SupervisorMachine<P> {
    roster: Roster<P>,
    state: State,
    line: Line,
    /// The replacements that wait, each under the child that is in its way.
    successors: BTreeMap<UnitId, Successor<P>>,
    passes: Passes<P>,
    /// While running, the children that are abandoned. While stopping, every unclean stop too.
    unclean: BTreeMap<UnitId, UnitStop>,
    /// The first of those, while the report is being compiled.
    listed: Vec<UnitStop>,
    stopping: usize,
    report: Option<StopReport>,
}

impl<P: Default> SupervisorMachine<P> {
    /// A supervisor in the state `New`. `seed` drives the jitter.
    pub fn new(seed: u64, settings: &SupervisorSettings) -> Self {
        let mut roster = Roster::new(seed, settings.shutdown_timeout);
        if let Some((starts, period)) = settings.start_limit {
            roster.limit_starts(starts, period);
        }
        Self {
            roster,
            state: State::New,
            line: Line::default(),
            successors: BTreeMap::new(),
            passes: Passes::default(),
            unclean: BTreeMap::new(),
            listed: Vec::new(),
            stopping: 0,
            report: None,
        }
    }

    /// Lets [`tick`](Owner::tick) launch the children, in attach order.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] once the supervisor has been stopped, and [`Error::InvalidSetting`] for a
    /// limit of no starts.
    pub fn start(&mut self) -> Result<(), Error> {
        self.ensure_open()?;
        self.roster
            .start_window()
            .map_or(Ok(()), StartWindow::validate)?;
        self.state = State::Running;
        Ok(())
    }

    #[inline]
    fn ensure_open(&self) -> Result<(), Error> {
        (self.state < State::Stopping)
            .then_some(())
            .ok_or(Error::Stopped)
    }

    fn resolve(&mut self, target: &Target, now: Instant) -> Result<UnitId, Error> {
        match target {
            Target::Name(name) => self.catch_up(name, now),
            &Target::Id(id) => self.catch_up_with(id, now),
        }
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
        self.ensure_open()?;
        self.catch_up(name, now);
        if let Some(id) = self.roster.prepare_restart(name, now)? {
            self.roster.interrupt(id, StopReason::Restart, now);
        }
        Ok(())
    }

    /// Ends a child's backoff, and says whether it was in one.
    ///
    /// # Errors
    ///
    /// There is no such child, or the supervisor has been stopped.
    pub fn retry(&mut self, target: &Target, now: Instant) -> Result<bool, Error> {
        self.ensure_open()?;
        let id = self.resolve(target, now)?;
        Ok(self.roster.end_backoff(id, now))
    }

    /// Lets [`tick`](Owner::tick) end every backoff that has begun by `now`.
    pub fn retry_all(&mut self, now: Instant) {
        self.roster.end_backoffs(now);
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
            self.line = Line::default();
            self.give_up_pass();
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
                Notice::WantsStart(id) => self.start_in_turn(id, now),
                Notice::Failed { failure, .. } => self.roster.push_effect(Effect::Failed(failure)),
                Notice::Settled(stop) => {
                    self.remove_if_leaving(stop.id, now);
                    self.count_settled(&stop);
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
        if self.state >= State::Stopping
            && self.roster.unsettled() == 0
            && !self.has_work()
            && self.report.is_none()
        {
            self.compile_report();
        }
    }

    /// Whether children that have no record yet are waiting for a `tick`.
    #[inline]
    fn has_work(&self) -> bool {
        self.passes.has_work() || self.state >= State::Stopping && !self.successors.is_empty()
    }

    /// Lists one batch of the unclean stops, and ends the stop with the last.
    fn compile_report(&mut self) {
        self.listed.reserve_exact(self.unclean.len());
        let batch = std::iter::from_fn(|| self.unclean.pop_first()).take(BATCH);
        self.listed.extend(batch.map(|(_, stop)| stop));
        if !self.unclean.is_empty() {
            return;
        }
        self.state = State::Stopped;
        self.report = Some(StopReport {
            stopped: self.stopping,
            unclean: std::mem::take(&mut self.listed).into(),
        });
    }

    #[inline]
    fn remove_if_leaving(&mut self, id: UnitId, now: Instant) {
        if self
            .roster
            .unit(id)
            .is_some_and(|unit| unit.leaving && unit.phase == Phase::Gone)
        {
            self.remove(id, now);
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
        if !self.listed.is_empty() || self.has_work() {
            return Instant::ORIGIN;
        }
        self.roster.next_deadline().min(self.next_turn())
    }

    fn tick(&mut self, now: Instant) {
        self.reconcile_batch(now);
        if self.state >= State::Stopping {
            self.call_off_successors(now);
        }
        self.serve_line(now);
        self.roster.tick(now);
    }
}
