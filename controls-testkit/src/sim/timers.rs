//! The queue of timers. It lives under the clock's lock, so it hands wakers back to its caller.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::task::Waker;

use controls_core::Instant;
use slab::Slab;

/// Ids sort by age, so timers that are due together fire in the order in which they were added.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TimerId {
    serial: u64,
    slot: usize,
}

#[derive(Default)]
pub(super) struct Timers {
    /// A heap cannot remove from its middle, so a removed timer stays until it reaches the top or
    /// most entries are stale. The top entry is always live.
    queue: BinaryHeap<Reverse<(Instant, TimerId)>>,
    wakers: Slab<(u64, Waker)>,
    last_serial: u64,
}

impl Timers {
    pub(super) fn next(&self) -> Option<Instant> {
        self.queue.peek().map(|Reverse((at, _))| *at)
    }

    pub(super) fn add(&mut self, at: Instant, waker: Waker) -> TimerId {
        self.last_serial += 1;
        let (serial, slot) = (
            self.last_serial,
            self.wakers.insert((self.last_serial, waker)),
        );
        let id = TimerId { serial, slot };
        self.queue.push(Reverse((at, id)));
        id
    }

    /// Sets a timer's waker, and returns the one that the caller must drop outside the lock.
    pub(super) fn replace(&mut self, id: TimerId, waker: Waker) -> Option<Waker> {
        Some(if is_live(&self.wakers, id) {
            std::mem::replace(&mut self.wakers[id.slot].1, waker)
        } else {
            waker
        })
    }

    pub(super) fn take_due(&mut self, time: Instant) -> Option<Waker> {
        let &Reverse((_, id)) = self.queue.peek().filter(|Reverse((at, _))| *at <= time)?;
        self.remove(id)
    }

    pub(super) fn remove(&mut self, id: TimerId) -> Option<Waker> {
        let (_, waker) = is_live(&self.wakers, id).then(|| self.wakers.remove(id.slot))?;
        let is_kept = |Reverse((_, id)): &Reverse<(Instant, TimerId)>| is_live(&self.wakers, *id);
        if self.queue.len() > 2 * self.wakers.len() {
            self.queue.retain(is_kept);
        }
        while self.queue.len() > self.wakers.len() && !self.queue.peek().is_some_and(is_kept) {
            self.queue.pop();
        }
        Some(waker)
    }
}

fn is_live(wakers: &Slab<(u64, Waker)>, id: TimerId) -> bool {
    wakers
        .get(id.slot)
        .is_some_and(|(serial, _)| *serial == id.serial)
}
