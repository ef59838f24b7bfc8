use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::iter::FusedIterator;

use super::status::ChildStatus;

/// Every unit of one owner at one moment, in attach order. It is cheap to clone.
///
/// ```
/// fn restarts(workers: &controls_core::Supervisor) -> u64 {
///     workers.health().iter().map(|child| u64::from(child.restarts)).sum()
/// }
/// ```
#[derive(Clone, Default)]
pub struct Health(pub(crate) Arc<Vec<ChildStatus>>);

impl Health {
    /// The number of units.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no units.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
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

    fn next(&mut self) -> Option<ChildStatus> {
        let status = self.snapshot.0.get(self.next)?;
        self.next += 1;
        Some(status.clone())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.snapshot.len() - self.next;
        (left, Some(left))
    }
}

impl ExactSizeIterator for Statuses {}

impl FusedIterator for Statuses {}
