use std::fmt;
use std::sync::Arc;

use super::Events;
use crate::driver::node::{Listener, Machine, Node};
use crate::driver::runtime::Runtime;
use crate::machines::health::Question;
use crate::machines::reports::{Event, HealthReport, Tree};
use crate::values::{Error, Name, Path, State};

/// A read-only view of a controller or a supervisor, which does not keep it running.
///
/// Give one to whatever serves probes or metrics. `ready`, `stopping` and `stopped` need no timer
/// or task, so any thread can block on them.
///
/// ```
/// async fn is_ready(monitor: &controls_core::Monitor) -> bool {
///     monitor.readiness().await.overall_healthy
/// }
/// ```
#[derive(Clone)]
pub struct Monitor(pub(super) Arc<Node>);

impl Monitor {
    /// Where the owner is in its life.
    pub fn state(&self) -> State {
        self.0.lock().machine.state()
    }

    /// The owner's runtime.
    pub fn runtime(&self) -> &Runtime {
        &self.0.runtime
    }

    /// Whether anything is wrong. A supervisor's reports have no entries.
    ///
    /// It is cancel safe.
    pub async fn status(&self) -> HealthReport {
        self.0.health_report(Question::Status).await
    }

    /// Whether the process should be left running. It passes throughout a shutdown.
    ///
    /// It is cancel safe.
    pub async fn liveness(&self) -> HealthReport {
        self.0.health_report(Question::Liveness).await
    }

    /// Whether the process should get traffic. It fails from the first moment of a shutdown.
    ///
    /// It is cancel safe.
    pub async fn readiness(&self) -> HealthReport {
        self.0.health_report(Question::Readiness).await
    }

    /// Answers any question. [`Question::Startup`] passes once every service is ready and the checks
    /// that count for liveness pass, and from then on always.
    ///
    /// It is cancel safe.
    pub async fn report(&self, question: Question) -> HealthReport {
        self.0.health_report(question).await
    }

    /// Like [`report`](Self::report), with only the entries that `include` accepts. No probe or check
    /// of the others runs. `include` is called once for each entry, in order.
    ///
    /// It is cancel safe.
    pub async fn report_on(
        &self,
        question: Question,
        include: impl FnMut(&Name) -> bool,
    ) -> HealthReport {
        self.0
            .report_on(question, self.0.select(question, include))
            .await
    }

    /// Waits until every service has been ready at one time, or until a supervisor has started.
    ///
    /// It is cancel safe.
    ///
    /// # Errors
    ///
    /// [`Error::StartFailed`] if a service ended for good first, and [`Error::Stopped`] if a stop
    /// began first.
    pub async fn ready(&self) -> Result<(), Error> {
        self.0.ready().await
    }

    /// Waits until the stop has begun.
    ///
    /// It is cancel safe.
    pub async fn stopping(&self) {
        self.0
            .wait_for(|locked| (locked.machine.state() >= State::Stopping).then_some(()))
            .await;
    }

    /// Waits until every unit has been dropped or abandoned.
    ///
    /// It is cancel safe.
    pub async fn stopped(&self) {
        self.0.wait_for(|locked| locked.done.then_some(())).await;
    }

    /// Waits until every `on_failure` callback in the tree has dealt with the failures so far. A stop
    /// does not wait for them, so call this before you drop the executor. It is cancel safe.
    pub async fn delivered(&self) {
        self.0
            .wait_for(|locked| locked.has_delivered().then_some(()))
            .await;
    }

    /// A snapshot of the owner and of everything beneath it.
    pub fn tree(&self) -> Tree {
        self.0.tree()
    }

    /// Like [`tree`](Self::tree), but it yields as it goes, for a tree with very many owners.
    ///
    /// It is cancel safe.
    pub async fn tree_yielding(&self) -> Tree {
        let mut branches = Vec::new();
        for (_, branch) in self.0.branches() {
            branches.push(branch);
            if branches.len() % 1024 == 0 {
                self.runtime().yield_now().await;
            }
        }
        Tree { branches }
    }

    /// The units of the whole tree that are inside a poll at this moment. When an executor is stuck,
    /// these are the ones that hold its threads. It visits every unit.
    pub fn units_being_polled(&self) -> Vec<Path> {
        self.0.units_being_polled()
    }

    /// Whether a service has panicked without `recover_panics`, so that the exit code will be 101.
    pub fn has_panicked(&self) -> bool {
        matches!(&self.0.lock().machine, Machine::Controller(machine) if machine.has_panicked())
    }

    /// Subscribes to the events of the whole tree, with room for 1,024 unread ones.
    pub fn events(&self) -> Events {
        self.events_with_capacity(1024)
    }

    /// Subscribes to the events of the whole tree, with room for `capacity` unread ones.
    pub fn events_with_capacity(&self, capacity: usize) -> Events {
        Events::new(&self.0, capacity)
    }

    /// Calls `observer` with every event of the whole tree, until the owner has stopped.
    ///
    /// It misses nothing, which suits counters. It runs outside any lock on whichever thread caused
    /// the event, so it must be quick, and calls from different threads may come out of order.
    pub fn observe(&self, observer: impl Fn(&Event) + Send + Sync + 'static) {
        self.0
            .add_listeners(&[Listener::Observer(Arc::new(observer))], None);
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor")
            .field("state", &self.state())
            .finish_non_exhaustive()
    }
}
