//! The results that callers wait for: of a reconcile, and of a supervisor's stop.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::effects::Effects;
use super::{Owner, logging};
use crate::machines::ReconcileId;
use crate::machines::reports::{Reconciled, StopReport};
use crate::values::Error;

type Reply = Result<Reconciled, Error>;

#[derive(Default)]
pub(in crate::driver) struct Reconciles {
    /// One entry for each [`PendingReconcile`].
    replies: BTreeMap<ReconcileId, Option<Reply>>,
    /// How many the machine has yet to reply to.
    unfinished: usize,
}

impl Reconciles {
    pub(in crate::driver) fn any_unfinished(&self) -> bool {
        self.unfinished > 0
    }

    pub(in crate::driver) fn begin(
        &mut self,
        owner: &Arc<Owner>,
        id: ReconcileId,
    ) -> PendingReconcile {
        self.unfinished += 1;
        self.replies.insert(id, None);
        PendingReconcile {
            owner: owner.clone(),
            id,
        }
    }

    pub(super) fn reply(&mut self, id: ReconcileId, reply: Reply, effects: &mut Effects) {
        self.unfinished -= 1;
        match self.replies.get_mut(&id) {
            Some(slot) => (*slot, effects.changed) = (Some(reply), true),
            None => effects.discard(reply),
        }
    }
}

pub(in crate::driver) struct PendingReconcile {
    owner: Arc<Owner>,
    id: ReconcileId,
}

impl PendingReconcile {
    pub(in crate::driver) async fn wait(self) -> Reply {
        self.owner
            .wait_for(|locked| locked.reconciles.replies.get_mut(&self.id)?.take())
            .await
    }
}

impl Drop for PendingReconcile {
    fn drop(&mut self) {
        let unread = self.owner.lock().reconciles.replies.remove(&self.id);
        self.owner.runtime.discard(unread);
    }
}

/// While one of these exists, the problems of a stop are left to the report. They are logged if
/// nobody reads it after all.
pub(in crate::driver) struct PendingStopReport(Arc<Owner>);

impl PendingStopReport {
    pub(in crate::driver) fn new(owner: &Arc<Owner>) -> Self {
        owner.lock().log.report_readers += 1;
        Self(owner.clone())
    }

    pub(in crate::driver) async fn wait(self) -> StopReport {
        let read = self.0.wait_for(|locked| {
            let report = locked
                .machine
                .supervisor()
                .report()
                .filter(|_| locked.is_torn_down)?;
            locked.log.has_unread_problem = false;
            Some(report.clone())
        });
        read.await
    }
}

impl Drop for PendingStopReport {
    fn drop(&mut self) {
        let mut locked = self.0.lock();
        locked.log.report_readers -= 1;
        let unread = logging::unread_report(&mut locked);
        drop(locked);
        unread
            .into_iter()
            .for_each(|entry| entry.log(&self.0.runtime));
    }
}
