use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use super::{Callback, Machine, Node};
use crate::driver::runtime::Runtime;
use crate::machines::reports::Cause;
use crate::values::{State, StopReason};

thread_local! {
    /// The owners whose last handles were dropped by the stop of another, which is still on the stack.
    /// The limit on nesting applies only to owners that run, so a chain of others can have any length.
    static DROPPED: RefCell<Option<Vec<Arc<Node>>>> = const { RefCell::new(None) };
}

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
        let is_outermost = DROPPED.try_with(|dropped| match &mut *dropped.borrow_mut() {
            Some(waiting) => {
                waiting.push(self.0.clone());
                false
            }
            idle => {
                *idle = Some(Vec::new());
                true
            }
        });
        let _rest = (is_outermost == Ok(true)).then(|| StopDropped);
        if is_outermost != Ok(false) {
            self.0.shut_down(Cause::HandlesDropped);
        }
    }
}

/// Stops the owners in [`DROPPED`] when it is dropped, so that a panic does not skip them.
struct StopDropped;

impl Drop for StopDropped {
    fn drop(&mut self) {
        while let Some(node) = DROPPED.with_borrow_mut(|dropped| dropped.as_mut()?.pop()) {
            node.shut_down(Cause::HandlesDropped);
        }
        DROPPED.set(None);
    }
}

impl Node {
    /// Begins a stop within the owner's own time-outs, unless one is under way.
    pub(in crate::driver) fn shut_down(self: &Arc<Self>, cause: Cause) {
        let mut is_discarded = self.update(|locked, now| {
            // Each reconcile drops the children that are unchanged. Running the cleanups of such a
            // spare copy could undo the work of the one that runs.
            let is_discarded = cause == Cause::HandlesDropped
                && locked.is_component
                && locked.machine.state() == State::New;
            if is_discarded {
                locked.machine.roster_mut().discard_unstarted();
            }
            locked.machine.stop(cause, StopReason::Shutdown, None, now);
            locked.machine.tick(now);
            is_discarded
        });
        // Whoever drops it takes all that it holds as gone.
        while is_discarded {
            is_discarded = self.update(|locked, now| {
                locked.machine.tick(now);
                !locked.machine.has_ended()
            });
        }
    }
}
