//! Units by state, read from the tree whenever it has changed.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use controls_core::{ChildState, Event, EventKind, Monitor, State, Tree};
use futures_lite::FutureExt;
use metrics::{Gauge, describe_gauge, gauge};

use super::counters;
use super::labels::{Labeller, Labels};

const UNITS: &str = "controls_units";

/// Changes are gathered for this long, so that a storm of them costs few readings.
const GATHER: Duration = Duration::from_millis(250);

type Census = BTreeMap<Labels, BTreeMap<ChildState, usize>>;

pub(super) fn describe() {
    describe_gauge!(UNITS, "Services and children, by state.");
}

pub(super) struct Gauges {
    monitor: Monitor,
    child_names: bool,
    shown: Mutex<BTreeMap<Labels, Vec<Shown>>>,
    has_ended: AtomicBool,
    stale: AtomicBool,
    became_stale: event_listener::Event,
}

/// This tree's share of a gauge. It is added and not set, so that several trees sum.
struct Shown {
    state: ChildState,
    gauge: Gauge,
    count: usize,
}

impl Gauges {
    pub(super) fn new(monitor: Monitor, child_names: bool) -> Self {
        Self {
            monitor,
            child_names,
            has_ended: AtomicBool::new(false),
            shown: Mutex::default(),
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
            self.monitor.stopped().or(self.settled_change()).await;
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
        let mut shown = self.shown.lock().unwrap_or_else(PoisonError::into_inner);
        self.stale.store(false, Ordering::SeqCst);
        let census = self.census(&self.monitor.tree());
        for labels in census.keys() {
            shown
                .entry(labels.clone())
                .or_insert_with(|| register(labels));
        }
        shown.retain(|labels, gauges| {
            let counts = census.get(labels);
            for shown in gauges {
                let count = counts.and_then(|counts| counts.get(&shown.state));
                let count = count.copied().unwrap_or(0);
                shown.gauge.increment(count as f64 - shown.count as f64);
                shown.count = count;
            }
            counts.is_some()
        });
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

fn register(labels: &Labels) -> Vec<Shown> {
    counters::show_at_zero(labels);
    let show = |&state: &ChildState| Shown {
        state,
        gauge: gauge!(UNITS, labels.with("state", state.as_str())),
        count: 0,
    };
    ChildState::ALL.iter().map(show).collect()
}
