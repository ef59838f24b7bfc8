//! Decides when tokio gets a turn and when time may move, and keeps the two clocks together.

use std::future::poll_fn;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};
use std::time::{self, Duration};

use controls_core::support::lock;
use controls_core::{Clock, Instant, Task};
use tokio::runtime::{Builder, Handle, RuntimeMetrics};

use super::blocking::BlockingPool;
use super::context;
use super::process::Process;
use super::sockets::Sockets;
use super::stepper::Stepper;
use crate::sim::clock::VirtualClock;
use crate::sim::engine::{Engine, Moved};
use crate::sim::executor::{Executor, Polled, Poller};
use crate::sim::simulation::Sim;

/// How far ahead a timer of tokio's is looked for. Its timer wheel spans a little more.
const HORIZON: Duration = Duration::from_secs(2 * 365 * 86_400);
/// How long blocking work may keep everything else waiting, in real time.
const BLOCKING_PATIENCE: Duration = Duration::from_secs(10);
/// How long a dropped simulation waits for its blocking work.
const DROP_PATIENCE: Duration = Duration::from_secs(1);
/// A task that keeps yielding may be waiting for a socket that has not been seen yet.
const POLLS_PER_TURN: usize = 61;
const WATCHED_POLLS: usize = 1_000;
const MILLISECOND: Duration = Duration::from_millis(1);

/// Whether tokio has its I/O driver, which costs a system call for each poll.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Io {
    Off,
    On,
    /// On, and looked at after each of the first polls until a socket is open.
    Watched,
}

pub(super) struct TokioEngine {
    executor: Arc<Executor>,
    clock: VirtualClock,
    handle: Handle,
    metrics: RuntimeMetrics,
    process: Arc<Process>,
    blocking: Arc<BlockingPool>,
    /// Wakes the task that stands for tokio.
    turn: Waker,
    /// Set when that task is polled.
    is_turn: Arc<AtomicBool>,
    state: Mutex<State>,
    /// It has a lock of its own, which is held while tokio's tasks run.
    stepper: Option<Mutex<Stepper>>,
}

struct State {
    /// One moment, on each of the two clocks.
    anchor: (tokio::time::Instant, Instant),
    /// When a task was last polled.
    last_poll: Instant,
    /// When nothing was left but to wait in real time.
    waiting_since: Option<time::Instant>,
    progress: Progress,
    /// Whether a task or a timer may have filled tokio's local queue, which cannot be seen.
    may_be_queued: bool,
    polls_since_turn: usize,
    /// `None` with no I/O driver.
    sockets: Option<Sockets>,
    /// Whether a socket has been seen, so that any poll may have made one ready.
    has_sockets: bool,
    /// After how many more polls to look for one.
    watched_polls: usize,
    /// Whether a task has run since the sockets were flushed.
    needs_flush: bool,
}

impl State {
    fn look_for_sockets(&mut self) {
        self.has_sockets =
            self.has_sockets || self.sockets.as_mut().is_some_and(Sockets::may_be_open);
    }

    /// Returns whether anything may have been sent.
    fn flush_sockets(&mut self) -> bool {
        std::mem::take(&mut self.needs_flush) && self.sockets.as_mut().is_some_and(Sockets::flush)
    }
}

/// What is known of tokio's queue.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    /// A socket may be ready, and tokio has not looked.
    Unpolled,
    /// Every task that can run is in the queue.
    Polled,
    Idle,
}

impl TokioEngine {
    pub(super) fn new(sim: &Sim, io: Io) -> (Self, Arc<Process>) {
        let mut builder = Builder::new_current_thread();
        #[cfg(tokio_unstable)]
        builder.rng_seed(tokio::runtime::RngSeed::from_bytes(&sim.seed.to_le_bytes()));
        if io != Io::Off {
            builder.enable_all();
        }
        let blocking = BlockingPool::new(&mut builder, sim.runtime());
        let stepper = Stepper::new(&mut builder);
        let handle = stepper.handle().clone();
        let process = Arc::new(Process::new(handle.id(), sim.runtime(), blocking.clone()));
        context::enter(&handle, &process);

        let is_turn = Arc::new(AtomicBool::new(false));
        let flag = is_turn.clone();
        let turn = sim.executor.add_waiting(Task::new(
            "tokio's tasks",
            poll_fn(move |_| {
                flag.store(true, Relaxed);
                Poll::Pending
            }),
        ));
        let engine = Self {
            executor: sim.executor.clone(),
            clock: sim.clock.clone(),
            process: process.clone(),
            blocking,
            turn,
            is_turn,
            state: Mutex::new(State {
                anchor: (tokio::time::Instant::now(), Instant::ORIGIN),
                last_poll: Instant::ORIGIN,
                waiting_since: None,
                progress: Progress::Unpolled,
                may_be_queued: false,
                polls_since_turn: 0,
                sockets: (io != Io::Off).then(|| Sockets::new(&handle)),
                has_sockets: false,
                watched_polls: if io == Io::Watched { WATCHED_POLLS } else { 0 },
                needs_flush: true,
            }),
            stepper: Some(Mutex::new(stepper)),
            metrics: handle.metrics(),
            handle,
        };
        (engine, process)
    }

    /// Polls inside tokio, so that the task has a cooperative budget and tokio's random numbers.
    fn inside<T>(&self, mut poll: impl FnMut() -> T) -> T {
        self.handle.block_on(poll_fn(|_| Poll::Ready(poll())))
    }

    /// Called after any of the user's code has run.
    fn note_activity(&self, progress: Progress) {
        let mut state = self.state();
        // That code may have called `tokio::time::advance`.
        self.follow_tokio(&state);
        state.last_poll = self.clock.now();
        (state.waiting_since, state.needs_flush) = (None, true);
        state.progress = progress;
        if state.watched_polls > 0 {
            state.watched_polls -= 1;
            state.look_for_sockets();
        }
        state.may_be_queued |= progress == Progress::Polled;
        state.polls_since_turn += 1;
    }

    /// Whether the schedule should be offered tokio's turn. A turn that finds nothing wastes a choice.
    fn may_have_work(&self) -> bool {
        let state = self.state();
        state.may_be_queued
            || (state.has_sockets && state.progress != Progress::Idle)
            || state.polls_since_turn >= POLLS_PER_TURN
            || self.metrics.global_queue_depth() > 0
    }

    fn follow_tokio(&self, state: &State) {
        let (tokio, ours) = state.anchor;
        let now = ours + (tokio::time::Instant::now() - tokio);
        if now > self.clock.now() {
            self.clock.move_to(now);
        }
    }

    fn take_turn(&self) -> Polled {
        loop {
            let alive = self.live_tasks();
            if self.stepper().poll_task() {
                self.note_activity(Progress::Polled);
                let has_ended = self.live_tasks() < alive;
                return if has_ended {
                    Polled::Ended
                } else {
                    Polled::Pending
                };
            }
            let mut state = self.state();
            // A socket can have woken only a task of ours if tokio has none.
            if state.progress != Progress::Unpolled || alive == 0 {
                (state.progress, state.may_be_queued, state.polls_since_turn) =
                    (Progress::Idle, false, 0);
                return Polled::Skipped;
            }
            state.progress = Progress::Polled;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn stepper(&self) -> MutexGuard<'_, Stepper> {
        lock(self.stepper.as_ref().expect("it is taken only by `drop`"))
    }
}

impl Engine for TokioEngine {
    fn enter(&self, call: &mut dyn FnMut()) {
        // A future in `block_on` may call `advance`, which must leave tokio to enter it again.
        tokio::task::block_in_place(|| {
            context::enter(&self.handle, &self.process);
            self.state().look_for_sockets();
            self.note_activity(Progress::Unpolled);
            call();
        });
    }

    fn poll_next(&self, poller: &mut Poller<'_>) -> Polled {
        // With none of our tasks ready there is no choice to make.
        let polled = if self.executor.has_ready() {
            if self.may_have_work() {
                self.turn.wake_by_ref();
            }
            self.inside(|| poller.poll_ready())
        } else {
            Polled::Idle
        };
        if self.is_turn.swap(false, Relaxed) {
            return self.take_turn();
        }
        match polled {
            Polled::Idle if self.state().progress != Progress::Idle => {
                let polled = self.take_turn();
                if polled != Polled::Skipped {
                    // The executor has counted no poll, since it had no task to pick.
                    self.executor
                        .with_search_scheduler(|search| search.count_poll(0));
                }
                return polled;
            }
            Polled::Pending | Polled::Ended => self.note_activity(Progress::Unpolled),
            _ => {}
        }
        polled
    }

    fn poll_main(&self, poll: &mut dyn FnMut()) {
        self.inside(poll);
        self.note_activity(Progress::Unpolled);
    }

    fn move_towards(&self, target: Instant) -> Moved {
        if self.blocking.is_busy() {
            return match self.wait(BLOCKING_PATIENCE) {
                true => Moved::Maybe,
                false => Moved::Blocked(BLOCKING_PATIENCE),
            };
        }
        let mut state = self.state();
        // The last blocking thread may have woken a task just before it ended.
        let has_waited = state.waiting_since.take().is_some() | self.blocking.has_unit_worked();
        if has_waited || self.executor.has_ready() || self.metrics.global_queue_depth() > 0 {
            state.progress = Progress::Unpolled;
            return Moved::Maybe;
        }
        if state.flush_sockets() {
            (state.has_sockets, state.progress) = (true, Progress::Unpolled);
            return Moved::Maybe;
        }
        let now = self.clock.now();
        if now >= target {
            return Moved::NoFurther;
        }
        if target == Instant::NEVER && now >= state.last_poll + HORIZON {
            // There was no timer after all.
            self.clock.rewind_to(state.last_poll);
            state.anchor = (tokio::time::Instant::now(), state.last_poll);
            return Moved::NoFurther;
        }
        let (tokio, ours) = state.anchor;
        let alarm = tokio + (target.min(now + HORIZON) - ours);
        drop(state);

        let mut stepper = self.stepper();
        stepper.set_alarm(alarm);
        stepper.jump();
        let mut state = self.state();
        (state.progress, state.may_be_queued) = (Progress::Polled, self.live_tasks() > 0);
        self.follow_tokio(&state);
        Moved::Maybe
    }

    fn wait(&self, patience: Duration) -> bool {
        let mut state = self.state();
        state.flush_sockets();
        state.progress = Progress::Unpolled;
        let since = *state.waiting_since.get_or_insert_with(time::Instant::now);
        drop(state);
        // Nothing tells us when a socket or one of tokio's tasks is ready, so the wait is short.
        match self.blocking.is_busy() {
            true => self.blocking.wait_until_idle(MILLISECOND),
            false => _ = self.executor.wait_for_thread(MILLISECOND),
        }
        since.elapsed() < patience
    }

    fn live_tasks(&self) -> usize {
        // One is the stepper's marker.
        self.metrics.num_alive_tasks() - 1
    }

    fn has_had_sockets(&self) -> bool {
        self.state().has_sockets
    }

    fn drop_tasks(&self) {
        context::enter(&self.handle, &self.process);
        self.executor.close();
    }
}

impl Drop for TokioEngine {
    fn drop(&mut self) {
        drop(self.stepper.take());
        context::leave(self.process.tokio);
        self.blocking.release_all();
        self.blocking.wait_until_idle(DROP_PATIENCE);
    }
}
