//! A `Supervisor`, used as its docs show.

use std::fmt;
use std::hint::black_box;
use std::time::Duration;

use controls_tokio::{Child, ChildState, Health, RestartPolicy, Supervisor};

use super::Described;
use crate::harness::{Role, runtime};
use crate::supervision::child::{Idle, Job, Name, run};
use crate::supervision::fleet::{Dynamic, Fleet, Lookup, STOP_BUDGET, Snapshots};

pub struct Controls {
    supervisor: Supervisor,
    policy: RestartPolicy,
}

impl Described for Controls {
    const NAME: &str = "controls";
    const ROLE: Role = Role::Ours;
    const NOTE: &str =
        "a `Supervisor` with default settings. A query builds a child's whole status.";
}

impl Controls {
    fn launch(&self, name: Name, job: impl Job) {
        let child = Child::new(name, move |cx| async move {
            run!(job, cx.cancelled(), fmt::Error.into())
        });
        let attached = self.supervisor.attach(child.restart(self.policy.clone()));
        attached.expect("the name is unique");
    }
}

impl Fleet for Controls {
    async fn start<J: Job>(children: &[(Name, J)]) -> Self {
        let fleet = Self {
            supervisor: Supervisor::new(runtime()),
            policy: RestartPolicy::on_failure().backoff(Duration::ZERO, Duration::ZERO),
        };
        fleet.supervisor.start().expect("the supervisor is new");
        for &(name, job) in children {
            fleet.launch(name, job);
        }
        fleet
    }

    async fn stop(&mut self) {
        let report = self.supervisor.stop(STOP_BUDGET).await;
        assert!(report.is_clean(), "{report}");
    }
}

impl Dynamic for Controls {
    async fn attach(&mut self, name: Name) {
        self.launch(name, Idle);
    }

    async fn detach(&mut self, name: Name) {
        let detached = self.supervisor.detach(name, STOP_BUDGET).await;
        detached.expect("the child stops");
    }
}

impl Lookup for Controls {
    async fn is_running(&self, name: Name) -> bool {
        black_box(self.supervisor.child(name))
            .is_some_and(|child| child.state == ChildState::Running)
    }
}

impl Snapshots for Controls {
    type Snapshot = Health;

    async fn snapshot(&self) -> Health {
        self.supervisor.health()
    }

    fn count_running(snapshot: &Health) -> usize {
        let states = snapshot.iter().map(|child| child.state);
        states.filter(|&state| state == ChildState::Running).count()
    }
}
