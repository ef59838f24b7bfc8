//! The calls that run tasks and move time.

use std::pin::pin;
use std::task::{self, Poll};
use std::time::Duration;

use controls_core::{Clock, Instant};

use super::Sim;
use super::diagnosis::{Standstill, Suspects};
use super::executor::{Runner, Turn};

/// A runner that looks out for a livelock.
struct Stepper<'a> {
    sim: &'a Sim,
    runner: Runner<'a>,
    standstill: Standstill,
    suspects: Option<Suspects>,
}

impl<'a> Stepper<'a> {
    fn new(sim: &'a Sim, runner: Runner<'a>) -> Self {
        Self {
            sim,
            runner,
            standstill: Standstill::default(),
            suspects: None,
        }
    }

    #[track_caller]
    #[inline]
    fn turn(&mut self) -> Turn {
        if let Some(suspects) = &mut self.suspects {
            if suspects.watch(&self.runner) {
                self.sim.report_livelock(&suspects.names);
            }
        }
        let turn = self.runner.turn();
        if turn == Turn::Idle {
            (self.standstill, self.suspects) = (Standstill::default(), None);
        } else if self.standstill.is_livelock(turn, self.sim) {
            self.suspects.get_or_insert_default();
        }
        turn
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

    /// Asks `stops_here` before each poll and each move of the clock.
    #[track_caller]
    pub(super) fn advance_unless(&self, duration: Duration, mut stops_here: impl FnMut() -> bool) {
        let end = self.clock.now() + duration;
        let mut stepper = Stepper::new(self, Runner::new(&self.executor));
        while !stops_here() {
            if stepper.turn() == Turn::Idle && !self.fire_next(end) {
                if let Some(end) = end.finite().filter(|end| *end > self.clock.now()) {
                    self.check_limit(end);
                    self.witness(end);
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
        let (runner, waker) = Runner::with_main(&self.executor);
        let mut stepper = Stepper::new(self, runner);
        let mut cx = task::Context::from_waker(&waker);
        loop {
            match stepper.turn() {
                Turn::Taken | Turn::Ended => {}
                Turn::Main => match future.as_mut().poll(&mut cx) {
                    Poll::Ready(output) => return output,
                    Poll::Pending => stepper.runner.suspend_main(),
                },
                Turn::Idle => {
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

    /// Moves to the earliest timer, unless it lies past `end`. Says whether there was one.
    #[track_caller]
    fn fire_next(&self, end: Instant) -> bool {
        let last = self
            .time_limit
            .map_or(end, |limit| end.min(Instant::ORIGIN + limit));
        if let Some(at) = self.clock.fire_next(last) {
            self.witness(at);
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

    fn witness(&self, time: Instant) {
        if self.is_guided {
            self.executor
                .with_guide(|guide| guide.witness(time.as_nanos()));
        }
    }
}
