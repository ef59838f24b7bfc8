mod clock;
mod executor;
mod schedule;
mod tasks;

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use controls_core::{Clock, Instant, Runtime};

use clock::VirtualClock;
use executor::{Executor, Runner, SimSpawner, Turn};
use schedule::Schedule;

/// The polls that ready tasks get once the main future has ended: this many, and
/// [`SETTLE_POLLS_PER_TASK`] more for each live task. A task that yields for ever needs the bound.
const SETTLE_POLLS: usize = 1_000;
const SETTLE_POLLS_PER_TASK: usize = 32;

/// A seeded executor with virtual time.
///
/// Tasks run on the thread that calls [`block_on`](Sim::block_on) or [`advance`](Sim::advance).
/// The seed picks which ready task runs next and draws the jitter, so one seed gives one run. Time
/// moves only when nothing can run, and then jumps to the next timer.
///
/// Another thread may wake or spawn a task, but the simulation never waits for one. Dropping the
/// `Sim` drops every task, and a task spawned after that is dropped at once.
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
    seed: u64,
    executor: Arc<Executor>,
    clock: VirtualClock,
    runtime: Runtime,
}

impl Sim {
    /// A simulation with no tasks, at [`Instant::ORIGIN`].
    pub fn new(seed: u64) -> Self {
        let executor = Arc::new(Executor::new(Schedule::seeded(seed)));
        let clock = VirtualClock::default();
        let runtime = Runtime::new(SimSpawner(executor.clone()), clock.clone()).with_seed(seed);
        Self {
            seed,
            executor,
            clock,
            runtime,
        }
    }

    /// The runtime that spawns on this simulation and reads its clock.
    pub fn runtime(&self) -> Runtime {
        self.runtime.clone()
    }

    /// The virtual time that has passed.
    pub fn elapsed(&self) -> Duration {
        self.clock.now() - Instant::ORIGIN
    }

    /// How many spawned tasks have not ended. The future in `block_on` is not one of them.
    pub fn live_tasks(&self) -> usize {
        self.executor.live_tasks()
    }

    /// Moves time on by `duration`, running tasks at each timer on the way and at the end.
    ///
    /// Zero runs what is ready. [`Duration::MAX`] runs until no timer is left, and leaves the clock
    /// at the last one. This may be called inside [`block_on`](Sim::block_on), and it does not mind
    /// tasks that wait for ever. A task that is always ready keeps time from moving.
    ///
    /// # Panics
    ///
    /// If a task panics.
    pub fn advance(&self, duration: Duration) {
        let end = self.clock.now() + duration;
        let mut runner = Runner::new(&self.executor);
        loop {
            while runner.turn() != Turn::Idle {}
            if !self.clock.fire_next(end) {
                break;
            }
        }
        if let Some(end) = end.finite() {
            self.clock.move_to(end);
        }
    }

    /// Runs `future` and the spawned tasks until `future` ends.
    ///
    /// Tasks that are still ready then get a bounded number of polls to settle, in which no time
    /// passes. The rest stay as they are until the next call.
    ///
    /// # Panics
    ///
    /// If `future` or a task panics, and on a deadlock: nothing is ready and no timer is set. The
    /// message names the tasks that are waiting.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let output = self.run_to_end(future);
        let mut runner = Runner::new(&self.executor);
        for _ in 0..SETTLE_POLLS + SETTLE_POLLS_PER_TASK * self.live_tasks() {
            if runner.turn() == Turn::Idle {
                break;
            }
        }
        output
    }

    #[track_caller]
    fn run_to_end<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        let (mut runner, waker) = Runner::with_main(&self.executor);
        let mut cx = task::Context::from_waker(&waker);
        loop {
            match runner.turn() {
                Turn::Taken => {}
                Turn::Main => match future.as_mut().poll(&mut cx) {
                    Poll::Ready(output) => return output,
                    Poll::Pending => runner.suspend_main(),
                },
                Turn::Idle => {
                    if !self.clock.fire_next(Instant::NEVER) {
                        self.report_deadlock();
                    }
                }
            }
        }
    }

    #[track_caller]
    fn report_deadlock(&self) -> ! {
        const MOST_NAMED: usize = 32;
        let mut waiting = vec!["the future in block_on".to_owned()];
        waiting.extend(self.executor.labels(MOST_NAMED));
        if let more @ 1.. = self.live_tasks().saturating_sub(MOST_NAMED) {
            waiting.push(format!("and {more} more"));
        }
        panic!(
            "deadlock after {:?} with seed {}: nothing is ready and no timer is set. Waiting:\n  {}",
            self.elapsed(),
            self.seed,
            waiting.join("\n  "),
        );
    }
}

impl Drop for Sim {
    fn drop(&mut self) {
        self.executor.close();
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
