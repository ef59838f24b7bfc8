//! Tells aborted units that are merely queued from those whose threads are stuck.
//!
//! Units that share a deadline form a cohort. A cohort is given up on once [`ABANDON_AFTER`] has
//! passed with no sign of life from it or from an earlier one, which the executor serves first.
//! Later cohorts do not count, or a steady stream of aborts would put off the verdict for ever.

use std::collections::BTreeMap;

use crate::policy::ABANDON_AFTER;
use crate::values::{Instant, UnitId};

#[derive(Debug, Default)]
pub(super) struct AbortWatch {
    cohorts: BTreeMap<Instant, Cohort>,
}

#[derive(Debug, Default)]
struct Cohort {
    /// This still lists those that have confirmed.
    members: Vec<UnitId>,
    unconfirmed: usize,
    last_sign: Instant,
}

impl AbortWatch {
    pub(super) fn watch(&mut self, id: UnitId, deadline: Instant, now: Instant) {
        let cohort = self.cohorts.entry(deadline).or_default();
        cohort.members.push(id);
        cohort.unconfirmed += 1;
        self.sign_of_life(deadline, now);
    }

    pub(super) fn sign_of_life(&mut self, deadline: Instant, now: Instant) {
        if let Some((_, cohort)) = self.cohorts.range_mut(deadline..).next() {
            cohort.last_sign = cohort.last_sign.max(now);
        }
    }

    /// One member of the cohort has confirmed or been abandoned.
    pub(super) fn release(&mut self, deadline: Instant) {
        let Some(cohort) = self.cohorts.get_mut(&deadline) else {
            return;
        };
        cohort.unconfirmed -= 1;
        if cohort.unconfirmed == 0 {
            let last_sign = cohort.last_sign;
            self.cohorts.remove(&deadline);
            self.sign_of_life(deadline, last_sign);
        }
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Instant {
        self.cohorts
            .first_key_value()
            .map_or(Instant::NEVER, |(_, cohort)| {
                cohort.last_sign + ABANDON_AFTER
            })
    }

    /// A member of a cohort whose time is up, with the cohort's deadline. It may have confirmed.
    pub(super) fn pop_overdue(&mut self, now: Instant) -> Option<(UnitId, Instant)> {
        let overdue = self.next_deadline() <= now;
        let mut first = self.cohorts.first_entry().filter(|_| overdue)?;
        Some((first.get_mut().members.pop()?, *first.key()))
    }
}
