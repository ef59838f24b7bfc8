//! Runs tasks. None is polled, dropped or formatted under the lock, since each of those may spawn
//! or wake another.

use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{self, Poll, Wake, Waker};
use std::time::Duration;

use controls_core::support::lock;
use controls_core::{Spawner, Task};

use super::scheduler::Scheduler;
use super::search_scheduler::SearchScheduler;
use super::tasks::{Runnable, TaskId, Tasks};

/// How a report names the main future: the one that was passed to `block_on`.
pub(super) const MAIN_LABEL: &str = "the future in block_on";

pub(super) struct Executor {
    state: Mutex<ExecutorState>,
    became_ready: Condvar,
}

struct ExecutorState {
    tasks: Tasks,
    is_closed: bool,
    /// The threads that wait on `became_ready`.
    waiters: usize,
}

impl Executor {
    pub(super) fn new(scheduler: Scheduler) -> Self {
        Self {
            state: Mutex::new(ExecutorState {
                tasks: Tasks::new(scheduler),
                is_closed: false,
                waiters: 0,
            }),
            became_ready: Condvar::new(),
        }
    }

    pub(super) fn live_tasks(&self) -> usize {
        self.lock().tasks.spawned()
    }

    /// The labels of up to `max` tasks.
    pub(super) fn labels(&self, max: usize) -> Vec<String> {
        let slots = self.lock().tasks.slots(max);
        slots
            .into_iter()
            .filter_map(|slot| self.label(slot))
            .collect()
    }

    /// The label of the task in `slot`, or `None` for a main future.
    fn label(&self, slot: usize) -> Option<String> {
        let runnable = self.lock().tasks.runnable_mut(slot)?.take()?;
        let label = runnable.task.to_string();
        *self.lock().tasks.runnable_mut(slot)? = Some(runnable);
        Some(label)
    }

    #[cfg(feature = "tokio")]
    pub(super) fn has_ready(&self) -> bool {
        self.lock().tasks.has_ready()
    }

    /// Adds a task that is not polled until the returned waker wakes it.
    #[cfg(feature = "tokio")]
    pub(super) fn add_waiting(self: &Arc<Self>, task: Task) -> Waker {
        let tasks = &mut self.lock().tasks;
        let waker = self.waker(tasks.next_id());
        tasks.insert(
            super::tasks::Status::Waiting,
            Some(Runnable {
                task,
                waker: waker.clone(),
            }),
        );
        waker
    }

    pub(super) fn injects(&self, step: usize) -> bool {
        self.lock().tasks.scheduler.injects(step)
    }

    /// Calls `action` in a search, and returns `None` outside one.
    pub(super) fn with_search_scheduler<T>(
        &self,
        action: impl FnOnce(&mut SearchScheduler) -> T,
    ) -> Option<T> {
        self.lock().tasks.scheduler.search().map(action)
    }

    /// Waits up to `patience` of real time for a task to become ready, and returns whether one did.
    pub(super) fn wait_for_thread(&self, patience: Duration) -> bool {
        let mut state = self.lock();
        state.waiters += 1;
        let (mut state, wait) = self
            .became_ready
            .wait_timeout_while(state, patience, |state| !state.tasks.has_ready())
            .unwrap_or_else(PoisonError::into_inner);
        state.waiters -= 1;
        !wait.timed_out()
    }

    fn notify_waiters(&self, state: &ExecutorState) {
        if state.waiters > 0 {
            self.became_ready.notify_all();
        }
    }

    /// Drops every task, which breaks the cycles through their wakers and runtimes.
    pub(super) fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        let tasks = state.tasks.take_all();
        drop(state);
        drop(tasks);
    }

    /// Polls one task. The flag says whether any task is ready afterwards.
    fn poll(&self, id: TaskId, mut runnable: Runnable) -> (Polled, bool) {
        let polled = panic::catch_unwind(AssertUnwindSafe(move || {
            let mut cx = task::Context::from_waker(&runnable.waker);
            match Pin::new(&mut runnable.task).poll(&mut cx) {
                Poll::Pending => Some(runnable),
                Poll::Ready(()) => None,
            }
        }));
        let mut state = self.lock();
        let outcome = match polled {
            Ok(Some(runnable)) => {
                state.tasks.suspend(id, Some(runnable));
                Polled::Pending
            }
            Ok(None) => {
                state.tasks.remove(id);
                Polled::Ended
            }
            Err(payload) => {
                state.tasks.remove(id);
                drop(state);
                panic::resume_unwind(payload);
            }
        };
        (outcome, state.tasks.has_ready())
    }

    fn waker(self: &Arc<Self>, id: TaskId) -> Waker {
        let executor = self.clone();
        Waker::from(Arc::new(TaskWaker { executor, id }))
    }

    fn lock(&self) -> MutexGuard<'_, ExecutorState> {
        lock(&self.state)
    }
}

pub(super) struct SimSpawner(pub(super) Arc<Executor>);

impl Spawner for SimSpawner {
    fn spawn(&self, task: Task) {
        let mut state = self.0.lock();
        if state.is_closed {
            drop(state);
            drop(task);
        } else {
            let waker = self.0.waker(state.tasks.next_id());
            state.tasks.add(Some(Runnable { task, waker }));
            self.0.notify_waiters(&state);
        }
    }
}

struct TaskWaker {
    executor: Arc<Executor>,
    id: TaskId,
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut state = self.executor.lock();
        state.tasks.wake(self.id);
        self.executor.notify_waiters(&state);
    }
}

/// The result of one call of `Poller::poll_next`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Polled {
    /// A task was polled and has not ended, or an outer call's main future was postponed.
    Pending,
    /// A task was polled and has ended.
    Ended,
    /// It was tokio's turn, and none of its tasks was ready.
    Skipped,
    /// The caller is to poll its main future.
    Main,
    /// Nothing is ready.
    Idle,
}

/// Polls ready tasks for one call of `block_on` or `advance`. There can be several at once, since a
/// future may call `advance`.
pub(super) struct Poller<'a> {
    executor: &'a Executor,
    main: Option<TaskId>,
    /// The ready main futures of outer calls, which cannot be polled until this call returns.
    postponed: Vec<TaskId>,
    /// Whether the last poll left nothing ready. Remembering that saves taking the lock again.
    is_queue_empty: bool,
}

impl<'a> Poller<'a> {
    pub(super) fn new(executor: &'a Executor) -> Self {
        Self {
            executor,
            main: None,
            postponed: Vec::new(),
            is_queue_empty: false,
        }
    }

    /// A poller for `block_on`, whose main future is scheduled like any task. The waker is that
    /// future's.
    pub(super) fn with_main(executor: &'a Arc<Executor>) -> (Self, Waker) {
        let mut state = executor.lock();
        let id = state.tasks.next_id();
        state.tasks.add(None);
        let mut poller = Self::new(executor);
        poller.main = Some(id);
        (poller, executor.waker(id))
    }

    pub(super) fn poll_next(&mut self) -> Polled {
        if std::mem::take(&mut self.is_queue_empty) {
            return Polled::Idle;
        }
        self.poll_ready()
    }

    /// Like `poll_next`, for a caller that may have woken a task since the last poll.
    pub(super) fn poll_ready(&mut self) -> Polled {
        let next = self.executor.lock().tasks.take_ready();
        match next {
            None => Polled::Idle,
            Some((id, Some(runnable))) => {
                let (outcome, has_ready) = self.executor.poll(id, runnable);
                self.is_queue_empty = !has_ready;
                outcome
            }
            Some((id, None)) if self.main == Some(id) => Polled::Main,
            Some((id, None)) => {
                self.postponed.push(id);
                Polled::Pending
            }
        }
    }

    pub(super) fn ready_labels(&self, max: usize) -> impl Iterator<Item = String> {
        let slots = self.executor.lock().tasks.ready_slots(max);
        slots.into_iter().map(|slot| {
            self.executor
                .label(slot)
                .unwrap_or_else(|| MAIN_LABEL.to_owned())
        })
    }

    pub(super) fn suspend_main(&self) {
        if let Some(id) = self.main {
            self.executor.lock().tasks.suspend(id, None);
        }
    }
}

impl Drop for Poller<'_> {
    fn drop(&mut self) {
        let mut state = self.executor.lock();
        let tasks = &mut state.tasks;
        for &id in &self.postponed {
            tasks.suspend(id, None);
            tasks.wake(id);
        }
        if let Some(id) = self.main {
            tasks.remove_main(id);
        }
        self.executor.notify_waiters(&state);
    }
}
