//! What a reconcile needs to know of each child. A supervisor that never reconciles stores none.

use alloc::vec::Vec;

use crate::machines::output::ReconcileId;
use crate::machines::unit_set::is_mostly_unused;
use crate::values::UnitId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Mark {
    pub(super) revision: u64,
    /// The latest reconcile that must not change the child any more.
    pub(super) reconcile: ReconcileId,
}

/// The marks, by the slots of the children.
#[derive(Debug, Default)]
pub(super) struct Marks(Vec<Mark>);

impl Marks {
    pub(super) fn get(&self, id: UnitId) -> Mark {
        self.0.get(id.slot as usize).copied().unwrap_or_default()
    }

    /// A new child must be given its mark, since its slot may hold an old one.
    pub(super) fn set(&mut self, id: UnitId, mark: Mark) {
        let slot = id.slot as usize;
        if slot >= self.0.len() && mark != Mark::default() {
            self.0.resize(slot + 1, Mark::default());
        }
        if let Some(stored) = self.0.get_mut(slot) {
            *stored = mark;
        }
    }

    pub(super) fn truncate(&mut self, slots: usize) {
        self.0.truncate(slots);
        if is_mostly_unused(self.0.len(), self.0.capacity()) {
            self.0.shrink_to(self.0.len() * 2);
        }
    }
}
