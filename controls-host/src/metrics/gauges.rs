//! Units by state, read from the tree whenever it has changed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use controls_core::support::{lock, tree_without_children, wait_until};
use controls_core::{Event, EventKind, Monitor, State, Tree, WaitReason};
use futures_lite::FutureExt;

use super::labels::Labeller;
use super::totals::{Column, Contribution, UnitCounts};

/// How long to wait after a change, so that a burst of changes reads the tree only once.
const DEBOUNCE: Duration = Duration::from_millis(250);
/// How often the gauges are set with no change, for a recorder that is new or has forgotten them.
const REPEAT: Duration = Duration::from_secs(5);

pub(super) struct Gauges {
    monitor: Monitor,
    child_names: bool,
    contribution: Mutex<Contribution>,
    has_ended: AtomicBool,
    stale: AtomicBool,
    became_stale: event_listener::Event,
}

impl Gauges {
    pub(super) fn new(monitor: Monitor, child_names: bool) -> Self {
        Self {
            monitor,
            child_names,
            has_ended: AtomicBool::new(false),
            contribution: Mutex::default(),
            stale: AtomicBool::new(false),
            became_stale: event_listener::Event::new(),
        }
    }

    pub(super) fn on_event(&self, event: &Event) {
        if matches!(event.kind, EventKind::Detail { .. }) {
            return;
        }
        if !self.stale.swap(true, Ordering::SeqCst) {
            self.became_stale.notify(1);
        }
        // The last update is made here, since the process may exit before the task in `run` is
        // polled again.
        let ends_a_unit = matches!(event.kind, EventKind::Stopped { .. } | EventKind::Abandoned);
        if ends_a_unit
            && self.monitor.state() == State::Stopped
            && !self.has_ended.swap(true, Ordering::SeqCst)
        {
            self.refresh();
        }
    }

    pub(super) async fn run(self: Arc<Self>) {
        while self.monitor.state() != State::Stopped {
            self.refresh();
            let repeating = async {
                loop {
                    self.monitor.runtime().sleep(REPEAT).await;
                    self.repeat();
                }
            };
            self.monitor
                .stopped()
                .or(self.debounced_change())
                .or(repeating)
                .await;
        }
        self.refresh();
    }

    async fn debounced_change(&self) {
        let is_stale = || self.stale.load(Ordering::SeqCst).then_some(());
        wait_until(&self.became_stale, is_stale).await;
        self.monitor.runtime().sleep(DEBOUNCE).await;
    }

    pub(super) fn refresh(&self) {
        // The lock is taken before the tree is read, so that older counts never overwrite newer
        // ones.
        let mut contribution = lock(&self.contribution);
        self.stale.store(false, Ordering::SeqCst);
        let tree = if self.child_names {
            self.monitor.tree()
        } else {
            tree_without_children(&self.monitor)
        };
        contribution.publish(self.count_units(&tree));
    }

    fn repeat(&self) {
        let mut contribution = lock(&self.contribution);
        let unchanged = contribution.counts.clone();
        contribution.publish(unchanged);
        #[cfg(feature = "serve")]
        super::servers::repeat();
    }

    fn count_units(&self, tree: &Tree) -> UnitCounts {
        let labeller = Labeller::new(self.child_names);
        let mut by_labels = UnitCounts::new();
        let mut add = |labels, counts: &mut dyn Iterator<Item = (Column, usize)>| {
            let totals = by_labels.entry(labels).or_default();
            counts.for_each(|(state, count)| *totals.entry(state).or_default() += count);
        };
        for branch in tree.branches() {
            if let Some(labels) = labeller.shared_by_units(&branch.path, tree) {
                let states = branch
                    .counts
                    .iter()
                    .map(|(state, count)| (Column::State(state), count));
                let waits = WaitReason::ALL
                    .iter()
                    .map(|&reason| (Column::Waiting(reason), branch.counts.waiting(reason)));
                add(labels, &mut states.chain(waits));
                continue;
            }
            for unit in branch.units.iter() {
                let labels = labeller.of_unit(&branch.path, &unit.name, || tree);
                let columns = [
                    Some(Column::State(unit.state)),
                    unit.waits_for.map(Column::Waiting),
                ];
                add(
                    labels,
                    &mut columns.into_iter().flatten().map(|column| (column, 1)),
                );
            }
        }
        by_labels
    }
}
