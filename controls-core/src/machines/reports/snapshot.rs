use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::iter::FusedIterator;

use super::status::ChildStatus;
use crate::values::{ChildState, Instant, Name, UnitId};

/// Every unit of one owner at one moment, in attach order. It is cheap to clone.
///
/// ```
/// fn restarts(workers: &controls_core::Supervisor) -> u64 {
///     workers.health().iter().map(|child| u64::from(child.restarts)).sum()
/// }
/// ```
#[derive(Clone, Default)]
pub struct Health(Arc<Snapshot>);

#[derive(Default)]
pub(in crate::machines) struct Snapshot {
    entries: Vec<Entry>,
    full: Vec<ChildStatus>,
}

/// Most units have no error, restart or detail. Storing less for them makes a snapshot a third cheaper.
enum Entry {
    Brief {
        id: UnitId,
        name: Name,
        state: ChildState,
        since: Instant,
        ready: bool,
    },
    /// An index into `full`.
    Full(usize),
}

impl Snapshot {
    pub(in crate::machines) fn with_capacity(units: usize) -> Self {
        Self {
            entries: Vec::with_capacity(units),
            full: Vec::new(),
        }
    }

    /// Adds a unit whose status is [brief](ChildStatus::brief).
    pub(in crate::machines) fn push_brief(
        &mut self,
        id: UnitId,
        name: Name,
        state: ChildState,
        since: Instant,
        ready: bool,
    ) {
        self.entries.push(Entry::Brief {
            id,
            name,
            state,
            since,
            ready,
        });
    }

    pub(in crate::machines) fn push(&mut self, status: ChildStatus) {
        self.entries.push(Entry::Full(self.full.len()));
        self.full.push(status);
    }

    pub(in crate::machines) fn finish(self) -> Health {
        Health(Arc::new(self))
    }
}

impl Health {
    /// The number of units.
    pub fn len(&self) -> usize {
        self.0.entries.len()
    }

    /// Whether there are no units.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The status of each unit, in attach order.
    pub fn iter(&self) -> Statuses {
        self.clone().into_iter()
    }
}

impl IntoIterator for Health {
    type Item = ChildStatus;
    type IntoIter = Statuses;

    fn into_iter(self) -> Statuses {
        Statuses {
            snapshot: self,
            next: 0,
        }
    }
}

impl IntoIterator for &Health {
    type Item = ChildStatus;
    type IntoIter = Statuses;

    fn into_iter(self) -> Statuses {
        self.iter()
    }
}

impl fmt::Debug for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

/// An iterator over a [`Health`] snapshot.
#[derive(Clone, Debug)]
pub struct Statuses {
    snapshot: Health,
    next: usize,
}

impl Iterator for Statuses {
    type Item = ChildStatus;

    #[inline(always)]
    fn next(&mut self) -> Option<ChildStatus> {
        let Snapshot { entries, full } = &*self.snapshot.0;
        let entry = entries.get(self.next)?;
        self.next += 1;
        Some(match *entry {
            Entry::Brief {
                id,
                ref name,
                state,
                since,
                ready,
            } => ChildStatus::brief(id, name.clone(), state, since, ready),
            Entry::Full(index) => full[index].clone(),
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.snapshot.len() - self.next;
        (left, Some(left))
    }
}

impl ExactSizeIterator for Statuses {}

impl FusedIterator for Statuses {}
