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
pub(super) struct TimerQueue {
    heap: BinaryHeap<Reverse<(Instant, UnitId)>>,
    pub(super) is_paused: bool,
}

impl TimerQueue {
    pub(super) fn first(&self) -> Option<(Instant, UnitId)> {
        self.heap
            .peek()
            .filter(|_| !self.is_paused)
            .map(|entry| entry.0)
    }

    /// The timer of the unit `id` has changed to `at`.
    pub(super) fn update<D>(&mut self, id: UnitId, at: Instant, table: &Table<D>) {
        let is_current =
            |&Reverse((at, id)): &_| table.get(id).is_some_and(|(unit, _)| unit.timer() == at);
        while self.heap.peek().is_some_and(|first| !is_current(first)) {
            self.heap.pop();
        }
        if at != Instant::NEVER {
            self.heap.push(Reverse((at, id)));
        }
        if self.heap.len() > 2 * table.slots() as usize {
            let mut entries = core::mem::take(&mut self.heap).into_vec();
            entries.retain(is_current);
            entries.sort_unstable();
            entries.dedup();
            self.heap = entries.into();
        }
        if is_mostly_unused(self.heap.len(), self.heap.capacity()) {
            self.heap.shrink_to(self.heap.len() * 2);
        }
    }
}
