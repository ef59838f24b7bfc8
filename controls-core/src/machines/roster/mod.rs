//! The units of one owner, with the books that are kept across them.

mod aborts;
mod books;
mod index;
mod reporting;
mod retrying;
mod snapshot;
mod stopping;
mod table;

use std::collections::{BTreeSet, VecDeque};
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use aborts::AbortWatch;
use retrying::MassRetry;
pub use snapshot::{Health, Statuses};
use stopping::MassStop;
pub(super) use table::Mark;
use table::Table;

use super::effect::{Effect, Notice, Verbosity};
use super::reports::{ChildStatus, Counts, Event, EventKind};
use super::unit::{Outbox, Unit};
use crate::policy::{Rules, StartWindow};
use crate::values::{ChildState, Error, Instant, Name, RunResult, UnitId};

/// The most units that one `tick` works through, so that a driver's lock is never held for long.
///
/// The model test also runs with a tiny one, to show that no result depends on it.
pub(crate) const BATCH: usize = if cfg!(controls_tiny_batches) { 2 } else { 256 };

/// The units of a supervisor or a controller.
///
/// The owner's machine adds, starts and stops them. The driver reports here what each one did.
#[derive(Debug)]
pub struct Roster<P> {
    table: Table<P>,
    outbox: Outbox<P>,
    counts: Counts,
    troubled: BTreeSet<UnitId>,
    /// How many units have trouble beneath them.
    troubled_beneath: usize,
    /// Trouble has come or gone, or an alarm has been set, since the effects were last polled.
    has_changed: bool,
    /// When each unit that has an alarm must be looked at.
    alarms: BTreeSet<(Instant, UnitId)>,
    /// The units that have neither ended nor been abandoned.
    unsettled: usize,
    /// Stop deadlines, except for the one that a mass stop gives to all.
    deadlines: BTreeSet<(Instant, UnitId)>,
    aborts: AbortWatch,
    mass_stop: Option<MassStop>,
    mass_retry: Option<MassRetry>,
    start_window: Option<Box<StartWindow>>,
    /// For a stop with no caller, of a unit with no `stop_timeout`.
    shutdown_timeout: Duration,
    /// The last few distinct rules, for later units to share.
    recent_rules: VecDeque<Arc<Rules>>,
}

/// A unit that was not accepted.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct Refused<P> {
    /// The rule that it broke.
    pub error: Error,
    /// What the driver would have kept for it.
    pub payload: P,
}

impl<P: Default> Roster<P> {
    pub(super) fn new(seed: u64, shutdown_timeout: Duration) -> Self {
        Self {
            table: Table::new(UnitId::first_serial(seed)),
            outbox: Outbox {
                effects: VecDeque::new(),
                notices: VecDeque::new(),
                jitter: fastrand::Rng::with_seed(seed),
                verbosity: Verbosity::All,
                draining: false,
                closed: false,
                watched: false,
                gated: false,
                is_discarded: false,
            },
            counts: Counts::default(),
            troubled: BTreeSet::new(),
            troubled_beneath: 0,
            has_changed: false,
            alarms: BTreeSet::new(),
            unsettled: 0,
            deadlines: BTreeSet::new(),
            aborts: AbortWatch::default(),
            mass_stop: None,
            mass_retry: None,
            start_window: None,
            shutdown_timeout,
            recent_rules: VecDeque::new(),
        }
    }

    /// The status of the unit with this name.
    #[inline]
    pub fn status(&self, name: &str) -> Option<ChildStatus> {
        self.table.find(name).map(|(id, unit)| unit.status(id))
    }

    /// A snapshot of all units.
    pub fn health(&self) -> Health {
        Health(Arc::new(self.table.rows.clone()))
    }

    /// How many units are in each state.
    pub fn counts(&self) -> Counts {
        self.counts
    }

    /// How many units are [in trouble](ChildStatus::in_trouble).
    pub fn troubled(&self) -> usize {
        self.troubled.len()
    }

    /// How many units have [trouble beneath](ChildStatus::trouble_beneath) them.
    pub fn troubled_beneath(&self) -> usize {
        self.troubled_beneath
    }

    /// The subtasks and threads that [hold](ChildStatus::held_by) the unit.
    pub fn holders(&self, id: UnitId) -> Option<Name> {
        self.unit(id)?.status(id).held_by
    }

    /// Each unit that is in trouble and was added after `after`, in attach order.
    pub fn troubled_after(&self, after: Option<UnitId>) -> impl Iterator<Item = ChildStatus> {
        let from = after.map_or(Bound::Unbounded, Bound::Excluded);
        self.troubled
            .range((from, Bound::Unbounded))
            .filter_map(|&id| Some(self.unit(id)?.status(id)))
    }

    /// Where the unit is in its life.
    pub fn state(&self, id: UnitId) -> Option<ChildState> {
        self.unit(id).map(Unit::state)
    }

    /// Whether the unit has a run that is ready.
    pub fn is_ready(&self, id: UnitId) -> bool {
        self.unit(id).is_some_and(Unit::is_ready)
    }

    /// The verdict on a unit whose latest heartbeat came at `last_beat`. `None` if it has no run that
    /// is being watched, and then its probes are not asked for a health threshold either.
    pub fn check_heartbeat(
        &self,
        id: UnitId,
        last_beat: Instant,
        now: Instant,
    ) -> Option<RunResult> {
        self.unit(id)?.check_heartbeat(last_beat, now)
    }

    /// A unit's name and what the driver keeps for it.
    #[inline]
    pub fn payload_mut(&mut self, id: UnitId) -> Option<(&Name, &mut P)> {
        self.table
            .payload_mut(id)
            .map(|(unit, payload)| (&unit.name, payload))
    }

    /// Says which events anybody wants. At first that is all of them.
    #[inline]
    pub fn set_verbosity(&mut self, verbosity: Verbosity) {
        // A needless write would take the cache line from the other cores.
        if self.outbox.verbosity != verbosity {
            self.outbox.verbosity = verbosity;
        }
    }

    /// For an owner that is thrown away unstarted: its stop only drops its units, cleanups included.
    pub fn discard_unstarted(&mut self) {
        self.outbox.is_discarded = true;
    }

    /// Notes that the shutdown has begun, here or in an ancestor. From now on `Ok` is a clean stop.
    pub fn begin_draining(&mut self) {
        self.outbox.draining = true;
    }

    /// Whether the shutdown has begun, here or in an ancestor.
    #[inline]
    pub fn is_draining(&self) -> bool {
        self.outbox.draining
    }

    #[inline]
    pub(super) fn unit(&self, id: UnitId) -> Option<&Unit> {
        self.table.get(id).map(|row| &row.unit)
    }

    #[inline]
    pub(super) fn find(&self, name: &str) -> Option<UnitId> {
        self.table.find(name).map(|(id, _)| id)
    }

    /// The unit that was added after this one, or else the first.
    #[inline]
    pub(super) fn after(&self, id: Option<UnitId>) -> Option<UnitId> {
        self.table.id_at(match id {
            Some(id) => self.table.get(id)?.next,
            None => self.table.rows.first,
        })
    }

    pub(super) fn before(&self, id: UnitId) -> Option<UnitId> {
        self.table.id_at(self.table.get(id)?.previous)
    }

    #[inline]
    pub(super) fn mark(&self, id: UnitId) -> Mark {
        self.table.mark(id.slot)
    }

    #[inline]
    pub(super) fn set_mark(&mut self, id: UnitId, mark: Mark) {
        self.table.set_mark(id.slot, mark);
    }

    #[inline]
    pub(super) fn unsettled(&self) -> usize {
        self.unsettled
    }

    /// From now on each restart waits for [`start`](Self::start).
    pub(super) fn gate_restarts(&mut self) {
        self.outbox.gated = true;
    }

    /// From now on each [`start`](Self::start) is counted, and must wait for room in the window.
    pub(super) fn limit_starts(&mut self, starts: u32, period: Duration) {
        self.gate_restarts();
        self.start_window = Some(Box::new(StartWindow::new(starts, period)));
    }

    #[inline]
    pub(super) fn start_window(&self) -> Option<&StartWindow> {
        self.start_window.as_deref()
    }

    pub(super) fn watch_units(&mut self) {
        self.outbox.watched = true;
    }

    /// From now on no run starts, and so every failure is terminal.
    pub(super) fn close(&mut self) {
        self.outbox.closed = true;
    }

    /// Whether reports on units have left something for [`poll_effect`](super::Owner::poll_effect), or
    /// may have brought the next deadline forward.
    #[inline]
    pub fn has_news(&self) -> bool {
        !self.outbox.effects.is_empty()
            || !self.outbox.notices.is_empty()
            || self.has_changed
            || self.start_window.is_some()
    }

    #[inline]
    pub(super) fn pop_notice(&mut self) -> Option<Notice> {
        self.outbox.notices.pop_front()
    }

    #[inline]
    pub(super) fn pop_effect(&mut self) -> Option<Effect<P>> {
        self.has_changed = false;
        self.outbox.effects.pop_front()
    }

    pub(super) fn push_effect(&mut self, effect: Effect<P>) {
        self.outbox.effects.push_back(effect);
    }

    /// Adds a unit as `Pending`.
    #[inline]
    pub(super) fn add(
        &mut self,
        name: Name,
        rules: &Rules,
        payload: P,
        now: Instant,
    ) -> Result<UnitId, Refused<P>> {
        if let Err(error) = rules.validate(&name) {
            return Err(Refused { error, payload });
        }
        if !self.table.claim(&name) {
            let error = Error::NameInUse { name };
            return Err(Refused { error, payload });
        }
        Ok(self.add_unlisted(name, rules, payload, now))
    }

    /// Adds a unit as `Pending`. It cannot be found by name, unless that has just been claimed.
    #[inline]
    pub(super) fn add_unlisted(
        &mut self,
        name: Name,
        rules: &Rules,
        payload: P,
        now: Instant,
    ) -> UnitId {
        let unit = Unit::new(name, self.share(rules), now);
        let id = self.table.insert(unit, payload);
        self.counts.enter(ChildState::Pending);
        self.unsettled += 1;
        self.announce(id, EventKind::Attached, now);
        id
    }

    #[inline]
    pub(super) fn share(&mut self, rules: &Rules) -> Arc<Rules> {
        if let Some(shared) = self.recent_rules.iter().find(|shared| ***shared == *rules) {
            return shared.clone();
        }
        let shared = Arc::new(rules.clone());
        self.recent_rules.truncate(7);
        self.recent_rules.push_front(shared.clone());
        shared
    }

    /// Removes the record of a unit that is gone.
    pub(super) fn remove(&mut self, id: UnitId, now: Instant) {
        self.announce(id, EventKind::Removed, now);
        let Some(mut unit) = self.table.remove(id) else {
            return;
        };
        self.counts.leave(unit.state());
        if unit.in_trouble() {
            self.troubled.remove(&id);
        }
        self.troubled_beneath -= usize::from(unit.has_trouble_beneath());
        self.outbox
            .effects
            .extend(unit.take_leftover().map(Effect::Discard));
    }

    #[inline]
    fn announce(&mut self, id: UnitId, kind: EventKind, now: Instant) {
        if self.outbox.verbosity == Verbosity::All {
            let event = self
                .unit(id)
                .map(|unit| Event::new(now, id, unit.name.clone(), kind));
            self.outbox.effects.extend(event.map(Effect::Event));
        }
    }

    /// Launches a pending unit, or lets one run that has asked to.
    #[inline]
    pub(super) fn start(&mut self, id: UnitId, now: Instant) {
        self.change(id, now, |unit, step| unit.start(step));
    }
}
