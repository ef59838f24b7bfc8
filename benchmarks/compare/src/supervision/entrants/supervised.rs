//! supervised, which runs a fixed set until one of its services asks for a shutdown.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use supervised::{
    BoxFuture, Context, Error, RestartPolicy, RunSummary, ServiceError, ServiceOutcome,
    SupervisedService, SupervisorBuilder, service_fn,
};
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use super::Described;
use crate::supervision::child::{Job, Name, run};
use crate::supervision::fleet::{Fleet, STOP_BUDGET};

static ERROR: LazyLock<ServiceError> = LazyLock::new(|| ServiceError::new(""));

pub struct Supervised {
    shutdown: Arc<Notify>,
    running: JoinHandle<Result<RunSummary, Error>>,
}

impl Described for Supervised {
    const NAME: &str = "supervised";
    const NOTE: &str = "one further service asks for the shutdown. It borrows its names, and does \
        not check or index them. Even a zero backoff goes through tokio's timer.";
}

struct Service<J>(Name, J);

impl<J: Job> SupervisedService for Service<J> {
    type Context = ();

    fn name(&self) -> Name {
        self.0
    }

    fn run(&self, cx: Context<()>) -> BoxFuture<ServiceOutcome> {
        let job = self.1;
        Box::pin(async move {
            run!(job, cx.token().cancelled(), ERROR.clone())
                .map_or_else(ServiceOutcome::Error, |()| ServiceOutcome::Cancelled)
        })
    }
}

impl Fleet for Supervised {
    async fn start<J: Job>(children: &[(Name, J)]) -> Self {
        let shutdown = Arc::new(Notify::new());
        let asked = shutdown.clone();
        let mut builder = SupervisorBuilder::new(())
            .shutdown_timeout(STOP_BUDGET)
            .default_restart_policy(RestartPolicy::always(Duration::ZERO))
            .add(service_fn("shutdown", move |_: Context<()>| {
                let asked = asked.clone();
                async move {
                    asked.notified().await;
                    ServiceOutcome::RequestedShutdown
                }
            }));
        for &(name, job) in children {
            builder = builder.add(Service(name, job));
        }
        let running = tokio::spawn(builder.build().run());
        Self { shutdown, running }
    }

    async fn stop(&mut self) {
        self.shutdown.notify_one();
        assert!(matches!((&mut self.running).await, Ok(Ok(_))));
    }
}
