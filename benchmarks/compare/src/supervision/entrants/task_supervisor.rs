//! task-supervisor, whose handle sends each request to one supervising task.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use task_supervisor::{
    CancellationToken, SupervisedTask, SupervisorBuilder, SupervisorHandle, TaskResult, TaskStatus,
};

use super::Described;
use crate::harness::Role;
use crate::supervision::child::{Idle, Job, Name, run};
use crate::supervision::fleet::{Dynamic, Fleet, Lookup, STOP_BUDGET, Snapshots};

const IN_FLIGHT: usize = 256;

pub struct Handle<const PIPELINED: bool>(SupervisorHandle);
pub type TaskSupervisor = Handle<false>;
pub type TaskSupervisorPipelined = Handle<true>;

impl Described for TaskSupervisor {
    const NAME: &str = "task-supervisor";
    const NOTE: &str = "a fixed set goes through its builder. It cannot remove a task, so a detach \
        is `kill_task`, which keeps the record. Even a zero backoff goes through tokio's timer.";
}

impl Described for TaskSupervisorPipelined {
    const NAME: &str = "task-supervisor-pipelined";
    const ROLE: Role = Role::Aside;
    const NOTE: &str = "256 `add_task` calls in flight at once. Its caller does not learn one \
        result before the next call, as the row asks, so the bar leaves it out.";
}

#[derive(Clone)]
struct Task<J>(J);

impl<J: Job> SupervisedTask for Task<J> {
    #[expect(clippy::manual_async_fn, reason = "it would hold its arguments twice")]
    fn run(self, cancel: CancellationToken) -> impl Future<Output = TaskResult> + Send {
        async move { run!(self.0, cancel.cancelled(), fmt::Error.into()) }
    }
}

impl<const PIPELINED: bool> Fleet for Handle<PIPELINED> {
    async fn start<J: Job>(children: &[(Name, J)]) -> Self {
        let mut builder = SupervisorBuilder::new()
            .with_unlimited_restarts()
            .with_base_restart_delay(Duration::ZERO)
            .with_restart_jitter(0.0)
            .with_stop_timeout(STOP_BUDGET);
        for &(name, job) in children {
            builder = builder.with_task(name, Task(job));
        }
        Self(builder.spawn())
    }

    async fn stop(&mut self) {
        self.0.shutdown().await.expect("the supervisor stops");
    }
}

impl<const PIPELINED: bool> Dynamic for Handle<PIPELINED> {
    async fn attach(&mut self, name: Name) {
        let added = self.0.add_task(name, Task(Idle)).await;
        added.expect("the name is unique");
    }

    async fn attach_all(&mut self, names: &[Name]) {
        if PIPELINED {
            for names in names.chunks(IN_FLIGHT) {
                let calls =
                    Vec::from_iter(names.iter().map(|name| self.0.add_task(name, Task(Idle))));
                try_join_all(calls).await.expect("the names are unique");
            }
        } else {
            for name in names {
                self.attach(name).await;
            }
        }
    }

    async fn detach(&mut self, name: Name) {
        self.0.kill_task(name).await.expect("the task stops");
    }
}

impl Lookup for TaskSupervisor {
    async fn is_running(&self, name: Name) -> bool {
        self.0.task_status(name).await == Ok(TaskStatus::Running)
    }
}

impl Snapshots for TaskSupervisor {
    type Snapshot = HashMap<Arc<str>, TaskStatus>;

    async fn snapshot(&self) -> Self::Snapshot {
        self.0.task_statuses().await.expect("the supervisor runs")
    }

    fn count_running(snapshot: &Self::Snapshot) -> usize {
        let states = snapshot.values();
        states
            .filter(|&&state| state == TaskStatus::Running)
            .count()
    }
}
