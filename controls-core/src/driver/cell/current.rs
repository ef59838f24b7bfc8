//! Lets a future see that it is being polled by a unit's own task.
//!
//! That task is woken by every command, so such a future need not register a waker. This saves an
//! idle child an allocation, and each wait for a cancel two turns at the cell's lock.

use std::cell::Cell;
use std::ptr;
use std::task::{RawWakerVTable, Waker};

use super::UnitCell;

/// A cell, and the two pointers that `Waker::will_wake` compares. None is ever dereferenced.
type Identity = (*const UnitCell, *const (), *const RawWakerVTable);

thread_local! {
    static CURRENT: Cell<Identity> = const { Cell::new((ptr::null(), ptr::null(), ptr::null())) };
}

fn identity(cell: &UnitCell, waker: &Waker) -> Identity {
    (cell, waker.data(), waker.vtable())
}

/// Marks this thread as polling a unit's task, until it is dropped.
pub(in crate::driver) struct CurrentTask {
    outer: Identity,
}

impl CurrentTask {
    /// `waker` must have been registered as the waker of the cell's task.
    pub(in crate::driver) fn enter(cell: &UnitCell, waker: &Waker) -> Self {
        Self {
            outer: CURRENT.replace(identity(cell, waker)),
        }
    }

    pub(in crate::driver) fn is(cell: &UnitCell, waker: &Waker) -> bool {
        CURRENT.get() == identity(cell, waker)
    }
}

impl Drop for CurrentTask {
    fn drop(&mut self) {
        CURRENT.set(self.outer);
    }
}
