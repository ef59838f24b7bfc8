//! Ending one backoff, or all of them.

use super::Units;
use crate::machines::unit::Unit;
use crate::values::{ChildState, Instant, UnitId};

/// A sweep over all slots, which ends the backoffs that had begun when it was requested.
#[derive(Debug)]
pub(super) struct RetryAll {
    requested_at: Instant,
    next_slot: u32,
}

impl<D: Default> Units<D> {
    /// Returns whether the unit was in a backoff.
    pub(in crate::machines) fn retry(&mut self, id: UnitId, now: Instant) -> bool {
        self.end_backoff_begun_by(Instant::NEVER, id, now)
    }

    pub(in crate::machines) fn retry_all(&mut self, now: Instant) {
        let sweep = RetryAll {
            requested_at: now,
            next_slot: 0,
        };
        self.retry_all = (self.counts.of(ChildState::Backoff) > 0).then_some(sweep);
    }

    /// Takes the sweep one slot further. False if there is none.
    pub(super) fn retry_next(&mut self, now: Instant) -> bool {
        let Some(RetryAll {
            requested_at,
            next_slot: slot,
        }) = self.retry_all
        else {
            return false;
        };
        let next_slot = slot + 1;
        self.retry_all = (next_slot < self.table.slots()).then_some(RetryAll {
            requested_at,
            next_slot,
        });
        if let Some(id) = self.table.id_at(slot) {
            self.end_backoff_begun_by(requested_at, id, now);
        }
        true
    }

    fn end_backoff_begun_by(&mut self, began_by: Instant, id: UnitId, now: Instant) -> bool {
        let is_in_backoff = self
            .get(id)
            .is_some_and(|unit| unit.is_in_backoff(began_by, now));
        if is_in_backoff {
            self.update(id, now, Unit::end_backoff);
        }
        is_in_backoff
    }
}
