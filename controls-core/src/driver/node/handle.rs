use std::ops::Deref;
use std::sync::Arc;

use super::{Callback, Machine, Node};
use crate::driver::runtime::Runtime;
use crate::machines::reports::Cause;
use crate::values::StopReason;

/// What the clones of a `Supervisor` or a `Controller` share. Dropping it begins an ordinary stop.
pub(in crate::driver) struct Handle(Arc<Node>);

impl Handle {
    pub(in crate::driver) fn new(
        runtime: Runtime,
        machine: Machine,
        on_failure: Option<Callback>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|handle| {
            Self(Arc::new(Node::new(
                runtime,
                handle.clone(),
                machine,
                on_failure,
            )))
        })
    }

    /// If the last handle is gone, the node is stopping, and one more handle changes nothing.
    pub(in crate::driver) fn of(node: &Arc<Node>) -> Arc<Self> {
        node.handle
            .upgrade()
            .unwrap_or_else(|| Arc::new(Self(node.clone())))
    }
}

impl Deref for Handle {
    type Target = Arc<Node>;

    #[inline]
    fn deref(&self) -> &Arc<Node> {
        &self.0
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.shut_down(Cause::HandlesDropped);
    }
}

impl Node {
    /// Begins a stop within the owner's own time-outs, unless one is under way.
    pub(in crate::driver) fn shut_down(self: &Arc<Self>, cause: Cause) {
        self.update(|locked, now| {
            locked.machine.stop(cause, StopReason::Shutdown, None, now);
            locked.machine.tick(now);
        });
    }
}
