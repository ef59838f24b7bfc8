//! The connections of servers. Like the units' gauge, theirs is set to the whole sum each time.

use std::collections::BTreeMap;
use std::sync::Mutex;

use controls_core::Context;
use controls_core::support::{lock, root_of, tree_without_children};
use metrics::{counter, describe_counter, describe_gauge, gauge};

use super::labels::{Labeller, Labels};
use super::totals::current_recorder;
use crate::serve::Totals;

const OPEN: &str = "controls_connections";
const STATES: [&str; 3] = ["serving", "draining", "stopping"];

type Read = fn(Totals) -> usize;
const COUNTERS: [(&str, &str, Read); 4] = [
    (
        "controls_connections_accepted_total",
        "Connections that a server accepted.",
        |totals| totals.accepted,
    ),
    (
        "controls_connection_errors_total",
        "Connections and requests that failed or panicked.",
        |totals| totals.errors,
    ),
    (
        "controls_connections_cut_total",
        "Connections that were dropped at a deadline.",
        |totals| totals.cut,
    ),
    (
        "controls_accept_errors_total",
        "Accepts that failed.",
        |totals| totals.accept_errors,
    ),
];

/// The open connections in each state, by recorder and labels.
static SUMS: Mutex<BTreeMap<(usize, Labels), [usize; 3]>> = Mutex::new(BTreeMap::new());

pub(crate) struct ServerMetrics {
    labels: Labels,
    /// What was last published, and to which recorder.
    published: Mutex<(usize, Totals)>,
}

impl ServerMetrics {
    pub(crate) fn new(cx: &Context) -> Self {
        let tree = tree_without_children(&root_of(cx));
        let labels = Labeller::new(false).of_names(cx.path().names(), || &tree);
        let published = Mutex::new((current_recorder(), Totals::default()));
        Self { labels, published }
    }

    pub(crate) fn publish(&self, totals: Totals) {
        let state =
            |totals: Totals| usize::from(totals.is_draining) + usize::from(totals.is_stopping);
        let recorder = current_recorder();
        let (former_recorder, former) =
            std::mem::replace(&mut *lock(&self.published), (recorder, totals));
        for (name, help, read) in COUNTERS {
            describe_counter!(name, help);
            counter!(name, self.labels.to_vec()).increment((read(totals) - read(former)) as u64);
        }
        let mut sums = lock(&SUMS);
        sums.entry((former_recorder, self.labels.clone()))
            .or_default()[state(former)] -= former.open;
        let sum = sums.entry((recorder, self.labels.clone())).or_default();
        sum[state(totals)] += totals.open;
        set_gauge(&self.labels, sum);
    }
}

/// Sets the gauges again, for a recorder that has forgotten them.
pub(super) fn repeat() {
    let recorder = current_recorder();
    for ((_, labels), sum) in lock(&SUMS).iter().filter(|((of, _), _)| *of == recorder) {
        set_gauge(labels, sum);
    }
}

fn set_gauge(labels: &Labels, sum: &[usize; 3]) {
    describe_gauge!(OPEN, "Open connections, by the state of their server.");
    for (state, open) in STATES.into_iter().zip(sum) {
        gauge!(OPEN, labels.with("state", state)).set(*open as f64);
    }
}
