//! A unit as its owner and its task both know it.

use std::pin::Pin;
use std::sync::Arc;

use super::Owner;
use crate::driver::cell::{LinkKind, Scope, ScopeState, UnitCell};
use crate::driver::runtime::Task;
use crate::machines::Input;
use crate::values::{BoxError, Path, StopReason};

/// A unit's task before it is spawned.
pub(in crate::driver) trait Unspawned: Send {
    fn into_task(self: Pin<Box<Self>>, unit: Arc<UnitRef>) -> Task;
}

/// What the machine stores for each unit.
pub(in crate::driver) enum UnitData {
    Unspawned(Pin<Box<dyn Unspawned>>),
    /// `None` once the task has exited, since the reference points back at the owner.
    Spawned(Option<Arc<UnitRef>>),
}

impl Default for UnitData {
    fn default() -> Self {
        Self::Spawned(None)
    }
}

impl UnitData {
    pub(in crate::driver) fn spawned(&self) -> Option<&Arc<UnitRef>> {
        match self {
            Self::Spawned(unit) => unit.as_ref(),
            Self::Unspawned(_) => None,
        }
    }
}

/// The one allocation that a unit's task, its owner and its contexts share.
pub(in crate::driver) struct UnitRef {
    pub(in crate::driver) owner: Arc<Owner>,
    pub(in crate::driver) cell: UnitCell,
}

impl UnitRef {
    pub(in crate::driver) fn send(&self, input: Input) {
        self.owner.handle_input(self.cell.id, input);
    }

    pub(in crate::driver) fn cleanup_failed(&self, error: impl Into<BoxError>) {
        self.send(Input::CleanupFailed(error.into().into()));
    }

    pub(in crate::driver) fn path(&self) -> Path {
        self.owner.path().join(&self.cell.name)
    }

    /// Why the unit is cancelled, if it is.
    pub(in crate::driver) fn cancel(&self) -> Option<StopReason> {
        self.cell
            .cancel()
            .or_else(|| self.owner.cancel_reason.load())
    }

    /// Why the contexts of `scope` are cancelled, if they are.
    #[inline]
    pub(in crate::driver) fn stop_reason(&self, scope: Scope) -> Option<StopReason> {
        // The cancel is read first: if the scope is still open after that, it was meant for this scope.
        let cancel = self.cancel();
        match self.cell.scope() {
            (latest, _) if latest != scope => Some(StopReason::Ended),
            (_, ScopeState::Open) => cancel,
            (_, ScopeState::Joining) => cancel.or(Some(StopReason::Ended)),
            (_, ScopeState::Closed(reason)) => Some(reason),
        }
    }
}

/// Keeps a run from counting as ended until it is dropped, since dropping a future cannot wait for
/// what that future started.
pub(in crate::driver) struct Link {
    pub(in crate::driver) unit: Arc<UnitRef>,
    pub(in crate::driver) kind: LinkKind,
    pub(in crate::driver) scope: Scope,
}

impl Link {
    /// `None` if the scope is closed.
    pub(in crate::driver) fn new(
        unit: &Arc<UnitRef>,
        scope: Scope,
        kind: LinkKind,
    ) -> Option<Self> {
        unit.cell.add_link(kind, scope).then(|| Self {
            unit: unit.clone(),
            kind,
            scope,
        })
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.unit.cell.remove_link(self.kind, self.scope);
    }
}
