//! Units by state, read from the tree whenever it has changed.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use controls_core::{ChildState, Event, EventKind, Monitor, State, Tree};
use futures_lite::FutureExt;

use super::labels::Labeller;
use super::totals::{Census, Share};

/// Changes are gathered for this long, so that a storm of them costs few readings.
const GATHER: Duration = Duration::from_millis(250);
/// How often the gauges are set with no change, for a recorder that is new or has forgotten them.
const REPEAT: Duration = Duration::from_secs(5);

pub(super) struct Gauges {
    monitor: Monitor,
    child_names: bool,
    share: Mutex<Share>,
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
            share: Mutex::default(),
            stale: AtomicBool::new(false),
            became_stale: event_listener::Event::new(),
        }
    }

    pub(super) fn notice(&self, event: &Event) {
        if matches!(event.kind, EventKind::Detail { .. }) {
            return;
        }
        if !self.stale.swap(true, Ordering::SeqCst) {
            self.became_stale.notify(1);
        }
        // The process may end before the task below is polled again.
        let ends_a_unit = matches!(event.kind, EventKind::Stopped { .. } | EventKind::Abandoned);
        if ends_a_unit
            && self.monitor.state() == State::Stopped
            && !self.has_ended.swap(true, Ordering::SeqCst)
        {
            self.refresh();
        }
    }

    pub(super) async fn follow(self: Arc<Self>) {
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
                .or(self.settled_change())
                .or(repeating)
                .await;
        }
        self.refresh();
    }

    async fn settled_change(&self) {
        loop {
            let listener = self.became_stale.listen();
            if self.stale.load(Ordering::SeqCst) {
                return self.monitor.runtime().sleep(GATHER).await;
            }
            listener.await;
        }
    }

    pub(super) fn refresh(&self) {
        // Locked before the reading, so that an older one never overwrites a newer.
        let mut share = self.share.lock().unwrap_or_else(PoisonError::into_inner);
        self.stale.store(false, Ordering::SeqCst);
        share.publish(self.census(&self.monitor.tree()));
    }

    fn repeat(&self) {
        let mut share = self.share.lock().unwrap_or_else(PoisonError::into_inner);
        let unchanged = share.census.clone();
        share.publish(unchanged);
    }

    fn census(&self, tree: &Tree) -> Census {
        let labeller = Labeller::new(self.child_names);
        let mut census = Census::new();
        let mut add = |labels, counts: &mut dyn Iterator<Item = (ChildState, usize)>| {
            let totals = census.entry(labels).or_default();
            counts.for_each(|(state, count)| *totals.entry(state).or_default() += count);
        };
        for branch in tree.branches() {
            if let Some(labels) = labeller.shared_by_units(&branch.path, tree) {
                add(labels, &mut branch.counts.iter());
                continue;
            }
            for unit in branch.units.iter() {
                let labels = labeller.of_unit(&branch.path, &unit.name, || tree);
                add(labels, &mut [(unit.state, 1)].into_iter());
            }
        }
        census
    }
}
