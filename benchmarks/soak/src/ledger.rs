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
struct Book {
    /// Deliveries owed. It can be negative for a moment, as a delivery may overtake its event.
    owed: BTreeMap<Key, i64>,
    totals: Totals,
}

/// Holds only the open entries, so it does not grow with the run.
#[derive(Default)]
pub(crate) struct Ledger(Mutex<Book>);

impl Ledger {
    pub(crate) fn due(&self, key: Key) {
        self.enter(key, 1);
    }

    pub(crate) fn delivered(&self, key: Key) {
        self.enter(key, -1);
    }

    pub(crate) fn is_balanced(&self) -> bool {
        self.book().owed.is_empty()
    }

    /// Counts the open entries as faults. Call it when nothing is on its way.
    pub(crate) fn close(&self) -> Totals {
        let mut book = self.book();
        for owed in std::mem::take(&mut book.owed).into_values() {
            match owed {
                1.. => book.totals.lost += owed.unsigned_abs(),
                _ => book.totals.surplus += owed.unsigned_abs(),
            }
        }
        book.totals
    }

    fn enter(&self, key: Key, change: i64) {
        let mut book = self.book();
        match book.owed.remove(&key).unwrap_or(0) + change {
            0 => book.totals.once += 1,
            owed => drop(book.owed.insert(key, owed)),
        }
    }

    fn book(&self) -> MutexGuard<'_, Book> {
        self.0.lock().expect("nothing panics under this lock")
    }
}
