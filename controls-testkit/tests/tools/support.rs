use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use controls_testkit::{Child, History, RestartPolicy, Sim, Supervisor};

pub(crate) const MS: Duration = Duration::from_millis(1);
pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// A watched supervisor.
pub(crate) struct Bench {
    pub(crate) history: History,
    pub(crate) workers: Supervisor,
    pub(crate) sim: Sim,
}

impl Bench {
    /// Starts the children one by one, so that their order does not depend on the seed.
    pub(crate) fn of(children: impl IntoIterator<Item = Child>) -> Self {
        let (sim, history) = (Sim::new(1), History::new());
        let workers = Supervisor::new(history.watch(sim.runtime()));
        workers.start().unwrap();
        for child in children {
            workers.attach(child).unwrap();
            sim.advance(Duration::ZERO);
        }
        Self {
            history,
            workers,
            sim,
        }
    }

    pub(crate) fn stop(&self, budget: Duration) {
        self.sim.block_on(self.workers.stop(budget));
    }

    pub(crate) fn last_error(&self, name: &str) -> String {
        self.workers
            .child(name)
            .unwrap()
            .last_error
            .unwrap()
            .to_string()
    }
}

pub(crate) fn every(delay: Duration) -> RestartPolicy {
    RestartPolicy::on_failure()
        .backoff(delay, delay)
        .jitter(0.0)
        .max_restarts(u32::MAX)
}

#[track_caller]
pub(crate) fn panic_of(action: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(action))
        .unwrap_err()
        .downcast()
        .unwrap()
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
