//! The two ways of keeping children running that are compared.

use std::time::Duration;

use controls_tokio::{Child, RestartPolicy, Supervisor};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::worker;

pub(crate) trait Fleet {
    fn new() -> Self;

    /// Launches a child that restarts with no backoff. `fails` says whether its next run fails.
    fn attach(&mut self, name: &str, fails: impl FnMut() -> bool + Send + 'static);

    /// Cancels every child and waits until all have exited.
    async fn stop(&mut self);
}

/// Attaches a child for each name, and waits until each is in a run that does not fail.
pub(crate) async fn start_fleet(
    fleet: &mut impl Fleet,
    names: &[String],
    fails: impl FnMut() -> bool + Copy + Send + 'static,
) {
    worker::expect_starts(names.len());
    for name in names {
        fleet.attach(name, fails);
    }
    worker::all_started().await;
}

pub(super) struct Supervised {
    supervisor: Supervisor,
    policy: RestartPolicy,
}

impl Fleet for Supervised {
    fn new() -> Self {
        let supervisor = Supervisor::new(controls_tokio::runtime());
        supervisor.start().expect("the supervisor is new");
        let policy = RestartPolicy::on_failure().backoff(Duration::ZERO, Duration::ZERO);
        Self { supervisor, policy }
    }

    fn attach(&mut self, name: &str, mut fails: impl FnMut() -> bool + Send + 'static) {
        let child = Child::new(name, move |cx| worker::run(fails(), cx));
        let attached = self.supervisor.attach(child.restart(self.policy.clone()));
        attached.expect("the name is unique");
    }

    async fn stop(&mut self) {
        let report = self.supervisor.stop(Duration::from_secs(600)).await;
        assert!(report.is_clean(), "{report}");
    }
}

/// What one writes by hand: a `JoinSet`, a token for each task and a restart loop. It has no names.
#[derive(Default)]
pub(super) struct Bare {
    tasks: JoinSet<()>,
    tokens: Vec<CancellationToken>,
}

impl Fleet for Bare {
    fn new() -> Self {
        Self::default()
    }

    fn attach(&mut self, _name: &str, mut fails: impl FnMut() -> bool + Send + 'static) {
        let token = CancellationToken::new();
        self.tokens.push(token.clone());
        self.tasks.spawn(async move {
            while worker::run(fails(), token.clone()).await.is_err() && !token.is_cancelled() {
                tokio::task::yield_now().await;
            }
        });
    }

    async fn stop(&mut self) {
        self.tokens.iter().for_each(CancellationToken::cancel);
        while let Some(joined) = self.tasks.join_next().await {
            joined.expect("no child panics");
        }
    }
}
