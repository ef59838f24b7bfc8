//! Keeps the destructor of a user's error from running under a lock.
//!
//! A machine drops errors like any other value, as when a new error replaces a unit's last one. But
//! a destructor is the user's code, and may call back into the owner that is locked. So the driver
//! holds a [`DeferDrops`] around each lock, and drops the errors afterwards.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use super::BoxError;

thread_local! {
    static MODE: Cell<Mode> = const { Cell::new(Mode::DropNow) };
    /// This is empty outside a guard. With no destructor, it also works while the thread exits.
    static DEFERRED: RefCell<ManuallyDrop<Errors>> = const { RefCell::new(ManuallyDrop::new(Errors::NONE)) };
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    DropNow,
    Defer,
    HasDeferred,
}

/// The first error is inline, since each restart drops one and must not allocate.
pub(crate) struct Errors {
    pub(crate) first: Option<BoxError>,
    pub(crate) rest: Vec<BoxError>,
}

impl Errors {
    const NONE: Self = Self {
        first: None,
        rest: Vec::new(),
    };
}

/// While this exists, the errors that are dropped on its thread are collected. It does not nest.
pub(crate) struct DeferDrops(());

impl DeferDrops {
    pub(crate) fn begin() -> Self {
        MODE.set(Mode::Defer);
        Self(())
    }

    /// Returns the collected errors, if there are any.
    pub(crate) fn finish(self) -> Option<Errors> {
        let take =
            |errors: &mut ManuallyDrop<Errors>| std::mem::replace(&mut **errors, Errors::NONE);
        (MODE.get() == Mode::HasDeferred).then(|| DEFERRED.with_borrow_mut(take))
    }
}

impl Drop for DeferDrops {
    fn drop(&mut self) {
        MODE.set(Mode::DropNow);
    }
}

/// Drops `error`, now or when this thread's [`DeferDrops`] is finished.
pub(super) fn drop_error(error: BoxError) {
    if MODE.get() != Mode::DropNow {
        MODE.set(Mode::HasDeferred);
        DEFERRED.with_borrow_mut(|errors| match errors.first {
            None => errors.first = Some(error),
            Some(_) => errors.rest.push(error),
        });
    }
}
