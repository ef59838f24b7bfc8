use std::sync::{Arc, OnceLock};

use super::Cell;
use super::cell::Scope;
use crate::driver::node::Node;

/// Keeps a run from counting as ended until it is dropped, since dropping a future cannot wait for
/// what that future started.
pub(in crate::driver) struct Link {
    cell: Arc<Cell>,
    /// Where a nested owner is listed: in the cell, and in the unit's owner.
    listed: OnceLock<(usize, usize)>,
    is_subtask: bool,
}

/// Keeps a run from counting as ended, from [`Context::hold`](crate::Context::hold).
#[must_use = "the run is held only until this is dropped"]
pub struct RunGuard(pub(super) Link);

impl std::fmt::Debug for RunGuard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("RunGuard").field(&self.0.cell.name).finish()
    }
}

impl Link {
    /// `None` if the scope has closed.
    pub(super) fn new(cell: &Arc<Cell>, scope: Scope) -> Option<Self> {
        Self::open(cell, scope, false)
    }

    /// The same, and counted among the scope's subtasks.
    pub(super) fn for_subtask(cell: &Arc<Cell>, scope: Scope) -> Option<Self> {
        Self::open(cell, scope, true)
    }

    fn open(cell: &Arc<Cell>, scope: Scope, is_subtask: bool) -> Option<Self> {
        let mut watchers = cell.watchers.lock();
        (cell.scope() == (scope, None)).then(|| {
            let others = watchers.others.get_or_insert_default();
            others.links += 1;
            if is_subtask {
                others.subtasks.add();
            }
            Self {
                cell: cell.clone(),
                listed: OnceLock::new(),
                is_subtask,
            }
        })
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
        let emptied = self.is_subtask.then(|| others.subtasks.remove()).flatten();
        others.links -= 1;
        let was_last = others.links == 0;
        let task = was_last
            .then(|| self.cell.take_task(&mut watchers))
            .flatten();
        drop(watchers);
        drop(node);
        if let Some(emptied) = emptied {
            emptied.notify(usize::MAX);
        }
        task.into_iter().for_each(std::task::Waker::wake);
    }
}

impl Cell {
    pub(super) fn has_links(&self) -> bool {
        self.watchers
            .lock()
            .others
            .as_ref()
            .is_some_and(|others| others.links > 0)
    }
}
