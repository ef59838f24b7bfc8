//! Who waits on a unit's cell, and how they are woken.
//!
//! Whoever changes an atomic of the cell takes its lock afterwards to find whom to wake, and whoever
//! waits registers under that lock and reads the atomic afterwards. So no wake is lost.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Poll, Waker};

use slab::Slab;
use smallvec::SmallVec;

use super::Cell;
use super::holders::Holders;
use crate::driver::node::Node;
use crate::machines::BATCH;
use crate::values::{Instant, Panic};

#[derive(Default)]
pub(super) struct Watchers {
    task: Option<Waker>,
    pub(super) others: Option<Box<Others>>,
}

/// What most units never have.
#[derive(Default)]
pub(super) struct Others {
    pub(super) waiters: Slab<Option<Waker>>,
    /// The links that keep the run from counting as ended.
    pub(super) holders: Holders,
    pub(super) nested: Slab<Arc<Node>>,
    pub(super) heartbeat: Instant,
    pub(super) subtask_panic: Option<Box<Panic>>,
}

/// The two addresses that `will_wake` compares, in one word.
#[inline]
fn fingerprint(waker: &Waker) -> u64 {
    let vtable = std::ptr::from_ref(waker.vtable()).addr() as u64;
    waker.data().addr() as u64 ^ vtable.rotate_left(32)
}

impl Cell {
    #[inline]
    pub(super) fn watching(&self) -> (Option<Waker>, bool) {
        let mut watchers = self.watchers.lock();
        (self.take_task(&mut watchers), watchers.others.is_some())
    }

    /// The caller must wake the task, once it has let go of `watchers`.
    #[inline]
    pub(super) fn take_task(&self, watchers: &mut Watchers) -> Option<Waker> {
        self.task_waker.store(0, Ordering::Release);
        watchers.task.take()
    }

    /// Whether the next order wakes `waker`, or one has just been given that does.
    #[inline]
    pub(super) fn wakes(&self, waker: &Waker) -> bool {
        self.task_waker.load(Ordering::Acquire) == fingerprint(waker)
    }

    /// Whether only the owner and the task hold the cell, so that there is no context, waiter or link.
    #[inline]
    pub(super) fn is_unwatched(self: &Arc<Self>) -> bool {
        let holders = Arc::strong_count(self);
        // This sees all that a former holder did before it let go.
        std::sync::atomic::fence(Ordering::Acquire);
        holders == 2
    }

    /// Makes `waker` the one that every order wakes.
    #[inline]
    pub(super) fn register_task(&self, waker: &Waker) {
        if !self.wakes(waker) {
            let own = waker.clone();
            let mut watchers = self.watchers.lock();
            self.task_waker.store(fingerprint(&own), Ordering::Release);
            let former = watchers.task.replace(own);
            drop((watchers, former));
        }
    }

    /// Returns whether there are links. The task is woken too, since an executor may give other tasks
    /// the same waker, and then they have not registered.
    pub(super) fn wake_all(&self) -> bool {
        let (task, has_others) = self.watching();
        task.into_iter().for_each(Waker::wake);
        has_others && self.notify_others()
    }

    /// Returns whether there are links.
    pub(in crate::driver) fn notify_others(&self) -> bool {
        let mut watchers = self.watchers.lock();
        let Some(others) = &mut watchers.others else {
            return false;
        };
        let has_links = !others.holders.is_empty();
        let wakers: SmallVec<[Waker; 4]> = others
            .waiters
            .iter_mut()
            .filter_map(|(_, waker)| waker.take())
            .collect();
        drop(watchers);
        if has_links {
            self.steer_nested();
        }
        let mut wakers = wakers.into_iter();
        self.node.runtime.begin_chore("a unit's wakes", move || {
            wakers.by_ref().take(BATCH).for_each(Waker::wake);
            match wakers.len() {
                0 => Poll::Ready(()),
                _ => Poll::Pending,
            }
        });
        has_links
    }
}
