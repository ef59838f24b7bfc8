//! Makes `spawn_blocking` work a step of the schedule.
//!
//! The pool keeps no idle thread, so new work starts a new one. That thread waits until a task that
//! stands for it is polled, and the poll then waits for the thread to end.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use controls_core::support::lock;
use controls_core::{Runtime, Task};
use tokio::runtime::Builder;

use crate::panic_hook::{self, Recorder};

/// How long a poll waits for its thread. Work that takes longer may be waiting for a task, so it
/// then goes on beside them.
const TURN: Duration = Duration::from_millis(10);
/// A thread starts by itself after this long, in case the test's own thread is blocked on it.
const LONGEST_HOLD: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct BlockingPool {
    threads: Mutex<Threads>,
    changed: Condvar,
}

#[derive(Default)]
struct Threads {
    /// The number of the next thread.
    spawned: usize,
    stopped: usize,
    /// For each thread, whether it may start.
    is_released: Vec<bool>,
    has_stopped: Vec<bool>,
    recorder: Option<Recorder>,
    /// How many threads of `blocking` units are not waiting.
    units_at_work: usize,
    has_unit_worked: bool,
}

impl Threads {
    fn is_busy(&self) -> bool {
        self.stopped < self.spawned || self.units_at_work > 0
    }
}

/// Counts a `blocking` unit's thread as busy until it is dropped.
pub(super) struct UnitAtWork(Arc<BlockingPool>);

impl Drop for UnitAtWork {
    fn drop(&mut self) {
        let mut threads = self.0.lock();
        threads.units_at_work -= 1;
        threads.has_unit_worked = true;
        drop(threads);
        self.0.changed.notify_all();
    }
}

impl BlockingPool {
    pub(super) fn new(builder: &mut Builder, runtime: Runtime) -> Arc<Self> {
        let pool = Arc::new(Self::default());
        let (naming, starting, stopping) = (pool.clone(), pool.clone(), pool.clone());
        builder
            .thread_keep_alive(Duration::ZERO)
            // This is the only callback that the spawning thread makes.
            .thread_name_fn(move || format!("sim-blocking-{}", naming.add_thread(&runtime)))
            .on_thread_start(move || starting.hold_this_thread())
            .on_thread_stop(move || stopping.stop_this_thread());
        pool
    }

    pub(super) fn is_busy(&self) -> bool {
        self.lock().is_busy()
    }

    pub(super) fn unit_at_work(self: &Arc<Self>) -> UnitAtWork {
        self.lock().units_at_work += 1;
        UnitAtWork(self.clone())
    }

    /// Whether a unit's thread has worked since the last call, and so may have set a timer.
    pub(super) fn has_unit_worked(&self) -> bool {
        std::mem::take(&mut self.lock().has_unit_worked)
    }

    /// Waits up to `timeout` for every thread to end.
    pub(super) fn wait_until_idle(&self, timeout: Duration) {
        drop(self.wait_while(timeout, |threads| threads.is_busy()));
    }

    pub(super) fn release_all(&self) {
        if self.is_busy() {
            self.lock().is_released.fill(true);
            self.changed.notify_all();
        }
    }

    fn add_thread(self: &Arc<Self>, runtime: &Runtime) -> usize {
        let mut threads = self.lock();
        let number = threads.spawned;
        threads.spawned += 1;
        threads.is_released.push(false);
        threads.has_stopped.push(false);
        threads.recorder = panic_hook::recorder();
        drop(threads);
        let pool = self.clone();
        runtime.spawn_task(Task::new("work of `spawn_blocking`", async move {
            pool.lock().is_released[number] = true;
            pool.changed.notify_all();
            drop(pool.wait_while(TURN, |threads| !threads.has_stopped[number]));
        }));
        number
    }

    fn hold_this_thread(&self) {
        let number = this_thread();
        let threads = self.wait_while(LONGEST_HOLD, |threads| !threads.is_released[number]);
        panic_hook::replace_recorder(threads.recorder.clone());
    }

    fn stop_this_thread(&self) {
        let mut threads = self.lock();
        threads.stopped += 1;
        threads.has_stopped[this_thread()] = true;
        drop(threads);
        self.changed.notify_all();
    }

    fn wait_while(
        &self,
        timeout: Duration,
        condition: impl FnMut(&mut Threads) -> bool,
    ) -> MutexGuard<'_, Threads> {
        let waited = self
            .changed
            .wait_timeout_while(self.lock(), timeout, condition);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    fn lock(&self) -> MutexGuard<'_, Threads> {
        lock(&self.threads)
    }
}

/// The name is all that tokio passes from the spawning thread to the new one.
fn this_thread() -> usize {
    let thread = thread::current();
    let number = thread
        .name()
        .and_then(|name| name.rsplit('-').next()?.parse().ok());
    number.expect("the pool's threads are named by number")
}
