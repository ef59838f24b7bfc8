//! Runs tasks. None is polled, dropped or formatted under the lock, since each of those may spawn
//! or wake another.

use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{self, Poll, Wake, Waker};

use controls_core::{Spawner, Task};

use super::schedule::Schedule;
use super::tasks::{TaskId, Tasks, Work};

pub(super) struct Executor(Mutex<Guarded>);

struct Guarded {
    tasks: Tasks,
    is_closed: bool,
}

impl Executor {
    pub(super) fn new(schedule: Schedule) -> Self {
        Self(Mutex::new(Guarded {
            tasks: Tasks::new(schedule),
            is_closed: false,
        }))
    }

    pub(super) fn live_tasks(&self) -> usize {
        self.lock().tasks.spawned()
    }

    /// The labels of up to `most` waiting tasks.
    pub(super) fn labels(&self, most: usize) -> Vec<String> {
        let waiting = self.lock().tasks.take_waiting(most);
        let describe = |(id, work): (TaskId, Work)| {
            let label = work.task.to_string();
            self.lock().tasks.suspend(id, Some(work));
            label
        };
        waiting.into_iter().map(describe).collect()
    }

    /// Drops every task, which breaks the cycles through their wakers and runtimes.
    pub(super) fn close(&self) {
        let mut guarded = self.lock();
        guarded.is_closed = true;
        let tasks = guarded.tasks.take_all();
        drop(guarded);
        drop(tasks);
    }

    fn poll(&self, id: TaskId, mut work: Work) {
        let polled = panic::catch_unwind(AssertUnwindSafe(move || {
            let mut cx = task::Context::from_waker(&work.waker);
            match Pin::new(&mut work.task).poll(&mut cx) {
                Poll::Pending => Some(work),
                Poll::Ready(()) => None,
            }
        }));
        match polled {
            Ok(Some(work)) => self.lock().tasks.suspend(id, Some(work)),
            Ok(None) => self.lock().tasks.remove(id),
            Err(payload) => {
                self.lock().tasks.remove(id);
                panic::resume_unwind(payload);
            }
        }
    }

    fn waker(self: &Arc<Self>, id: TaskId) -> Waker {
        let executor = self.clone();
        Waker::from(Arc::new(TaskWaker { executor, id }))
    }

    fn lock(&self) -> MutexGuard<'_, Guarded> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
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
        self.executor.lock().tasks.wake(self.id);
    }
}

#[derive(PartialEq, Eq)]
pub(super) enum Turn {
    /// A task had the turn.
    Taken,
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
}

impl<'a> Runner<'a> {
    pub(super) fn new(executor: &'a Executor) -> Self {
        Self {
            executor,
            main: None,
            postponed: Vec::new(),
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
        let next = self.executor.lock().tasks.take_ready();
        match next {
            None => return Turn::Idle,
            Some((id, Some(work))) => self.executor.poll(id, work),
            Some((id, None)) if self.main == Some(id) => return Turn::Main,
            Some((id, None)) => self.postponed.push(id),
        }
        Turn::Taken
    }

    pub(super) fn suspend_main(&self) {
        if let Some(id) = self.main {
            self.executor.lock().tasks.suspend(id, None);
        }
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        let tasks = &mut self.executor.lock().tasks;
        for &id in &self.postponed {
            tasks.suspend(id, None);
            tasks.wake(id);
        }
        if let Some(id) = self.main {
            tasks.remove_main(id);
        }
    }
}
