use std::fmt;
use std::sync::Arc;

use super::Events;
use crate::driver::health::{Selection, health_report};
use crate::driver::owner::ancestors;
use crate::driver::owner::{Machine, Owner, Subscriber, subscribe};
use crate::driver::runtime::Runtime;
use crate::driver::task::Context;
use crate::driver::tree;
use crate::machines::health::ReportKind;
use crate::machines::reports::{Event, HealthReport, Tree};
use crate::values::{Error, Name, OwnerKind, Path, State};

/// How many owners and units `tree_yielding` reads before it yields.
const READ_BETWEEN_YIELDS: usize = 1024;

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
pub struct Monitor(pub(super) Arc<Owner>);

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
        health_report(&self.0, ReportKind::Status, Selection::default()).await
    }

    /// Whether the process should be left running. It passes throughout a shutdown.
    ///
    /// It is cancel safe.
    pub async fn liveness(&self) -> HealthReport {
        health_report(&self.0, ReportKind::Liveness, Selection::default()).await
    }

    /// Whether the process should get traffic. It fails from the first moment of a shutdown.
    ///
    /// It is cancel safe.
    pub async fn readiness(&self) -> HealthReport {
        health_report(&self.0, ReportKind::Readiness, Selection::default()).await
    }

    /// Answers any question. [`ReportKind::Startup`] passes once every service is ready and the checks
    /// that count for liveness pass, and from then on always.
    ///
    /// It is cancel safe.
    pub async fn report(&self, report_kind: ReportKind) -> HealthReport {
        health_report(&self.0, report_kind, Selection::default()).await
    }

    /// Like [`report`](Self::report), with only the entries that `include` accepts. No probe or check
    /// of the others runs. `include` is called once for each entry, in order.
    ///
    /// It is cancel safe.
    pub async fn report_on(
        &self,
        report_kind: ReportKind,
        include: impl FnMut(&Name) -> bool,
    ) -> HealthReport {
        let selection = Selection::new(&self.0, report_kind, include);
        health_report(&self.0, report_kind, selection).await
    }

    /// Waits until every service has been ready at one time, or until a supervisor has started.
    ///
    /// It is cancel safe.
    ///
    /// # Errors
    ///
    /// [`Error::StartFailed`] if a service ended permanently first, and [`Error::Stopped`] if a stop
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
        self.0
            .wait_for(|locked| locked.is_torn_down.then_some(()))
            .await;
    }

    /// Waits until every `on_failure` callback in the tree has dealt with the failures so far. A stop
    /// does not wait for them, so call this before you drop the executor. It is cancel safe.
    pub async fn delivered(&self) {
        self.0
            .wait_for(|locked| locked.failures.are_delivered().then_some(()))
            .await;
    }

    /// A snapshot of the owner and of everything beneath it. It takes time for each unit.
    pub fn tree(&self) -> Tree {
        collect_tree(&self.0, |_| true)
    }

    /// Like [`tree`](Self::tree), but it yields as it goes, for a tree with very many owners.
    ///
    /// It is cancel safe.
    pub async fn tree_yielding(&self) -> Tree {
        let (mut branches, mut read) = (Vec::new(), 0);
        for (_, branch) in tree::branches(&self.0, |_| true) {
            read += 1 + branch.units.len();
            branches.push(branch);
            if read >= READ_BETWEEN_YIELDS {
                read = 0;
                self.runtime().yield_now().await;
            }
        }
        Tree { branches }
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
        subscribe(&self.0, &[Subscriber::Observer(Arc::new(observer))]);
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor")
            .field("state", &self.state())
            .finish_non_exhaustive()
    }
}

fn collect_tree(root: &Arc<Owner>, lists_units: fn(OwnerKind) -> bool) -> Tree {
    let branches = tree::branches(root, lists_units).map(|(_, branch)| branch);
    Tree {
        branches: branches.collect(),
    }
}

/// Like [`Monitor::tree`], but a supervisor's branch has only its counts, and lists no units. It costs
/// the same for any number of children, so it suits code that reads the tree often.
pub fn tree_without_children(monitor: &Monitor) -> Tree {
    collect_tree(&monitor.0, |kind| kind != OwnerKind::Supervisor)
}

/// The root of the tree that `cx` belongs to.
pub fn root_of(cx: &Context) -> Monitor {
    let owner = &cx.unit().owner;
    Monitor(ancestors(owner).last().unwrap_or_else(|| owner.clone()))
}

/// The units of the whole tree that are inside a poll at this moment. When an executor is stuck,
/// these are the ones that hold its threads. It visits every unit.
pub fn units_being_polled(monitor: &Monitor) -> Vec<Path> {
    tree::units_being_polled(&monitor.0)
}

/// Whether a service has panicked without `recover_panics`, so that the exit code will be 101.
pub fn has_panicked(monitor: &Monitor) -> bool {
    matches!(&monitor.0.lock().machine, Machine::Controller(machine) if machine.has_panicked())
}
