use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use super::{Callback, Machine, Owner};
use crate::driver::runtime::Runtime;
use crate::machines::reports::Cause;

thread_local! {
    /// The owners whose last handles were dropped by the stop of another, which is still on the stack.
    /// The limit on nesting applies only to owners that run, so a chain of others can have any length.
    static DROPPED: RefCell<Option<Vec<Arc<Owner>>>> = const { RefCell::new(None) };
}

/// What the clones of a `Supervisor` or a `Controller` share. Dropping it begins an ordinary stop.
pub(in crate::driver) struct Handle(Arc<Owner>);

impl Handle {
    pub(in crate::driver) fn new(
        runtime: Runtime,
        machine: Machine,
        on_failure: Option<Callback>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|handle| {
            Self(Arc::new(Owner::new(
                runtime,
                handle.clone(),
                machine,
                on_failure,
            )))
        })
    }

    /// If the last handle is gone, the owner is stopping, and one more handle changes nothing.
    pub(in crate::driver) fn of(owner: &Arc<Owner>) -> Arc<Self> {
        owner
            .handle
            .upgrade()
            .unwrap_or_else(|| Arc::new(Self(owner.clone())))
    }
}

impl Deref for Handle {
    type Target = Arc<Owner>;

    fn deref(&self) -> &Arc<Owner> {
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
        while let Some(owner) = DROPPED.with_borrow_mut(|dropped| dropped.as_mut()?.pop()) {
            owner.shut_down(Cause::HandlesDropped);
        }
        DROPPED.set(None);
    }
}
