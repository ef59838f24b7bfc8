//! One scenario's runtime, and its journal of what happened when.

use std::sync::{Arc, Mutex};

use controls_testkit::Sim;

use super::executor::Executor;
use super::*;

/// Runs `scenario` under several task orders.
pub(crate) fn simulate(scenario: impl AsyncFn(&World)) {
    (0..8).for_each(|seed| simulate_seed(seed, &scenario));
}

/// Runs `scenario`, then checks that dropping its handles left no task and no closure behind.
pub(crate) fn simulate_seed<T>(seed: u64, scenario: impl AsyncFn(&World) -> T) -> T {
    println!("seed {seed}");
    log::start_afresh();
    let sim = Sim::new(seed);
    let executor = Executor::new(sim.runtime());
    let world = World {
        runtime: Runtime::new(executor.clone(), executor.clone()).with_seed(seed),
        executor,
        began: sim.runtime().now(),
        journal: Arc::default(),
    };
    let result = sim.block_on(scenario(&world));
    sim.block_on(world.pass(600_000));
    assert_eq!(sim.live_tasks(), 0, "tasks outlived their owners");
    assert_eq!(world.holders(), 0, "closures outlived their owners");
    result
}

#[derive(Clone)]
pub(crate) struct World {
    pub(crate) runtime: Runtime,
    pub(crate) executor: Executor,
    began: Instant,
    journal: Arc<Mutex<Vec<(u64, String)>>>,
}

impl World {
    pub(crate) fn millis_at(&self, instant: Instant) -> u64 {
        (instant - self.began)
            .as_millis()
            .try_into()
            .unwrap_or(u64::MAX)
    }

    pub(crate) fn now(&self) -> u64 {
        self.millis_at(self.runtime.now())
    }

    /// Lets `millis` pass, and then everything that can run. Zero only does the latter.
    pub(crate) async fn pass(&self, millis: u64) {
        self.runtime
            .sleep(ms(millis) + Duration::from_nanos(1))
            .await;
    }

    pub(crate) fn note(&self, event: impl Into<String>) {
        self.journal
            .lock()
            .unwrap()
            .push((self.now(), event.into()));
    }

    /// When `event` was noted.
    pub(crate) fn times(&self, event: &str) -> Vec<u64> {
        let journal = self.journal.lock().unwrap();
        journal
            .iter()
            .filter(|(_, noted)| noted == event)
            .map(|(at, _)| *at)
            .collect()
    }

    pub(crate) fn count(&self, event: &str) -> usize {
        self.times(event).len()
    }

    /// The events that hold any of `parts`, in order.
    pub(crate) fn events(&self, parts: &[&str]) -> Vec<String> {
        let journal = self.journal.lock().unwrap();
        let events = journal.iter().map(|(_, event)| event);
        events
            .filter(|event| parts.iter().any(|part| event.contains(part)))
            .cloned()
            .collect()
    }

    /// How many clones of this world are alive. Each scripted closure and run holds one.
    pub(crate) fn holders(&self) -> usize {
        Arc::strong_count(&self.journal) - 1
    }

    pub(crate) fn supervisor(&self) -> Supervisor {
        Supervisor::new(self.runtime.clone())
    }

    /// A started supervisor whose children have had their first poll.
    pub(crate) async fn supervise(&self, children: impl IntoIterator<Item = Child>) -> Supervisor {
        self.launch(self.supervisor(), children).await
    }

    /// As [`Self::supervise`], noting "NAME reported" for each delivered failure.
    pub(crate) async fn watch(&self, children: impl IntoIterator<Item = Child>) -> Supervisor {
        let w = self.clone();
        let builder =
            Supervisor::builder(self.runtime.clone()).on_failure(move |failure: Failure| {
                w.note(format!("{} reported", failure.name));
                async {}
            });
        self.launch(builder.build(), children).await
    }

    pub(crate) async fn launch(
        &self,
        supervisor: Supervisor,
        children: impl IntoIterator<Item = Child>,
    ) -> Supervisor {
        children
            .into_iter()
            .for_each(|child| supervisor.attach(child).unwrap());
        supervisor.start().unwrap();
        self.pass(0).await;
        supervisor
    }

    pub(crate) fn controller(&self, services: impl IntoIterator<Item = Service>) -> Controller {
        let app = Controller::new(self.runtime.clone());
        services
            .into_iter()
            .for_each(|service| app.register(service).unwrap());
        app
    }

    /// A started controller whose services have had their first poll.
    pub(crate) async fn control(&self, services: impl IntoIterator<Item = Service>) -> Controller {
        self.boot(self.controller([]), services).await
    }

    pub(crate) async fn boot(
        &self,
        app: Controller,
        services: impl IntoIterator<Item = Service>,
    ) -> Controller {
        services
            .into_iter()
            .for_each(|service| app.register(service).unwrap());
        app.start().unwrap();
        self.pass(0).await;
        app
    }

    /// Stops `app` and waits for it.
    pub(crate) async fn shut_down(&self, app: &Controller) -> Outcome {
        app.stop();
        app.wait().await
    }
}
