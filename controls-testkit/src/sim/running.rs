//! The calls that run tasks and move time.

use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::task::{self, Poll};
use std::time::Duration;

use controls_core::{Clock, Instant};

use super::engine::{Engine, Moved};
use super::executor::{Polled, Poller};
use super::livelock::{BusyTasks, PollCounter};
use super::simulation::Sim;
use crate::panic_hook;
use crate::tokio_advice::USE_ON_TOKIO;

/// A poller that panics on a livelock.
struct CheckedPoller<'a> {
    sim: &'a Sim,
    poller: Poller<'a>,
    counter: PollCounter,
    busy: Option<BusyTasks>,
}

impl<'a> CheckedPoller<'a> {
    fn new(sim: &'a Sim, poller: Poller<'a>) -> Self {
        Self {
            sim,
            poller,
            counter: PollCounter::default(),
            busy: None,
        }
    }

    #[track_caller]
    fn poll_next(&mut self) -> Polled {
        if let Some(busy) = &mut self.busy
            && busy.sample(&self.poller)
        {
            self.sim.report_livelock(&busy.names);
        }
        let polled = match &self.sim.engine {
            None => self.poller.poll_next(),
            Some(engine) => engine.poll_next(&mut self.poller),
        };
        if polled == Polled::Skipped {
            return polled;
        }
        if polled != Polled::Idle && self.sim.engine.is_some() {
            // Only now is it known that tokio had a timer here.
            self.sim.check_limit(self.sim.clock.now());
        }
        if polled == Polled::Idle {
            (self.counter, self.busy) = (PollCounter::default(), None);
        } else if self
            .counter
            .is_livelock(polled, self.sim.livelock_polls, &self.sim.executor)
        {
            self.busy.get_or_insert_default();
        }
        polled
    }
}

impl Sim {
    /// Runs tasks until none is ready. No time passes.
    ///
    /// # Panics
    ///
    /// As [`advance`](Sim::advance) does.
    #[track_caller]
    pub fn run_until_idle(&self) {
        self.advance(Duration::ZERO);
    }

    /// Moves time on by `duration`, running tasks at each timer on the way and at the end.
    ///
    /// Zero runs what is ready. [`Duration::MAX`] runs until no timer is left, and leaves the clock
    /// at the last one. This may be called inside [`block_on`](Sim::block_on), and it does not mind
    /// tasks that wait for ever.
    ///
    /// # Panics
    ///
    /// If a task panics, on a [livelock](Sim::livelock_polls), and at the
    /// [time limit](Sim::time_limit).
    #[track_caller]
    pub fn advance(&self, duration: Duration) {
        self.advance_unless(duration, || false);
    }

    /// Like `advance`, but returns early if `stops_here` is true before a poll or a move of the
    /// clock.
    #[track_caller]
    pub(super) fn advance_unless(&self, duration: Duration, mut stops_here: impl FnMut() -> bool) {
        let end = self.clock.now() + duration;
        self.run(|| {
            let mut checked = CheckedPoller::new(self, Poller::new(&self.executor));
            let mut polled = Polled::Pending;
            // A turn in which no task ran and no time passed is not a step.
            while polled == Polled::Skipped || !stops_here() {
                polled = checked.poll_next();
                if polled != Polled::Idle {
                    continue;
                }
                let before = self.clock.now();
                if !self.fire_next(end) {
                    if let Some(end) = end.finite().filter(|end| *end > self.clock.now()) {
                        self.check_limit(end);
                        self.hash_time(end);
                        self.clock.move_to(end);
                    }
                    return;
                }
                if self.clock.now() == before {
                    polled = Polled::Skipped;
                }
            }
        });
    }

    /// Runs `future` and the spawned tasks until `future` ends.
    ///
    /// It returns at that very step, as a process would end there. Other tasks stay as they are
    /// until the next call, such as [`run_until_idle`](Sim::run_until_idle).
    ///
    /// # Panics
    ///
    /// As [`advance`](Sim::advance) does, if `future` panics, and on a deadlock: nothing is ready
    /// and no timer is set. The message names the tasks that are waiting.
    #[track_caller]
    pub fn block_on<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        self.run(|| {
            let (poller, waker) = Poller::with_main(&self.executor);
            let mut checked = CheckedPoller::new(self, poller);
            let (mut cx, mut jumps) = (task::Context::from_waker(&waker), 0);
            loop {
                match checked.poll_next() {
                    Polled::Pending | Polled::Ended | Polled::Skipped => {}
                    Polled::Main => {
                        match self.within(Engine::poll_main, || future.as_mut().poll(&mut cx)) {
                            Poll::Ready(output) => return output,
                            Poll::Pending => checked.poller.suspend_main(),
                        }
                    }
                    Polled::Idle => {
                        let before = self.clock.now();
                        let goes_on = match (self.patience, &self.engine) {
                            (None, _) => self.fire_next(Instant::NEVER),
                            (Some(patience), None) => self.executor.wait_for_thread(patience),
                            (Some(patience), Some(engine)) => engine.wait(patience),
                        };
                        if !goes_on {
                            self.report_deadlock();
                        }
                        jumps += usize::from(self.clock.now() > before);
                        if self.jump_limit == Some(jumps) {
                            self.report_endless_wait(jumps);
                        }
                    }
                }
            }
        })
    }

    /// Runs what is ready, and checks that every task has ended. A search does this after each run.
    ///
    /// # Panics
    ///
    /// If a task or a unit is left alive. The message names them.
    #[track_caller]
    pub fn assert_nothing_left(&self) {
        self.run_until_idle();
        if self.live_tasks() > 0 {
            self.report_left_alive();
        }
    }

    /// Makes one call of `advance` or `block_on`, and explains what goes wrong if the test mixes
    /// this simulation with tokio.
    #[track_caller]
    fn run<T>(&self, call: impl FnOnce() -> T) -> T {
        if self.engine.is_some() {
            return self.within(Engine::enter, call);
        }
        // With manual time, the test may mean to wait for the threads of a real runtime.
        #[cfg(feature = "tokio")]
        if self.patience.is_none() && super::is_inside_other_runtime() {
            panic!("{}", crate::tokio_advice::USE_PLAIN_TEST);
        }
        panic_hook::take_missing_runtime();
        let ended = panic::catch_unwind(AssertUnwindSafe(call));
        if let Some(message) = panic_hook::take_missing_runtime() {
            panic!("{message}\n{USE_ON_TOKIO}");
        }
        ended.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }

    /// Makes `call` through one of the engine's wrappers, or directly if there is no engine.
    fn within<T>(
        &self,
        wrapper: fn(&(dyn Engine + 'static), &mut dyn FnMut()),
        call: impl FnOnce() -> T,
    ) -> T {
        let Some(engine) = &self.engine else {
            return call();
        };
        let (mut call, mut output) = (Some(call), None);
        wrapper(&**engine, &mut || output = call.take().map(|call| call()));
        output.expect("a wrapper makes its call once")
    }

    /// Moves to the earliest timer, unless it lies past `end`, and returns whether it moved.
    #[track_caller]
    fn fire_next(&self, end: Instant) -> bool {
        if let Some(engine) = &self.engine {
            return self.fire_next_of_either(&**engine, end);
        }
        let last = self
            .time_limit
            .map_or(end, |limit| end.min(Instant::ORIGIN + limit));
        if let Some(at) = self.clock.fire_next(last) {
            self.hash_time(at);
            return true;
        }
        if let Some(at) = self.clock.next_timer().filter(|at| *at <= end) {
            self.check_limit(at);
        }
        false
    }

    /// tokio does not tell when its next timer is, so the clock may stop on the way there.
    #[track_caller]
    fn fire_next_of_either(&self, engine: &dyn Engine, end: Instant) -> bool {
        let target = self.clock.next_timer().map_or(end, |at| at.min(end));
        let before = self.clock.now();
        let moved = engine.move_towards(target);
        let now = self.clock.now();
        if now != before {
            self.hash_time(now);
        }
        if target != Instant::NEVER {
            self.check_limit(now);
        }
        match moved {
            Moved::Maybe => true,
            Moved::NoFurther => false,
            Moved::Blocked(waited) => self.report_blocked(waited),
        }
    }

    #[track_caller]
    fn check_limit(&self, to: Instant) {
        if let Some(limit) = self
            .time_limit
            .filter(|limit| to > Instant::ORIGIN + *limit)
        {
            self.report_time_limit(limit);
        }
    }

    /// Adds a move of the clock to the fingerprint by which a search recognises a run.
    fn hash_time(&self, time: Instant) {
        if self.is_in_search {
            self.executor
                .with_search_scheduler(|search| search.hash_step(time.as_nanos()));
        }
    }
}
