//! Tells aborted units that are merely queued from those whose threads are stuck.
//!
//! Units with the same deadline form a group. A group is abandoned once [`ABANDON_AFTER`] has passed
//! with no progress in it or in an earlier one, which the executor serves first. Later groups do not
//! count, or a steady stream of aborts would put the abandonment off for ever.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use crate::policy::ABANDON_AFTER;
use crate::values::{Instant, UnitId};

#[derive(Debug, Default)]
pub(super) struct AbortWatch {
    groups: BTreeMap<Instant, Group>,
}

#[derive(Debug, Default)]
struct Group {
    /// This still lists those that have confirmed.
    members: Vec<UnitId>,
    unconfirmed: usize,
    last_progress: Instant,
}

impl AbortWatch {
    pub(super) fn insert(&mut self, id: UnitId, deadline: Instant, now: Instant) {
        let group = self.groups.entry(deadline).or_default();
        group.members.push(id);
        group.unconfirmed += 1;
        self.note_progress(deadline, now);
    }

    pub(super) fn note_progress(&mut self, deadline: Instant, now: Instant) {
        if let Some((_, group)) = self.groups.range_mut(deadline..).next() {
            group.last_progress = group.last_progress.max(now);
        }
    }

    /// One member of the group has confirmed or been abandoned.
    pub(super) fn remove(&mut self, deadline: Instant) {
        let Some(group) = self.groups.get_mut(&deadline) else {
            return;
        };
        group.unconfirmed -= 1;
        if group.unconfirmed == 0 {
            let last_progress = group.last_progress;
            self.groups.remove(&deadline);
            self.note_progress(deadline, last_progress);
        }
    }

    pub(super) fn next_deadline(&self) -> Instant {
        self.groups
            .first_key_value()
            .map_or(Instant::NEVER, |(_, group)| {
                group.last_progress + ABANDON_AFTER
            })
    }

    /// A member of a group whose time is up, with the group's deadline. It may have confirmed.
    pub(super) fn pop_overdue(&mut self, now: Instant) -> Option<(UnitId, Instant)> {
        let overdue = self.next_deadline() <= now;
        let mut first = self.groups.first_entry().filter(|_| overdue)?;
        Some((first.get_mut().members.pop()?, *first.key()))
    }
}
