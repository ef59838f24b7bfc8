//! taskvisor, with its limits lifted and no subscribers.

use std::sync::Arc;
use std::time::Duration;

use taskvisor::{
    BackoffPolicy, Supervisor, SupervisorConfig, SupervisorHandle, TaskContext, TaskError, TaskFn,
    TaskSpec,
};

use super::Described;
use crate::supervision::child::{Idle, Job, Name, run};
use crate::supervision::fleet::{Dynamic, Fleet, Lookup, STOP_BUDGET, Snapshots};

pub struct Taskvisor(SupervisorHandle);

impl Described for Taskvisor {
    const NAME: &str = "taskvisor";
    const NOTE: &str = "no limit on tasks, no subscribers and no controller. A fixed set goes to \
        `run` as one batch. Its snapshot is `alive_snapshot`, the names of those that run.";
}

fn spec(name: Name, job: impl Job) -> TaskSpec {
    let task = TaskFn::arc(move |cx: TaskContext| async move {
        run!(job, cx.cancelled(), TaskError::fail(""))
    });
    TaskSpec::restartable(name, task).with_backoff(BackoffPolicy::constant(Duration::ZERO))
}

impl Fleet for Taskvisor {
    async fn start<J: Job>(children: &[(Name, J)]) -> Self {
        let config = SupervisorConfig::new()
            .with_grace(STOP_BUDGET)
            .with_max_registered_tasks(None)
            .with_ownership_capacity(None);
        let supervisor = Supervisor::new(config, Vec::new());
        let handle = supervisor.serve().expect("the supervisor starts");
        // With no tasks, `run` would shut the supervisor down at once.
        if !children.is_empty() {
            let specs = children
                .iter()
                .map(|&(name, job)| spec(name, job))
                .collect();
            tokio::spawn(async move { supervisor.run(specs).await.expect("the set runs") });
        }
        Self(handle)
    }

    async fn stop(&mut self) {
        self.0.clone().shutdown().await.expect("every task stops");
    }
}

impl Dynamic for Taskvisor {
    async fn attach(&mut self, name: Name) {
        let added = self.0.add(spec(name, Idle)).execute().await;
        added.expect("the name is unique");
    }

    async fn detach(&mut self, name: Name) {
        assert!(matches!(self.0.cancel(name).execute().await, Ok(true)));
    }
}

impl Lookup for Taskvisor {
    async fn is_running(&self, name: Name) -> bool {
        self.0.is_alive(name).await
    }
}

impl Snapshots for Taskvisor {
    type Snapshot = Vec<Arc<str>>;

    async fn snapshot(&self) -> Self::Snapshot {
        self.0.alive_snapshot().await
    }

    fn count_running(snapshot: &Self::Snapshot) -> usize {
        snapshot.iter().map(std::hint::black_box).count()
    }
}
