//! What the driver needs from an executor.

mod batches;
mod logger;
mod sleep;
mod task;
mod yield_budget;

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Waker;
use std::time::{Duration, SystemTime};

pub use logger::Logger;
pub(super) use logger::max_level;
pub use sleep::Sleep;
pub(crate) use sleep::{LazyTimer, yield_now};
pub(crate) use task::NamedFuture;
pub use task::Task;
pub(crate) use yield_budget::TIME_SLICE;
pub use yield_budget::YieldBudget;

use crate::machines::reports::Event;
use crate::values::Instant;

pub(super) type Observer = Arc<dyn Fn(&Event) + Send + Sync>;

/// Starts tasks on an executor.
///
/// There is no handle to return, because executors disagree on what dropping one does.
///
/// ```
/// use controls_core::{Spawner, Task};
/// # use futures_lite::future::block_on;
///
/// struct ThreadPerTask;
///
/// impl Spawner for ThreadPerTask {
///     fn spawn(&self, task: Task) {
///         std::thread::spawn(move || block_on(task));
///     }
/// }
/// ```
pub trait Spawner: Send + Sync + 'static {
    /// Runs `task` in the background, or drops it if the executor has shut down.
    ///
    /// This is called from any thread, and must not poll the task before it returns.
    fn spawn(&self, task: Task);

    /// Lets other threads take the task that this thread has just spawned or woken, since this one
    /// may block next. The library asks for this when that task keeps its deadlines.
    ///
    /// The default does nothing. That suits an executor whose threads can steal any task.
    fn make_stealable(&self) {}
}

/// Tells the time and makes timers.
///
/// This one wraps an executor's `sleep_until`. The testkit's `conformance` module checks such a clock.
///
/// ```
/// use controls_core::{Clock, Instant, Timer};
/// use std::{future::pending, pin::Pin, task, time};
/// # mod executor { pub async fn sleep_until(_: std::time::Instant) {} }
///
/// #[derive(Clone, Copy)]
/// struct SystemClock { origin: time::Instant }
///
/// impl Clock for SystemClock {
///     fn now(&self) -> Instant {
///         Instant::ORIGIN + self.origin.elapsed()
///     }
///
///     fn timer(&self, at: Instant) -> Pin<Box<dyn Timer>> {
///         Box::pin(SystemTimer::new(*self, at))
///     }
/// }
///
/// struct SystemTimer { clock: SystemClock, wait: Pin<Box<dyn Future<Output = ()> + Send>> }
///
/// impl SystemTimer {
///     fn new(clock: SystemClock, at: Instant) -> Self {
///         match at.finite().and_then(|at| clock.origin.checked_add(at - Instant::ORIGIN)) {
///             Some(due) => Self { clock, wait: Box::pin(executor::sleep_until(due)) },
///             None => Self { clock, wait: Box::pin(pending()) },
///         }
///     }
/// }
///
/// impl Future for SystemTimer {
///     type Output = ();
///
///     fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> task::Poll<()> {
///         self.wait.as_mut().poll(cx)
///     }
/// }
///
/// impl Timer for SystemTimer {
///     fn reset(mut self: Pin<&mut Self>, at: Instant) {
///         *self = Self::new(self.clock, at);
///     }
/// }
/// ```
pub trait Clock: Send + Sync + 'static {
    /// The current time, which never goes back. This is called from any thread.
    fn now(&self) -> Instant;

    /// A timer that resolves once [`now`](Clock::now) has reached `at`, and never for
    /// [`Instant::NEVER`]. This is called from any thread.
    fn timer(&self, at: Instant) -> Pin<Box<dyn Timer>>;

    /// Wakes a task that is yielding, once the executor has looked at its timers and I/O.
    ///
    /// The default wakes it at once. That suits an executor whose timers do not depend on how busy it is.
    fn yield_now(&self, waker: &Waker) {
        waker.wake_by_ref();
    }

    /// Keeps timers firing from `from` on, until the guard is dropped, even if a task blocks one of
    /// several threads. The library asks for this around its deadlines.
    ///
    /// The default does nothing. That suits an executor whose timers never stall while a thread is free.
    fn guard_timers(&self, from: Instant) -> Option<Box<dyn Send>> {
        let _ = from;
        None
    }

    /// The time of day, which scheduled jobs follow. It may jump either way, and otherwise moves with
    /// [`now`](Clock::now). This is called from any thread.
    ///
    /// The default is `None`, with which a scheduled unit fails.
    fn wall_clock(&self) -> Option<SystemTime> {
        None
    }

    /// A future that resolves at the first jump of the wall clock after this call, a suspend included.
    ///
    /// The default is `None`. An owner with scheduled units then reads the wall clock every 30 s.
    fn wall_clock_jump(&self) -> Option<Pin<Box<dyn Future<Output = ()> + Send>>> {
        None
    }
}

/// A future that resolves at a set time, and can be set again. [`Clock`] has an example.
pub trait Timer: Future<Output = ()> + Send {
    /// Sets the timer to `at`, whether or not it has fired. The caller polls it afterwards.
    fn reset(self: Pin<&mut Self>, at: Instant);
}

/// A [`Spawner`] and a [`Clock`]: all that the library needs from an executor.
///
/// Applications get one from an adapter crate, and tests from the testkit's `Sim`.
///
/// ```
/// use controls_core::Runtime;
/// use std::time::Duration;
///
/// async fn pause(runtime: &Runtime) {
///     let start = runtime.now();
///     runtime.sleep(Duration::from_secs(1)).await;
///     assert!(runtime.now() - start >= Duration::from_secs(1));
/// }
/// ```
#[derive(Clone)]
pub struct Runtime {
    spawner: Arc<dyn Spawner>,
    clock: Arc<dyn Clock>,
    logger: Option<Arc<dyn Logger>>,
    next_seed: Arc<AtomicU64>,
    pub(super) observers: Arc<[Observer]>,
}

impl Runtime {
    /// Pairs a spawner with a clock. Jitter is seeded afresh for each runtime.
    pub fn new(spawner: impl Spawner, clock: impl Clock) -> Self {
        Self {
            spawner: Arc::new(spawner),
            clock: Arc::new(clock),
            logger: None,
            observers: Arc::default(),
            next_seed: Arc::new(AtomicU64::new(RandomState::new().hash_one(()))),
        }
    }

    /// Seeds the jitter of restart delays, so that they repeat from run to run.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.next_seed = Arc::new(AtomicU64::new(fastrand::Rng::with_seed(seed).u64(..)));
        self
    }

    /// Calls `observer` with each event of every supervisor and controller that is built from the
    /// result, as [`Monitor::observe`](crate::Monitor::observe) does for one tree. Earlier
    /// observers stay.
    #[must_use]
    pub fn with_observer(mut self, observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.observers = self
            .observers
            .iter()
            .cloned()
            .chain([Arc::new(observer) as Observer])
            .collect();
        self
    }

    /// The current time.
    pub fn now(&self) -> Instant {
        self.clock.now()
    }

    /// Waits for `duration`, counted from this call. Zero yields once, and [`Duration::MAX`] waits
    /// for ever.
    pub fn sleep(&self, duration: Duration) -> Sleep {
        self.sleep_until(self.now() + duration)
    }

    /// Waits until `at`. A time that has passed yields once.
    pub fn sleep_until(&self, at: Instant) -> Sleep {
        Sleep::new(self.clock.clone(), at)
    }

    /// Like [`sleep_until`](Self::sleep_until), for a time-out on work that may block its thread. It
    /// costs more, and fires on time where that would stall the executor's timers.
    pub fn deadline(&self, at: Instant) -> Sleep {
        self.sleep_until(at).guarded()
    }

    /// Lets other tasks, timers and I/O have a turn.
    pub fn yield_now(&self) -> Sleep {
        self.sleep_until(Instant::ORIGIN)
    }

    /// Runs `future` in the background, unsupervised.
    #[track_caller]
    pub fn spawn(&self, future: impl Future<Output = ()> + Send + 'static) {
        self.spawn_task(Task::new(SpawnedAt(Location::caller()), future));
    }

    /// Runs a task that has a label of its own.
    pub fn spawn_task(&self, task: Task) {
        self.spawner.spawn(task);
    }

    pub(crate) fn make_stealable(&self) {
        self.spawner.make_stealable();
    }

    /// The clock, for code that keeps one [`Timer`] and resets it.
    pub fn clock(&self) -> &dyn Clock {
        &*self.clock
    }

    /// A seed for one owner, so that no two owners draw the same delays.
    pub(crate) fn fresh_seed(&self) -> u64 {
        fastrand::Rng::with_seed(self.next_seed.fetch_add(1, Ordering::Relaxed)).u64(..)
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").finish_non_exhaustive()
    }
}

struct SpawnedAt(&'static Location<'static>);

impl fmt::Display for SpawnedAt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the task spawned at {}", self.0)
    }
}
