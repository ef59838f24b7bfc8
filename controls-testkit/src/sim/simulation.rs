//! The `Sim` type and its settings.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use controls_core::{Clock, Instant, Runtime};

use super::clock::VirtualClock;
use super::engine::Engine;
use super::executor::{Executor, SimSpawner};
use super::livelock::LIVELOCK_POLLS;
use super::scheduler::Scheduler;
use super::search_scheduler::{Schedule, SearchScheduler, Trace};
use crate::{FindingKind, History, panic_hook};

/// A seeded executor with virtual time.
///
/// Tasks run on the thread that calls [`block_on`](Sim::block_on) or [`advance`](Sim::advance).
/// The seed picks which ready task runs next and draws the jitter, so one seed gives one run. Time
/// moves only when nothing can run, and then jumps to the next timer.
///
/// Another thread may wake or spawn a task, but only with [`manual_time`](Sim::manual_time) does
/// the simulation wait for one. Dropping the `Sim` drops every task, and a task spawned after that
/// is dropped at once.
///
/// ```
/// use controls_testkit::Sim;
/// use std::time::Duration;
///
/// let sim = Sim::new(7);
/// let hour = Duration::from_secs(3600);
/// sim.block_on(sim.runtime().sleep(hour));
/// assert_eq!(sim.elapsed(), hour);
/// ```
pub struct Sim {
    pub(super) seed: u64,
    pub(super) executor: Arc<Executor>,
    pub(super) clock: VirtualClock,
    runtime: Runtime,
    /// `Some` on tokio. It is dropped after the tasks, whose destructors may need it.
    pub(super) engine: Option<Box<dyn Engine>>,
    #[cfg(feature = "tokio")]
    pub(super) process: Option<Arc<super::tokio::Process>>,
    pub(super) history: Option<History>,
    pub(super) is_in_search: bool,
    pub(super) time_limit: Option<Duration>,
    /// How often one `block_on` may find nothing to do but move the clock.
    pub(crate) jump_limit: Option<usize>,
    pub(super) livelock_polls: usize,
    /// How long to wait for a thread. `Some` when time moves only by hand.
    pub(super) patience: Option<Duration>,
    /// Why the simulation panicked, so that a search can tell a deadlock from a failed assertion.
    pub(super) diagnosis: OnceLock<FindingKind>,
    /// Whether the diagnosis took a long wait in real time, so that a search does not repeat it.
    pub(super) was_blocked: AtomicBool,
    /// How many of tokio's tasks were alive when `stop_anywhere` first returned.
    pub(super) alive_at_stop: OnceLock<usize>,
}

impl Sim {
    /// A simulation with no tasks, at [`Instant::ORIGIN`].
    pub fn new(seed: u64) -> Self {
        Self::with_scheduler(seed, Scheduler::seeded(seed))
    }

    /// Like [`new`](Sim::new), and keeps a [`history`](Sim::history) of every unit.
    pub fn recording(seed: u64) -> Self {
        Self::new(seed).recorded()
    }

    /// The simulation for one run of a search. With a seed, the order of tasks comes from the seed
    /// and not from `schedule`.
    pub(crate) fn for_search(schedule: Schedule, seed: Option<u64>) -> Self {
        let jitter = schedule.jitter;
        Self::with_scheduler(
            jitter,
            Scheduler::Search(Box::new(SearchScheduler::new(schedule, seed))),
        )
        .recorded()
    }

    pub(super) fn recorded(mut self) -> Self {
        let history = self.history.insert(History::new());
        self.runtime = history.watch(self.runtime.clone());
        self
    }

    fn with_scheduler(seed: u64, mut scheduler: Scheduler) -> Self {
        panic_hook::watch_this_thread();
        let is_in_search = scheduler.search().is_some();
        let executor = Arc::new(Executor::new(scheduler));
        let clock = VirtualClock::default();
        let runtime = Runtime::new(SimSpawner(executor.clone()), clock.clone()).with_seed(seed);
        Self {
            seed,
            executor,
            clock,
            runtime,
            engine: None,
            #[cfg(feature = "tokio")]
            process: None,
            history: None,
            is_in_search,
            time_limit: None,
            jump_limit: None,
            livelock_polls: LIVELOCK_POLLS,
            patience: None,
            diagnosis: OnceLock::new(),
            was_blocked: AtomicBool::new(false),
            alive_at_stop: OnceLock::new(),
        }
    }

    /// Panics, naming the live tasks, instead of moving the clock past `limit`. This catches a wait
    /// that never ends while some timer keeps ticking. There is no limit by default.
    #[must_use]
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

    /// Sets how many polls in a row, with time standing still and no task ending, are a livelock.
    ///
    /// The default is a million. Each live task adds a thousandth, and while tasks keep ending the
    /// limit is 16 times as high.
    #[must_use]
    pub fn livelock_polls(mut self, polls: usize) -> Self {
        self.livelock_polls = polls;
        self
    }

    /// Moves time only in [`advance`](Sim::advance), so that no timeout fires while a real thread
    /// works. When nothing is ready, [`block_on`](Sim::block_on) waits for a thread to wake a task,
    /// and reports a deadlock after `patience` of real time.
    #[must_use]
    pub fn manual_time(mut self, patience: Duration) -> Self {
        self.patience = Some(patience);
        self
    }

    /// Starts the wall clock, which scheduled jobs follow, at `time`. The default is midnight UTC on
    /// 1 January 2025.
    #[must_use]
    pub fn wall_clock(self, time: SystemTime) -> Self {
        self.set_wall_clock(time);
        self
    }

    /// Sets the wall clock, either way, while no virtual time passes. A suspend looks like a jump
    /// forward. Tasks see it when they next run.
    pub fn set_wall_clock(&self, time: SystemTime) {
        self.clock.set_wall_time(time);
    }

    /// What the wall clock shows. It moves with virtual time.
    pub fn wall_time(&self) -> SystemTime {
        self.clock.wall_time()
    }

    /// What the units on this simulation have done.
    ///
    /// # Panics
    ///
    /// Unless this is a [`recording`](Sim::recording) simulation or one of a search.
    #[track_caller]
    pub fn history(&self) -> History {
        let history = self.history.clone();
        history.expect("`Sim::new` records nothing: use `Sim::recording`")
    }

    /// The runtime that spawns on this simulation and reads its clock.
    pub fn runtime(&self) -> Runtime {
        self.runtime.clone()
    }

    /// The virtual time that has passed.
    pub fn elapsed(&self) -> Duration {
        self.clock.now() - Instant::ORIGIN
    }

    /// How many spawned tasks have not ended. The future in `block_on` is not one of them,
    /// nor is a task of `tokio::spawn`.
    pub fn live_tasks(&self) -> usize {
        self.executor.live_tasks() - self.own_tasks()
    }

    /// The executor's first task stands for the engine's turn, if there is an engine.
    pub(super) fn own_tasks(&self) -> usize {
        usize::from(self.engine.is_some())
    }

    /// How many of tokio's tasks were alive at the stop, or are alive now if there has been none.
    pub(crate) fn tokio_tasks_at_stop(&self) -> Option<usize> {
        let engine = self.engine.as_ref()?;
        Some(*self.alive_at_stop.get_or_init(|| engine.live_tasks()))
    }

    pub(crate) fn was_blocked(&self) -> bool {
        self.was_blocked.load(Ordering::Relaxed)
    }

    pub(crate) fn take_trace(&self) -> Trace {
        let trace = self
            .executor
            .with_search_scheduler(|search| std::mem::take(&mut search.trace));
        trace.unwrap_or_default()
    }

    pub(crate) fn diagnosis(&self) -> Option<FindingKind> {
        self.diagnosis.get().copied()
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        match &self.engine {
            Some(engine) => engine.drop_tasks(),
            None => self.executor.close(),
        }
    }
}

impl fmt::Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sim")
            .field("seed", &self.seed)
            .field("elapsed", &self.elapsed())
            .field("live_tasks", &self.live_tasks())
            .finish()
    }
}
