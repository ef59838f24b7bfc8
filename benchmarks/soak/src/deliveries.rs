//! Matches each failure that is due against its deliveries.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use controls_core::UnitId;

/// What a failure is known by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    /// A child that nothing stops, so its failure is due from its attach, whatever the library says.
    Doomed(String),
    /// A child whose failure races with its removal. It is due if there is a `Failed` event.
    Contested(UnitId),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub(crate) once: u64,
    pub(crate) lost: u64,
    /// Deliveries that were repeated, or never due.
    pub(crate) surplus: u64,
}

#[derive(Default)]
struct Counts {
    /// Deliveries owed. It can be negative for a moment, as a delivery may overtake its event.
    owed: BTreeMap<Key, i64>,
    totals: Totals,
}

/// Holds only the open entries, so it does not grow with the run.
#[derive(Default)]
pub(crate) struct Deliveries(Mutex<Counts>);

impl Deliveries {
    pub(crate) fn due(&self, key: Key) {
        self.adjust(key, 1);
    }

    pub(crate) fn delivered(&self, key: Key) {
        self.adjust(key, -1);
    }

    pub(crate) fn is_balanced(&self) -> bool {
        self.counts().owed.is_empty()
    }

    /// Counts the open entries as faults. Call it when nothing is on its way.
    pub(crate) fn close(&self) -> Totals {
        let mut counts = self.counts();
        for owed in std::mem::take(&mut counts.owed).into_values() {
            match owed {
                1.. => counts.totals.lost += owed.unsigned_abs(),
                _ => counts.totals.surplus += owed.unsigned_abs(),
            }
        }
        counts.totals
    }

    fn adjust(&self, key: Key, change: i64) {
        let mut counts = self.counts();
        match counts.owed.remove(&key).unwrap_or(0) + change {
            0 => counts.totals.once += 1,
            owed => drop(counts.owed.insert(key, owed)),
        }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().expect("nothing panics under this lock")
    }
}
