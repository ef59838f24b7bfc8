//! A layer over the simulator that can misbehave as real executors do.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};
use std::time::Duration;

use controls_core::{Clock, Instant, Runtime, Spawner, Task, Timer};
use futures::FutureExt;
use futures::future::{AbortHandle, abortable};

#[derive(Clone)]
pub(crate) struct Executor {
    sim: Runtime,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    closed: bool,
    polls: u64,
    stall: Option<Duration>,
    tasks: Vec<AbortHandle>,
    labels: Vec<String>,
}

impl Executor {
    pub(super) fn new(sim: Runtime) -> Self {
        Self {
            sim,
            shared: Arc::default(),
        }
    }

    /// The label of each task spawned so far, in order.
    pub(crate) fn labels(&self) -> Vec<String> {
        self.shared.lock().unwrap().labels.clone()
    }

    /// How many polls of its tasks have begun.
    pub(crate) fn polls(&self) -> u64 {
        self.shared.lock().unwrap().polls
    }

    /// From now on, drops each task inside `spawn`.
    pub(crate) fn close(&self) {
        self.shared.lock().unwrap().closed = true;
    }

    /// Drops every task spawned so far, without polling it again.
    pub(crate) fn drop_tasks(&self) {
        let tasks = std::mem::take(&mut self.shared.lock().unwrap().tasks);
        tasks.iter().for_each(AbortHandle::abort);
    }

    /// Spares the tasks spawned so far from [`Self::drop_tasks`].
    pub(crate) fn forget_tasks(&self) {
        self.shared.lock().unwrap().tasks.clear();
    }

    /// Drops the task that was spawned first.
    pub(crate) fn drop_first_task(&self) {
        self.shared.lock().unwrap().tasks.remove(0).abort();
    }

    /// Leaves the calling task unpolled for `time`, as if its thread were stuck.
    pub(crate) fn stall_this_task(&self, time: Duration) {
        self.shared.lock().unwrap().stall = Some(time);
    }
}

impl Spawner for Executor {
    fn spawn(&self, mut task: Task) {
        if self.shared.lock().unwrap().closed {
            return;
        }
        let (label, this) = (task.to_string(), self.clone());
        let mut stall: Option<Pin<Box<dyn Timer>>> = None;
        let (task, handle) = abortable(poll_fn(move |cx| {
            if let Some(timer) = &mut stall {
                ready!(timer.poll_unpin(cx));
                stall = None;
            }
            this.shared.lock().unwrap().polls += 1;
            let poll: Poll<()> = task.poll_unpin(cx);
            if let Some(time) = this.shared.lock().unwrap().stall.take() {
                stall = Some(this.timer(this.now() + time));
                cx.waker().wake_by_ref();
            }
            poll
        }));
        self.shared.lock().unwrap().tasks.push(handle);
        self.shared.lock().unwrap().labels.push(label.clone());
        self.sim.spawn_task(Task::new(label, task.map(drop)));
    }
}

impl Clock for Executor {
    fn now(&self) -> Instant {
        self.sim.now()
    }

    fn timer(&self, at: Instant) -> Pin<Box<dyn Timer>> {
        self.sim.clock().timer(at)
    }
}
