//! The calls that run tasks and move time.

use std::pin::pin;
use std::task::{self, Poll};
use std::time::Duration;

use controls_core::{Clock, Instant};

use super::executor::{Polled, Poller};
use super::livelock::{BusyTasks, PollCounter};
use super::simulation::Sim;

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
        let polled = self.poller.poll_next();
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
        let mut checked = CheckedPoller::new(self, Poller::new(&self.executor));
        while !stops_here() {
            if checked.poll_next() == Polled::Idle && !self.fire_next(end) {
                if let Some(end) = end.finite().filter(|end| *end > self.clock.now()) {
                    self.check_limit(end);
                    self.hash_time(end);
                    self.clock.move_to(end);
                }
                return;
            }
        }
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
        let (poller, waker) = Poller::with_main(&self.executor);
        let mut checked = CheckedPoller::new(self, poller);
        let mut cx = task::Context::from_waker(&waker);
        loop {
            match checked.poll_next() {
                Polled::Pending | Polled::Ended => {}
                Polled::Main => match future.as_mut().poll(&mut cx) {
                    Poll::Ready(output) => return output,
                    Poll::Pending => checked.poller.suspend_main(),
                },
                Polled::Idle => {
                    let goes_on = match self.patience {
                        None => self.fire_next(Instant::NEVER),
                        Some(patience) => self.executor.wait_for_thread(patience),
                    };
                    if !goes_on {
                        self.report_deadlock();
                    }
                }
            }
        }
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

    /// Moves to the earliest timer, unless it lies past `end`, and returns whether it moved.
    #[track_caller]
    fn fire_next(&self, end: Instant) -> bool {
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
