use std::sync::Arc;
use std::task::{self, Poll};

use slab::Slab;

use super::Cell;

/// More places than this are given back once a burst of waiters is over, since each order visits all.
const PLACES_KEPT: usize = 64;

/// Waits for something about a unit: its cancel, its scope's close, or its end.
pub(in crate::driver) struct Waiter {
    pub(in crate::driver) cell: Arc<Cell>,
    /// Its place among the cell's further waiters, if it ever needed one.
    key: Option<u32>,
}

impl Waiter {
    #[inline]
    pub(in crate::driver) fn new(cell: Arc<Cell>) -> Self {
        Self { cell, key: None }
    }

    #[inline]
    pub(in crate::driver) fn poll_until<T>(
        &mut self,
        cx: &task::Context<'_>,
        read: impl Fn(&Cell) -> Option<T>,
    ) -> Poll<T> {
        let found = read(&self.cell).or_else(|| {
            // The usual waiter is inside the unit's own task, which every order wakes anyway.
            if !self.cell.wakes(cx.waker()) {
                self.register(cx);
            }
            read(&self.cell)
        });
        found.map_or(Poll::Pending, Poll::Ready)
    }

    fn register(&mut self, cx: &task::Context<'_>) {
        let waker = cx.waker().clone();
        let mut watchers = self.cell.watchers.lock();
        let waiters = &mut watchers.others.get_or_insert_default().waiters;
        let key = *self.key.get_or_insert_with(|| waiters.insert(None) as u32);
        let former = waiters[key as usize].replace(waker);
        drop(watchers);
        drop(former);
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if let Some(key) = self.key {
            let former = self.cell.watchers.lock().others.as_mut().map(|others| {
                let former = others.waiters.remove(key as usize);
                if others.waiters.is_empty() && others.waiters.capacity() > PLACES_KEPT {
                    others.waiters = Slab::new();
                }
                former
            });
            drop(former);
        }
    }
}
