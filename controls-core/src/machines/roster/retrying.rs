//! Ending one backoff, or all of them.

use super::Roster;
use crate::machines::unit::Unit;
use crate::values::{ChildState, Instant, UnitId};

/// A sweep that ends the backoffs which had begun when it was asked for.
#[derive(Debug)]
pub(super) struct MassRetry {
    asked: Instant,
    next_slot: u32,
}

impl<P: Default> Roster<P> {
    /// Returns whether the unit was in a backoff.
    pub(in crate::machines) fn end_backoff(&mut self, id: UnitId, now: Instant) -> bool {
        self.end_backoff_begun_by(Instant::NEVER, id, now)
    }

    pub(in crate::machines) fn end_backoffs(&mut self, now: Instant) {
        self.mass_retry = (self.counts.of(ChildState::Backoff) > 0).then_some(MassRetry {
            asked: now,
            next_slot: 0,
        });
    }

    pub(super) fn sweep_backoffs(&mut self, now: Instant) {
        let Some(MassRetry { asked, next_slot }) = self.mass_retry else {
            return;
        };
        let (slots, rest) = self.table.batch_from(next_slot);
        self.mass_retry = rest.map(|next_slot| MassRetry { asked, next_slot });
        for slot in slots {
            if let Some(id) = self.table.id_at(slot) {
                self.end_backoff_begun_by(asked, id, now);
            }
        }
    }

    fn end_backoff_begun_by(&mut self, began_by: Instant, id: UnitId, now: Instant) -> bool {
        let backs_off = self
            .unit(id)
            .is_some_and(|unit| unit.backs_off(began_by, now));
        backs_off && self.change(id, now, Unit::end_backoff).is_some()
    }
}
