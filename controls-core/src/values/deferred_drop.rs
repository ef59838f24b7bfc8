//! Keeps the destructor of a user's error from running under a lock.
//!
//! A machine drops errors like any other value, as when a new error replaces a unit's last one. But
//! a destructor is the user's code, and may call back into the owner that is locked. So the driver
//! holds a [`DeferDrops`] while it has the lock, and calls [`next_deferred`] afterwards.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

type BoxError = Box<dyn std::error::Error + Send + Sync>;

// These are empty between updates. With no destructor, they also work while the thread exits.
thread_local! {
    static IS_DEFERRING: Cell<bool> = const { Cell::new(false) };
    /// Each restart drops one error, and must not allocate for it.
    static FIRST: Cell<ManuallyDrop<Option<BoxError>>> = const { Cell::new(ManuallyDrop::new(None)) };
    static REST: RefCell<ManuallyDrop<Vec<BoxError>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

fn replace_first(error: Option<BoxError>) -> Option<BoxError> {
    ManuallyDrop::into_inner(FIRST.replace(ManuallyDrop::new(error)))
}

/// While this exists, the errors that are dropped on its thread are collected. It does not nest.
pub(crate) struct DeferDrops(());

impl DeferDrops {
    pub(crate) fn begin() -> Self {
        IS_DEFERRING.set(true);
        Self(())
    }
}

impl Drop for DeferDrops {
    fn drop(&mut self) {
        IS_DEFERRING.set(false);
    }
}

/// Drops `error`, unless this thread has a [`DeferDrops`].
#[inline(always)]
pub(super) fn drop_error(error: BoxError) {
    if let Some(earlier) = IS_DEFERRING
        .get()
        .then(|| replace_first(Some(error)))
        .flatten()
    {
        REST.with_borrow_mut(|rest| rest.push(earlier));
    }
}

/// Takes one of the errors that this thread has collected.
#[inline(always)]
pub(crate) fn next_deferred() -> Option<BoxError> {
    let error = replace_first(None)?;
    if REST.with_borrow(|rest| rest.capacity() > 0) {
        refill_first();
    }
    Some(error)
}

#[cold]
fn refill_first() {
    REST.with_borrow_mut(|rest| match rest.pop() {
        Some(error) => _ = replace_first(Some(error)),
        None => **rest = Vec::new(),
    });
}
