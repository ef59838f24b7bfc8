//! Runs tasks. None is polled, dropped or formatted under the lock, since each of those may spawn
//! or wake another.

use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{self, Poll, Wake, Waker};
use std::time::Duration;

use controls_core::{Spawner, Task};

use super::diagnosis::MAIN;
use super::guide::Guide;
use super::schedule::Schedule;
use super::tasks::{TaskId, Tasks, Work};

pub(super) struct Executor {
    guarded: Mutex<Guarded>,
    became_ready: Condvar,
}

struct Guarded {
    tasks: Tasks,
    is_closed: bool,
    /// The threads that wait on `became_ready`.
    sleepers: usize,
}

impl Executor {
    pub(super) fn new(schedule: Schedule) -> Self {
        Self {
            guarded: Mutex::new(Guarded {
                tasks: Tasks::new(schedule),
                is_closed: false,
                sleepers: 0,
            }),
            became_ready: Condvar::new(),
        }
    }

    pub(super) fn live_tasks(&self) -> usize {
        self.lock().tasks.spawned()
    }

    /// The labels of up to `most` tasks.
    pub(super) fn labels(&self, most: usize) -> Vec<String> {
        let slots = self.lock().tasks.slots(most);
        slots
            .into_iter()
            .filter_map(|slot| self.label(slot))
            .collect()
    }

    /// `None` for a main future.
    fn label(&self, slot: usize) -> Option<String> {
        let work = self.lock().tasks.work_mut(slot)?.take()?;
        let label = work.task.to_string();
        *self.lock().tasks.work_mut(slot)? = Some(work);
        Some(label)
    }

    pub(super) fn injects(&self, step: usize) -> bool {
        self.lock().tasks.schedule.injects(step)
    }

    /// Does nothing outside a search.
    pub(super) fn with_guide<T>(&self, action: impl FnOnce(&mut Guide) -> T) -> Option<T> {
        self.lock().tasks.schedule.guide().map(action)
    }

    /// Says whether a task became ready within `patience` of real time.
    pub(super) fn wait_for_thread(&self, patience: Duration) -> bool {
        let mut guarded = self.lock();
        guarded.sleepers += 1;
        let (mut guarded, wait) = self
            .became_ready
            .wait_timeout_while(guarded, patience, |guarded| !guarded.tasks.has_ready())
            .unwrap_or_else(PoisonError::into_inner);
        guarded.sleepers -= 1;
        !wait.timed_out()
    }

    fn rouse(&self, guarded: &Guarded) {
        if guarded.sleepers > 0 {
            self.became_ready.notify_all();
        }
    }

    /// Drops every task, which breaks the cycles through their wakers and runtimes.
    pub(super) fn close(&self) {
        let mut guarded = self.lock();
        guarded.is_closed = true;
        let tasks = guarded.tasks.take_all();
        drop(guarded);
        drop(tasks);
    }

    /// Also says whether any task is ready afterwards.
    fn poll(&self, id: TaskId, mut work: Work) -> (Turn, bool) {
        let polled = panic::catch_unwind(AssertUnwindSafe(move || {
            let mut cx = task::Context::from_waker(&work.waker);
            match Pin::new(&mut work.task).poll(&mut cx) {
                Poll::Pending => Some(work),
                Poll::Ready(()) => None,
            }
        }));
        let mut guarded = self.lock();
        let turn = match polled {
            Ok(Some(work)) => {
                guarded.tasks.suspend(id, Some(work));
                Turn::Taken
            }
            Ok(None) => {
                guarded.tasks.remove(id);
                Turn::Ended
            }
            Err(payload) => {
                guarded.tasks.remove(id);
                drop(guarded);
                panic::resume_unwind(payload);
            }
        };
        (turn, guarded.tasks.has_ready())
    }

    fn waker(self: &Arc<Self>, id: TaskId) -> Waker {
        let executor = self.clone();
        Waker::from(Arc::new(TaskWaker { executor, id }))
    }

    fn lock(&self) -> MutexGuard<'_, Guarded> {
        self.guarded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct SimSpawner(pub(super) Arc<Executor>);

impl Spawner for SimSpawner {
    fn spawn(&self, task: Task) {
        let mut guarded = self.0.lock();
        if guarded.is_closed {
            drop(guarded);
            drop(task);
        } else {
            let waker = self.0.waker(guarded.tasks.next_id());
            guarded.tasks.add(Some(Work { task, waker }));
            self.0.rouse(&guarded);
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
        let mut guarded = self.executor.lock();
        guarded.tasks.wake(self.id);
        self.executor.rouse(&guarded);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    /// A task had the turn.
    Taken,
    /// A task had its last turn.
    Ended,
    /// The caller is to poll its main future.
    Main,
    /// Nothing is ready.
    Idle,
}

/// One call's use of the executor. Calls nest when a future calls `advance`.
pub(super) struct Runner<'a> {
    executor: &'a Executor,
    main: Option<TaskId>,
    /// The ready main futures of outer calls, which cannot be polled until this call returns.
    postponed: Vec<TaskId>,
    /// The last poll left nothing ready, which saves the next turn a lock.
    ran_dry: bool,
}

impl<'a> Runner<'a> {
    pub(super) fn new(executor: &'a Executor) -> Self {
        Self {
            executor,
            main: None,
            postponed: Vec::new(),
            ran_dry: false,
        }
    }

    /// A runner whose caller has a future of its own, which takes turns with the tasks.
    pub(super) fn with_main(executor: &'a Arc<Executor>) -> (Self, Waker) {
        let mut guarded = executor.lock();
        let id = guarded.tasks.next_id();
        guarded.tasks.add(None);
        let mut runner = Self::new(executor);
        runner.main = Some(id);
        (runner, executor.waker(id))
    }

    pub(super) fn turn(&mut self) -> Turn {
        if std::mem::take(&mut self.ran_dry) {
            return Turn::Idle;
        }
        let next = self.executor.lock().tasks.take_ready();
        match next {
            None => Turn::Idle,
            Some((id, Some(work))) => {
                let (turn, has_ready) = self.executor.poll(id, work);
                self.ran_dry = !has_ready;
                turn
            }
            Some((id, None)) if self.main == Some(id) => Turn::Main,
            Some((id, None)) => {
                self.postponed.push(id);
                Turn::Taken
            }
        }
    }

    pub(super) fn ready_labels(&self, most: usize) -> impl Iterator<Item = String> {
        let slots = self.executor.lock().tasks.ready_slots(most);
        slots
            .into_iter()
            .map(|slot| self.executor.label(slot).unwrap_or_else(|| MAIN.to_owned()))
    }

    pub(super) fn suspend_main(&self) {
        if let Some(id) = self.main {
            self.executor.lock().tasks.suspend(id, None);
        }
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        let mut guarded = self.executor.lock();
        let tasks = &mut guarded.tasks;
        for &id in &self.postponed {
            tasks.suspend(id, None);
            tasks.wake(id);
        }
        if let Some(id) = self.main {
            tasks.remove_main(id);
        }
        self.executor.rouse(&guarded);
    }
}
