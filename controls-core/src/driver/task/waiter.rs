use std::sync::Arc;
use std::task::{self, Poll};

use crate::driver::cell::CurrentTask;
use crate::driver::owner::UnitRef;

/// Waits for something about a unit: its cancel, the close of its scope, or its exit.
pub(in crate::driver) struct Waiter {
    pub(in crate::driver) unit: Arc<UnitRef>,
    /// Its slot among the cell's waiters, if it ever needed one.
    key: Option<u32>,
}

impl Waiter {
    pub(in crate::driver) fn new(unit: Arc<UnitRef>) -> Self {
        Self { unit, key: None }
    }

    #[inline]
    pub(in crate::driver) fn poll_until<T>(
        &mut self,
        cx: &task::Context<'_>,
        read: impl Fn(&UnitRef) -> Option<T>,
    ) -> Poll<T> {
        let mut found = read(&self.unit);
        if found.is_none() && !CurrentTask::is(&self.unit.cell, cx.waker()) {
            self.unit.cell.register_waiter(&mut self.key, cx.waker());
            found = read(&self.unit);
        }
        found.map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            self.unit.cell.remove_waiter(key);
        }
    }
}
