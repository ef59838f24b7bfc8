use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;

use super::table::Rows;
use crate::machines::reports::ChildStatus;

/// Every unit of one owner at one moment, in attach order.
///
/// It shares memory with its owner until that changes, so it is cheap to take and to clone.
///
/// ```
/// fn restarts(workers: &controls_core::Supervisor) -> u64 {
///     workers.health().iter().map(|child| u64::from(child.restarts)).sum()
/// }
/// ```
#[derive(Clone)]
pub struct Health(pub(super) Arc<Rows>);

impl Health {
    /// The number of units.
    pub fn len(&self) -> usize {
        self.0.len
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
            slot: self.0.first,
            left: self.0.len,
            rows: self.0,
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
    rows: Arc<Rows>,
    slot: u32,
    left: usize,
}

impl Iterator for Statuses {
    type Item = ChildStatus;

    #[inline]
    fn next(&mut self) -> Option<ChildStatus> {
        let row = self.rows.at(self.slot)?;
        let id = row.id(self.slot);
        self.slot = row.next;
        self.left -= 1;
        Some(row.unit.status(id))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Statuses {}
impl FusedIterator for Statuses {}
