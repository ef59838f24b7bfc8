//! The timers of an owner's units, earliest first.

use alloc::collections::BinaryHeap;
use core::cmp::Reverse;

use super::table::{Table, is_mostly_unused};
use crate::values::{Instant, UnitId};

/// A heap, which costs a backoff a tenth less in all than a sorted set does.
///
/// An entry is stale once its unit has another timer. The first entry never is, and the stale ones
/// are removed when they outnumber the units.
#[derive(Debug, Default)]
pub(super) struct TimerQueue(BinaryHeap<Reverse<(Instant, UnitId)>>);

impl TimerQueue {
    pub(super) fn first(&self) -> Option<(Instant, UnitId)> {
        self.0.peek().map(|entry| entry.0)
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    /// The timer of the unit `id` has changed to `at`.
    pub(super) fn update<D>(&mut self, id: UnitId, at: Instant, table: &Table<D>) {
        let is_current =
            |&Reverse((at, id)): &_| table.get(id).is_some_and(|(unit, _)| unit.timer() == at);
        while self.0.peek().is_some_and(|first| !is_current(first)) {
            self.0.pop();
        }
        if at != Instant::NEVER {
            self.0.push(Reverse((at, id)));
        }
        if self.0.len() > 2 * table.slots() as usize {
            let mut entries = core::mem::take(&mut self.0).into_vec();
            entries.retain(is_current);
            entries.sort_unstable();
            entries.dedup();
            self.0 = entries.into();
        }
        if is_mostly_unused(self.0.len(), self.0.capacity()) {
            self.0.shrink_to(self.0.len() * 2);
        }
    }
}
