//! The units of one owner, with the counts and deadlines that span them all.

mod aborts;
mod queries;
mod retry;
mod steering;
mod stop;
mod table;
mod timer_queue;
mod timers;
mod update;
#[cfg(feature = "calendar")]
mod wall_clock;

use alloc::boxed::Box;
use alloc::collections::{BTreeSet, VecDeque};
use alloc::sync::Arc;
use core::time::Duration;

use aborts::AbortWatch;
use retry::RetryAll;
pub(super) use steering::Restart;
use stop::StopAll;
use table::Table;
pub(super) use table::{NameHasher, is_mostly_unused};
use timer_queue::TimerQueue;

use super::input::Input;
use super::output::{Output, Verbosity};
use super::reports::{Counts, Event, EventKind};
use super::unit::{Notification, RestartLimit, Shared, Unit};
use crate::policy::{Rules, SlidingWindow, StartWindow};
use crate::values::{ChildState, Error, Instant, Name, UnitId};

/// The units of a supervisor or a controller. The owner's machine adds, starts and stops them.
#[derive(Debug)]
pub struct Units<D> {
    table: Table<D>,
    shared: Shared<D>,
    counts: Counts,
    /// How many units have neither exited nor been abandoned.
    live: usize,
    /// How many units have a permit for a run that has yet to begin.
    permits: usize,
    troubled: BTreeSet<UnitId>,
    /// How many units have trouble beneath them.
    troubled_beneath: usize,
    timers: TimerQueue,
    /// The deadlines of stops, except for the one that `stop_all` gives to all.
    stop_deadlines: BTreeSet<(Instant, UnitId)>,
    aborts: AbortWatch,
    /// How many calls of `handle_timeout` in a row have found an abandonment due.
    abandon_rounds: u8,
    /// No [`Output::Progress`] is emitted before this.
    next_progress: Instant,
    stop_all: Option<StopAll>,
    retry_all: Option<RetryAll>,
    /// The next slot to be told that the wall clock has jumped.
    #[cfg(feature = "calendar")]
    jump_sweep: Option<u32>,
    start_window: Option<Box<StartWindow>>,
    /// The last few distinct rules, for later units to share.
    recent_rules: VecDeque<Arc<Rules>>,
}

/// Something that an owner did not accept.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct Rejected<D> {
    /// The rule that it broke.
    pub error: Error,
    /// The driver's data that came with it.
    pub data: D,
}

impl<D: Default> Units<D> {
    pub(super) fn new(seed: u64, shutdown_timeout: Duration) -> Self {
        Self {
            table: Table::new(UnitId::first_serial(seed)),
            shared: Shared::new(seed, shutdown_timeout),
            counts: Counts::default(),
            live: 0,
            permits: 0,
            troubled: BTreeSet::new(),
            troubled_beneath: 0,
            timers: TimerQueue::default(),
            stop_deadlines: BTreeSet::new(),
            aborts: AbortWatch::default(),
            abandon_rounds: 0,
            next_progress: Instant::ORIGIN,
            stop_all: None,
            retry_all: None,
            #[cfg(feature = "calendar")]
            jump_sweep: None,
            start_window: None,
            recent_rules: VecDeque::new(),
        }
    }

    /// A unit's name, and the driver's data for it.
    pub fn data_mut(&mut self, id: UnitId) -> Option<(&Name, &mut D)> {
        self.table
            .get_mut(id)
            .map(|(unit, data)| (&unit.name, data))
    }

    /// Says which events anybody wants. At first that is all of them.
    pub fn set_verbosity(&mut self, verbosity: Verbosity) {
        // A needless write would take the cache line from the other cores.
        if self.shared.verbosity != verbosity {
            self.shared.verbosity = verbosity;
        }
    }

    /// For an owner that is thrown away unstarted: its stop only drops its units, cleanups included.
    pub fn discard_unstarted(&mut self) {
        self.shared.is_discarded = true;
    }

    /// Notes that the shutdown has begun, here or in an ancestor. From now on `Ok` is a clean stop.
    pub fn begin_draining(&mut self) {
        self.shared.is_draining = true;
    }

    /// For a controller: each run needs a permit, and each change is notified.
    pub(super) fn enable_dependencies(&mut self) {
        (self.shared.needs_permits, self.shared.notifies_all) = (true, true);
    }

    pub(super) fn require_permits(&mut self) {
        self.shared.needs_permits = true;
    }

    pub(super) fn limit_restarts(&mut self, restarts: u32, window: Duration) {
        let recent = SlidingWindow::default();
        self.shared.restart_limit = Some(Box::new(RestartLimit {
            restarts,
            window,
            recent,
        }));
    }

    /// From now on each run needs a permit, and is counted in the start window.
    pub(super) fn limit_starts(&mut self, starts: u32, period: Duration) {
        self.shared.needs_permits = true;
        self.start_window = Some(Box::new(StartWindow::new(starts, period)));
    }

    /// From now on no run starts, and so every failure is terminal.
    pub(super) fn close(&mut self) {
        self.shared.is_closed = true;
    }

    pub(super) fn pop_notification(&mut self) -> Option<Notification> {
        self.shared.notifications.pop_front()
    }

    pub(super) fn pop_output(&mut self) -> Option<Output<D>> {
        self.shared.outputs.pop_front()
    }

    pub(super) fn push_output(&mut self, output: Output<D>) {
        self.shared.outputs.push_back(output);
    }

    #[inline(always)]
    pub(super) fn handle_input(&mut self, id: UnitId, input: Input, now: Instant) {
        match input {
            Input::SubtaskDropped => self.note_progress(id, now),
            Input::NestedProgress => self.note_nested_progress(id, now),
            input => self.update(id, now, |unit, env| unit.handle_input(input, env)),
        }
    }

    /// Adds a unit as `Pending`.
    pub(super) fn add(
        &mut self,
        name: Name,
        rules: &Rules,
        data: D,
        now: Instant,
    ) -> Result<UnitId, Rejected<D>> {
        if let Err(error) = rules.validate(&name) {
            return Err(Rejected { error, data });
        }
        if !self.table.reserve_name(&name) {
            let error = Error::NameInUse { name };
            return Err(Rejected { error, data });
        }
        Ok(self.add_unindexed(name, rules, data, now))
    }

    /// Adds a unit as `Pending`. It cannot be found by name, unless that has just been reserved.
    pub(super) fn add_unindexed(
        &mut self,
        name: Name,
        rules: &Rules,
        data: D,
        now: Instant,
    ) -> UnitId {
        let unit = Unit::new(name, self.intern(rules), now);
        self.counts.change_wait(None, unit.waits_for());
        let id = self.table.insert(unit, data);
        self.counts.enter(ChildState::Pending);
        self.live += 1;
        self.emit(id, || EventKind::Attached, now);
        id
    }

    /// A copy of `rules` that units with equal ones share.
    pub(super) fn intern(&mut self, rules: &Rules) -> Arc<Rules> {
        if let Some(shared) = self.recent_rules.iter().find(|shared| ***shared == *rules) {
            return shared.clone();
        }
        let shared = Arc::new(rules.clone());
        self.recent_rules.truncate(7);
        self.recent_rules.push_front(shared.clone());
        shared
    }

    /// Removes a unit that has exited.
    pub(super) fn remove(&mut self, id: UnitId, now: Instant) {
        self.emit(id, || EventKind::Removed, now);
        let Some(unit) = self.table.remove(id) else {
            return;
        };
        self.counts.leave(unit.state());
        self.set_trouble(
            id,
            (unit.in_trouble(), unit.has_trouble_beneath()),
            (false, false),
        );
    }

    /// Takes out the oldest unit, for a driver that frees a large owner bit by bit. The machine is of
    /// no further use afterwards.
    #[cfg(feature = "driver")]
    pub(crate) fn take_oldest(&mut self) -> Option<impl Sized + use<D>> {
        let id = self.table.after(None)?;
        self.troubled.remove(&id);
        self.table.remove(id)
    }

    fn emit(&mut self, id: UnitId, kind: fn() -> EventKind, now: Instant) {
        if self.shared.verbosity == Verbosity::All {
            let event = self
                .get(id)
                .map(|unit| Event::new(now, id, unit.name.clone(), kind()));
            self.shared.outputs.extend(event.map(Output::Event));
        }
    }

    /// Spawns a pending unit, or grants the permit that one has requested.
    pub(super) fn start(&mut self, id: UnitId, now: Instant) {
        self.update(id, now, Unit::start);
    }
}
