//! The queue of timers. It lives under the clock's lock, so it hands wakers back to its caller.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::task::Waker;

use controls_core::Instant;
use slab::Slab;

/// Ordered by when it was filed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TimerId {
    serial: u64,
    slot: usize,
}

#[derive(Default)]
pub(super) struct Timers {
    /// A removed timer stays here until it comes to the top or is swept. The top is always live.
    queue: BinaryHeap<Reverse<(Instant, TimerId)>>,
    wakers: Slab<(u64, Waker)>,
    filed: u64,
}

impl Timers {
    pub(super) fn next(&self) -> Option<Instant> {
        self.queue.peek().map(|Reverse((at, _))| *at)
    }

    pub(super) fn add(&mut self, at: Instant, waker: Waker) -> TimerId {
        self.filed += 1;
        let (serial, slot) = (self.filed, self.wakers.insert((self.filed, waker)));
        let id = TimerId { serial, slot };
        self.queue.push(Reverse((at, id)));
        id
    }

    /// Returns the waker that is no longer needed.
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
