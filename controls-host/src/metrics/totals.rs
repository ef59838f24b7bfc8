//! Adds up the units of all trees that report to one recorder.
//!
//! A gauge is set to the whole sum each time, through a fresh handle. Adding to a kept handle would
//! go wrong permanently once a recorder had dropped the series, or if it was installed later.

use std::collections::BTreeMap;
use std::sync::Mutex;

use controls_core::support::lock;
use controls_core::{ChildState, WaitReason};
use metrics::{describe_gauge, gauge};

use super::counters;
use super::labels::Labels;

const UNITS: &str = "controls_units";
const WAITING: &str = "controls_units_waiting";

/// What a unit is counted under. One that waits has both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Column {
    State(ChildState),
    Waiting(WaitReason),
}

pub(super) type UnitCounts = BTreeMap<Labels, BTreeMap<Column, usize>>;

/// The key includes the recorder's address, since a thread can have a recorder of its own.
static TOTALS: Mutex<BTreeMap<(usize, Labels, Column), usize>> = Mutex::new(BTreeMap::new());

pub(super) fn current_recorder() -> usize {
    metrics::with_recorder(|recorder| std::ptr::from_ref(recorder).addr())
}

/// What one tree has added to the totals.
#[derive(Default)]
pub(super) struct Contribution {
    recorder: usize,
    pub(super) counts: UnitCounts,
}

impl Contribution {
    pub(super) fn publish(&mut self, counts: UnitCounts) {
        let recorder = current_recorder();
        let mut totals = lock(&TOTALS);
        self.subtract_from(&mut totals);
        let former = std::mem::replace(&mut self.counts, counts);
        self.recorder = recorder;
        for (key, count) in self.entries() {
            *totals.entry(key).or_default() += count;
        }

        describe_gauge!(UNITS, "Services and children, by state.");
        describe_gauge!(WAITING, "Units that wait, by what for.");
        counters::describe();
        let gone = former
            .keys()
            .filter(|labels| !self.counts.contains_key(labels));
        for labels in self.counts.keys().chain(gone) {
            counters::register_at_zero(labels);
            let total = |column| {
                totals
                    .get(&(recorder, labels.clone(), column))
                    .copied()
                    .unwrap_or(0) as f64
            };
            for &state in ChildState::ALL {
                gauge!(UNITS, labels.with("state", state.as_str()))
                    .set(total(Column::State(state)));
            }
            for &reason in WaitReason::ALL {
                gauge!(WAITING, labels.with("reason", reason.as_str()))
                    .set(total(Column::Waiting(reason)));
            }
        }
    }

    fn entries(&self) -> impl Iterator<Item = ((usize, Labels, Column), usize)> {
        self.counts.iter().flat_map(|(labels, counts)| {
            let counts = counts.iter().filter(|(_, count)| **count > 0);
            counts.map(|(&state, &count)| ((self.recorder, labels.clone(), state), count))
        })
    }

    fn subtract_from(&self, totals: &mut BTreeMap<(usize, Labels, Column), usize>) {
        for (key, count) in self.entries() {
            let left = totals.remove(&key).unwrap_or(0).saturating_sub(count);
            totals.extend((left > 0).then_some((key, left)));
        }
    }
}

impl Drop for Contribution {
    fn drop(&mut self) {
        self.subtract_from(&mut lock(&TOTALS));
    }
}
