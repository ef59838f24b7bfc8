//! The one allocation that a unit's task, its owner and its contexts share.
//!
//! Whoever changes an atomic here takes the cell's lock afterwards to find whom to wake, and whoever
//! waits registers under that lock and reads the atomic afterwards. So no wake is lost.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Poll, Waker};
use std::time::Duration;

use slab::Slab;
use smallvec::SmallVec;

use crate::driver::node::Node;
use crate::driver::sync::{AtomicBool, AtomicU8, AtomicU64, Mutex};
use crate::machines::{BATCH, Order};
use crate::values::{BoxError, Instant, Name, Panic, StopKind, StopReason, UnitId};

const REASON: u8 = 0b111;
const FOR_GOOD: u8 = 1 << 3;
const ABORT: u8 = 1 << 4;
const SETTLED_SHIFT: u8 = 5;
const SCOPE_SHIFT: u8 = 3;

#[inline]
pub(in crate::driver) fn encode_reason(reason: Option<StopReason>) -> u8 {
    reason.map_or(0, |reason| reason as u8 + 1)
}

#[inline]
pub(in crate::driver) fn decode_reason(bits: u8) -> Option<StopReason> {
    StopReason::ALL
        .get(usize::from(bits & REASON).checked_sub(1)?)
        .copied()
}

/// The two addresses that `will_wake` compares, in one word.
#[inline]
fn fingerprint(waker: &Waker) -> u64 {
    let vtable = std::ptr::from_ref(waker.vtable()).addr() as u64;
    waker.data().addr() as u64 ^ vtable.rotate_left(32)
}

/// What one `Context` lasts for: a run with the hook beside it, or a hook that comes after its run.
/// The first has twice the attempt as its number, and the second one more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Scope(u64);

impl Scope {
    #[inline]
    pub(super) fn next_run(self) -> Self {
        Self((self.0 | 1) + 1)
    }

    pub(super) fn late_hook(self) -> Self {
        Self(self.0 | 1)
    }

    pub(super) fn is_late_hook(self) -> bool {
        self == self.late_hook()
    }

    #[inline]
    pub(super) fn attempt(self) -> u32 {
        u32::try_from(self.0 / 2).unwrap_or(u32::MAX)
    }
}

pub(in crate::driver) struct Cell {
    pub(in crate::driver) node: Arc<Node>,
    pub(in crate::driver) id: UnitId,
    pub(in crate::driver) name: Name,
    /// The machine's order and how the unit settled. Written under the owner's lock.
    order: AtomicU8,
    /// The latest scope, and why it closed if it has. Written by the unit's task.
    scope: AtomicU64,
    /// The task is inside a poll. It orders nothing: it is only read to name a stuck unit.
    pub(in crate::driver) being_polled: AtomicBool,
    /// [`Others::subtask_panic`] is set. Reading this saves each poll a turn at the lock.
    pub(super) has_subtask_panic: AtomicBool,
    /// The [`fingerprint`] of [`Watchers::task`], or 0. Written under the cell's lock, so that a poll
    /// can tell without it that a wake is sure to come.
    task_waker: AtomicU64,
    pub(super) watchers: Mutex<Watchers>,
}

#[derive(Default)]
pub(super) struct Watchers {
    task: Option<Waker>,
    pub(super) others: Option<Box<Others>>,
}

/// What most units never have.
#[derive(Default)]
pub(super) struct Others {
    pub(super) waiters: Slab<Option<Waker>>,
    /// How many links keep the scope from counting as ended.
    pub(super) links: usize,
    pub(super) nested: Slab<Arc<Node>>,
    pub(super) heartbeat: Instant,
    pub(super) subtask_panic: Option<Box<Panic>>,
}

impl Cell {
    #[inline]
    pub(in crate::driver) fn new(node: Arc<Node>, id: UnitId, name: Name) -> Self {
        Self {
            node,
            id,
            name,
            order: AtomicU8::new(0),
            scope: AtomicU64::new(0),
            being_polled: AtomicBool::new(false),
            has_subtask_panic: AtomicBool::new(false),
            task_waker: AtomicU64::new(0),
            watchers: Mutex::default(),
        }
    }

    #[inline]
    pub(super) fn order(&self) -> Order {
        let bits = self.order.load(Ordering::Acquire);
        Order {
            cancel: decode_reason(bits),
            for_good: bits & FOR_GOOD != 0,
            abort: bits & ABORT != 0,
        }
    }

    /// Stores an order. Returns the task's waker, and whether there are others to notify.
    #[inline]
    pub(in crate::driver) fn command(&self, order: Order) -> (Option<Waker>, bool) {
        let bits = encode_reason(order.cancel)
            | (FOR_GOOD * u8::from(order.for_good))
            | (ABORT * u8::from(order.abort));
        self.order.store(bits, Ordering::Release);
        self.watching()
    }

    #[inline]
    fn watching(&self) -> (Option<Waker>, bool) {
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

    /// Stores how the unit ended. Returns what [`command`](Self::command) does.
    #[inline]
    pub(in crate::driver) fn settle(self: &Arc<Self>, kind: StopKind) -> (Option<Waker>, bool) {
        let order = self.order.load(Ordering::Relaxed) & ((1 << SETTLED_SHIFT) - 1);
        // What is still linked to a task that the executor dropped is aborted with it.
        let abort = ABORT * u8::from(kind != StopKind::Clean);
        self.order.store(
            order | abort | ((kind as u8 + 1) << SETTLED_SHIFT),
            Ordering::Release,
        );
        if self.is_unwatched() {
            (None, false)
        } else {
            self.watching()
        }
    }

    pub(in crate::driver) fn settled(&self) -> Option<StopKind> {
        let code = self.order.load(Ordering::Acquire) >> SETTLED_SHIFT;
        StopKind::ALL
            .get(usize::from(code).checked_sub(1)?)
            .copied()
    }

    /// Why the unit is cancelled, if it is.
    #[inline]
    pub(super) fn cancel(&self) -> Option<StopReason> {
        self.order().cancel.or_else(|| self.node.mass_cancel())
    }

    /// The latest scope, and why it closed if it has.
    #[inline]
    pub(super) fn scope(&self) -> (Scope, Option<StopReason>) {
        let bits = self.scope.load(Ordering::Acquire);
        (Scope(bits >> SCOPE_SHIFT), decode_reason(bits as u8))
    }

    #[inline]
    pub(super) fn open(&self, scope: Scope) {
        self.scope.store(scope.0 << SCOPE_SHIFT, Ordering::Release);
    }

    /// Cancels the scope's contexts. Returns whether it may have links or a subtask's panic left.
    #[inline]
    pub(super) fn close(self: &Arc<Self>) -> bool {
        let reason = encode_reason(self.cancel().or(Some(StopReason::Ended)));
        self.scope.store(
            (self.scope().0.0 << SCOPE_SHIFT) | u64::from(reason),
            Ordering::Release,
        );

        !self.is_unwatched() && self.notify_others()
            || self.has_subtask_panic.load(Ordering::Acquire)
    }

    /// Whether only the owner and the task hold the cell, so that there is no context, waiter or link.
    #[inline]
    fn is_unwatched(self: &Arc<Self>) -> bool {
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
            self.task_waker.store(fingerprint(waker), Ordering::Release);
            let former = watchers.task.replace(own);
            drop((watchers, former));
        }
    }

    /// Returns whether there are links.
    pub(in crate::driver) fn notify_others(&self) -> bool {
        let mut watchers = self.watchers.lock();
        let Some(others) = &mut watchers.others else {
            return false;
        };
        let has_links = others.links > 0;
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
        let mut wake_batch = move || {
            wakers.by_ref().take(BATCH).for_each(Waker::wake);
            match wakers.len() {
                0 => Poll::Ready(()),
                _ => Poll::Pending,
            }
        };
        if wake_batch().is_pending() {
            self.node.runtime.spawn_chore("a unit's wakes", wake_batch);
        }
        has_links
    }

    pub(in crate::driver) fn last_heartbeat(&self) -> Instant {
        self.watchers
            .lock()
            .others
            .as_ref()
            .map_or(Instant::ORIGIN, |others| others.heartbeat)
    }

    /// The owners that run beneath this unit.
    pub(in crate::driver) fn nested(&self) -> Vec<Arc<Node>> {
        let watchers = self.watchers.lock();
        watchers
            .others
            .iter()
            .flat_map(|others| &others.nested)
            .map(|(_, node)| node.clone())
            .collect()
    }

    /// Passes the cancel, the deadline and the abort on to the owners beneath this unit.
    pub(in crate::driver) fn steer_nested(&self) {
        for node in self.nested() {
            let cancel = self.cancel();
            let time_left = match cancel {
                _ if self.order().abort => {
                    self.node.expect_progress(self.id);
                    Some(Duration::ZERO)
                }
                Some(_) => self
                    .node
                    .report(|roster, now| Some(roster.stop_deadline(self.id, now)? - now)),
                None if self.scope().1.is_some() => None,
                None => return,
            };
            node.follow_parent(cancel.unwrap_or(StopReason::Shutdown), time_left);
        }
    }

    pub(in crate::driver) fn cleanup_failed(&self, error: impl Into<BoxError>) {
        let error = error.into();
        self.node
            .report(|roster, now| roster.cleanup_failed(self.id, error, now));
    }
}
