use std::sync::{Arc, OnceLock};

use super::Cell;
use super::cell::Scope;
use super::holders::Holder;
use super::wakes::Watchers;
use crate::driver::node::Node;
use crate::values::BoxError;

/// Keeps a run from counting as ended until it is dropped, since dropping a future cannot wait for
/// what that future started.
pub(in crate::driver) struct Link {
    cell: Arc<Cell>,
    /// Where a nested owner is listed: in the cell, and in the unit's owner.
    listed: OnceLock<(usize, usize)>,
    holder: Holder,
    scope: Scope,
}

/// Keeps a run from counting as ended, from [`Context::hold`](crate::Context::hold).
#[must_use = "the run is held only until this is dropped"]
pub struct RunGuard(pub(super) Link);

impl RunGuard {
    /// Lets the run go, with an error that came too late to be its result. It counts as an error
    /// of the unit's stop.
    pub fn fail(self, error: impl Into<BoxError>) {
        self.0.cell.cleanup_failed(error);
    }
}

impl std::fmt::Debug for RunGuard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("RunGuard").field(&self.0.cell.name).finish()
    }
}

impl Link {
    pub(super) fn new(cell: &Arc<Cell>, scope: Scope, holder: Holder) -> Option<Self> {
        let mut watchers = cell.watchers.lock();
        (cell.is_open(scope)).then(|| Self::add(&mut watchers, cell, scope, holder))
    }

    /// A further link to the same run, for what the nested owner behind this one has abandoned.
    pub(in crate::driver) fn for_abandoned(&self) -> Self {
        let mut watchers = self.cell.watchers.lock();
        Self::add(
            &mut watchers,
            &self.cell,
            self.scope,
            Holder::AbandonedBeneath,
        )
    }

    fn add(watchers: &mut Watchers, cell: &Arc<Cell>, scope: Scope, holder: Holder) -> Self {
        watchers
            .others
            .get_or_insert_default()
            .holders
            .add(holder, scope);
        Self {
            cell: cell.clone(),
            listed: OnceLock::new(),
            holder,
            scope,
        }
    }

    pub(super) fn scope(&self) -> Scope {
        self.scope
    }

    pub(super) fn holder(&self) -> Holder {
        self.holder
    }

    pub(in crate::driver) fn cell(&self) -> &Arc<Cell> {
        &self.cell
    }

    /// Lets the unit's orders reach `node`, which the unit's owner lists under `key_in_owner`.
    pub(in crate::driver) fn adopt(&self, node: Arc<Node>, key_in_owner: usize) {
        let key_in_cell = self
            .cell
            .watchers
            .lock()
            .others
            .get_or_insert_default()
            .nested
            .insert(node);
        self.listed.get_or_init(|| (key_in_cell, key_in_owner));
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let listed = self.listed.take();
        if let Some((_, key_in_owner)) = listed {
            self.cell.node.forget_nested(key_in_owner);
        }
        let mut watchers = self.cell.watchers.lock();
        let others = watchers.others.get_or_insert_default();
        let node = listed.map(|(key_in_cell, _)| others.nested.remove(key_in_cell));
        let (was_last, emptied) = others.holders.remove(self.holder, self.scope);
        let task = was_last
            .then(|| self.cell.take_task(&mut watchers))
            .flatten();
        drop(watchers);
        if node.is_some_and(|node| node.has_trouble()) {
            self.cell.update_trouble_beneath();
        }
        if let Some(emptied) = emptied {
            emptied.notify(usize::MAX);
        }
        task.into_iter().for_each(std::task::Waker::wake);
    }
}
