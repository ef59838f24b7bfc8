//! The supervisor's machine: children that come and go, and stop all at once.

mod marks;
mod membership;
mod reconcile;
mod spec;
mod start_queue;
mod wanted;

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

use marks::Marks;
use membership::Replacement;
use reconcile::Reconciles;
pub use spec::{ChildSpec, SupervisorSettings, Target};
use start_queue::StartQueue;
pub use wanted::WantedSet;

use super::input::Input;
use super::output::Output;
use super::owner::OwnerMachine;
use super::reports::{ChildStatus, Failure, StopReport, UnitStop};
use super::unit::{Notification, Phase};
use super::unit_set::{Restart, Units};
use crate::policy::Budget;
use crate::values::{Error, Instant, State, StopKind, StopReason, UnitId, run_batch};

/// All that a supervisor decides. See the [module](super) for how to drive it.
///
/// ```
/// use controls_core::machines::{ChildSpec, Output, OwnerMachine, SupervisorMachine};
/// use controls_core::policy::{Role, Rules};
/// use controls_core::{Instant, SupervisorSettings};
///
/// let now = Instant::ORIGIN;
/// let mut machine = SupervisorMachine::new(7, &SupervisorSettings::default());
/// let worker = machine.attach(ChildSpec::new("worker", &Rules::new(Role::Child), ()), now)?;
/// machine.start()?;
/// machine.handle_timeout(now);
///
/// let mut outputs = std::iter::from_fn(|| machine.poll_output());
/// assert!(outputs.any(|output| matches!(output, Output::Spawn(id, _) if id == worker)));
/// # Ok::<(), controls_core::BoxError>(())
/// ```
#[derive(Debug)]
pub struct SupervisorMachine<D> {
    units: Units<D>,
    state: State,
    start_queue: StartQueue,
    /// The replacements that wait, each under the child that is in its way.
    replacements: BTreeMap<UnitId, Replacement<D>>,
    reconciles: Reconciles<D>,
    marks: Marks,
    /// While running, the children that are abandoned. While stopping, every unclean stop too.
    unclean: BTreeMap<UnitId, UnitStop>,
    /// The first of those, while the report is being compiled.
    report_entries: Vec<UnitStop>,
    /// How many children had not ended when the stop began.
    live_at_stop: usize,
    report: Option<StopReport>,
    settings: SupervisorSettings,
    /// The failure that passed the restart limit.
    over_limit: Option<Arc<Failure>>,
}

impl<D: Default> SupervisorMachine<D> {
    /// A supervisor in the state `New`. `seed` drives the jitter.
    pub fn new(seed: u64, settings: &SupervisorSettings) -> Self {
        let mut units = Units::new(seed, settings.shutdown_timeout);
        if let Some((starts, period)) = settings.start_limit {
            units.limit_starts(starts, period);
        }
        if let Some((restarts, window)) = settings.restart_limit {
            units.limit_restarts(restarts, window);
        }
        if settings.max_running.is_some() {
            units.require_permits();
        }
        Self {
            units,
            state: State::New,
            start_queue: StartQueue::default(),
            replacements: BTreeMap::new(),
            reconciles: Reconciles::default(),
            marks: Marks::default(),
            unclean: BTreeMap::new(),
            report_entries: Vec::new(),
            live_at_stop: 0,
            report: None,
            settings: settings.clone(),
            over_limit: None,
        }
    }

    /// Lets [`handle_timeout`](OwnerMachine::handle_timeout) spawn the children, in attach order.
    ///
    /// # Errors
    ///
    /// [`Error::Stopped`] once the supervisor has been stopped, and [`Error::InvalidSetting`] for a
    /// limit that makes no sense.
    pub fn start(&mut self) -> Result<(), Error> {
        self.ensure_open()?;
        self.settings.validate()?;
        self.set_state(State::Running);
        Ok(())
    }

    fn ensure_open(&self) -> Result<(), Error> {
        (self.state < State::Stopping)
            .then_some(())
            .ok_or(Error::Stopped)
    }

    /// The id of a child, as if a reconcile that is under way had been applied.
    ///
    /// # Errors
    ///
    /// There is no such child.
    pub fn resolve(&mut self, target: &Target, now: Instant) -> Result<UnitId, Error> {
        match target {
            Target::Name(name) => self.catch_up(name, now),
            &Target::Id(id) => {
                self.catch_up_with(id, now);
                self.handle_notifications(now);
            }
        }
        match target {
            Target::Name(name) => self.units.id_of(name),
            &Target::Id(id) => self
                .units
                .get(id)
                .map(|_| id)
                .ok_or(Error::UnknownId { id }),
        }
    }

    /// The status of the child with this name. Unlike [`Units::status`], it answers as if a reconcile
    /// that is under way had been applied, and so it may produce outputs.
    pub fn child(&mut self, name: &str, now: Instant) -> Option<ChildStatus> {
        self.catch_up(name, now);
        self.units.status(name)
    }

    /// Stops a child's run and starts another, or ends its backoff. No restart is spent.
    ///
    /// # Errors
    ///
    /// There is no such child, it cannot run again, or the supervisor has been stopped.
    pub fn restart(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        self.ensure_open()?;
        self.catch_up(name, now);
        if let Restart::Stop(id) = self.units.prepare_restart(name, now)? {
            self.units.force_restart(id, StopReason::Restart, now);
        }
        self.handle_notifications(now);
        Ok(())
    }

    /// Stops a child's run within `budget`, and begins no other until [`resume`](Self::resume).
    /// Returns the child.
    ///
    /// # Errors
    ///
    /// As for [`restart`](Self::restart).
    pub fn pause(&mut self, name: &str, budget: Duration, now: Instant) -> Result<UnitId, Error> {
        self.ensure_open()?;
        self.catch_up(name, now);
        let (id, is_running) = self.units.prepare_pause(name, budget, now)?;
        if is_running {
            self.units.force_restart(id, StopReason::Pause, now);
        }
        Ok(id)
    }

    /// Lets a paused child run.
    ///
    /// # Errors
    ///
    /// As for [`restart`](Self::restart).
    pub fn resume(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        self.ensure_open()?;
        self.catch_up(name, now);
        self.units.resume(name, now)
    }

    /// Asks a periodic or scheduled child for a job outside its turns.
    ///
    /// # Errors
    ///
    /// It has no jobs, or as for [`restart`](Self::restart).
    pub fn run_now(&mut self, name: &str, now: Instant) -> Result<(), Error> {
        self.ensure_open()?;
        self.catch_up(name, now);
        self.units.run_now(name, now)
    }

    /// Ends a child's backoff, and says whether it was in one.
    ///
    /// # Errors
    ///
    /// There is no such child, or the supervisor has been stopped.
    pub fn retry(&mut self, target: &Target, now: Instant) -> Result<bool, Error> {
        self.ensure_open()?;
        let id = self.resolve(target, now)?;
        Ok(self.units.retry(id, now))
    }

    /// Lets [`handle_timeout`](OwnerMachine::handle_timeout) end every backoff that has begun by `now`.
    pub fn retry_all(&mut self, now: Instant) {
        self.units.retry_all(now);
    }

    /// Stops every child. A later call can only bring the deadline forward.
    pub fn stop(&mut self, reason: StopReason, budget: Budget, now: Instant) {
        if self.state < State::Stopping {
            self.set_state(if self.state == State::New {
                State::Stopped
            } else {
                State::Stopping
            });
            self.live_at_stop = self.units.live() + self.unclean.len();
            self.start_queue = StartQueue::default();
            self.cancel_reconcile();
            self.units.begin_draining();
        }
        self.units.stop_all(reason, budget, now);
        self.handle_notifications(now);
    }

    /// How the stop went, once every child has ended or been abandoned.
    pub fn report(&self) -> Option<&StopReport> {
        self.report.as_ref()
    }

    fn set_state(&mut self, state: State) {
        self.state = state;
        self.units.push_output(Output::StateChanged);
    }

    fn handle_notifications(&mut self, now: Instant) {
        while let Some(notification) = self.units.pop_notification() {
            match notification {
                Notification::WantsPermit(id) => self.start_or_enqueue(id, now),
                Notification::Done(stop) => {
                    self.remove_if_marked(stop.id, now);
                    self.on_child_stopped(&stop);
                    let is_reported =
                        self.state >= State::Stopping || stop.kind == StopKind::Abandoned;
                    if is_reported && !stop.is_clean() {
                        self.unclean.insert(stop.id, stop);
                    }
                }
                Notification::ExitedLate(id) => {
                    self.remove_if_marked(id, now);
                    if self.state == State::Running {
                        self.unclean.remove(&id);
                    }
                }
                Notification::OverLimit(failure) if self.state == State::Running => {
                    self.over_limit = Some(failure.into());
                    self.stop(StopReason::Shutdown, self.units.default_budget(), now);
                }
                Notification::Changed(_) | Notification::Failed(_) | Notification::OverLimit(_) => {
                }
            }
        }
        if self.state >= State::Stopping
            && self.units.live() == 0
            && !self.has_work()
            && self.report.is_none()
        {
            self.compile_report();
        }
    }

    /// Whether children that have not been added yet are waiting for `handle_timeout`.
    fn has_work(&self) -> bool {
        self.reconciles.has_work() || self.state >= State::Stopping && !self.replacements.is_empty()
    }

    /// Lists one batch of the unclean stops, and ends the stop with the last.
    fn compile_report(&mut self) {
        self.report_entries.reserve_exact(self.unclean.len());
        run_batch(|| {
            self.unclean
                .pop_first()
                .map(|(_, stop)| self.report_entries.push(stop))
                .is_some()
        });
        if !self.unclean.is_empty() {
            return;
        }
        self.set_state(State::Stopped);
        self.report = Some(StopReport {
            stopped: self.live_at_stop,
            over_limit: self.over_limit.take(),
            unclean: core::mem::take(&mut self.report_entries).into(),
        });
    }

    fn remove_if_marked(&mut self, id: UnitId, now: Instant) {
        if self
            .units
            .get(id)
            .is_some_and(|unit| unit.remove_on_exit && unit.phase == Phase::Exited)
        {
            self.remove(id, now);
        }
    }
}

impl<D: Default> OwnerMachine<D> for SupervisorMachine<D> {
    fn state(&self) -> State {
        self.state
    }

    fn units(&self) -> &Units<D> {
        &self.units
    }

    fn units_mut(&mut self) -> &mut Units<D> {
        &mut self.units
    }

    #[inline(always)]
    fn handle_input(&mut self, id: UnitId, input: Input, now: Instant) {
        self.units.handle_input(id, input, now);
        self.handle_notifications(now);
    }

    fn handle_timeout(&mut self, now: Instant) {
        self.reconcile_batch(now);
        if self.state >= State::Stopping {
            self.cancel_replacements(now);
        }
        self.start_queued(now);
        self.units.handle_timeout(now);
        self.handle_notifications(now);
    }

    #[inline]
    fn next_deadline(&self) -> Instant {
        if !self.report_entries.is_empty() || self.has_work() {
            return Instant::ORIGIN;
        }
        self.units.next_deadline().min(self.next_start())
    }
}
