//! The one allocation that a unit's task, its owner and its contexts share.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::Duration;

use super::wakes::Watchers;
use crate::driver::node::Node;
use crate::driver::sync::{AtomicBool, AtomicU8, AtomicU64, Mutex};
use crate::machines::Order;
use crate::values::{BoxError, Instant, Name, Path, StopKind, StopReason, UnitId};

const REASON: u8 = 0b111;
const FOR_GOOD: u8 = 1 << 3;
const ABORT: u8 = 1 << 4;
const SETTLED_SHIFT: u8 = 5;
const RETURNED: u64 = 1 << 3;
const SCOPE_SHIFT: u8 = 4;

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
    /// The latest scope, whether its run has returned, and why it closed if it has. Written by the unit's task.
    scope: AtomicU64,
    /// The task is inside a poll. It orders nothing: it is only read to name a stuck unit.
    pub(in crate::driver) being_polled: AtomicBool,
    /// A subtask's panic waits under the lock. Reading this saves each poll a turn at the lock.
    pub(super) has_subtask_panic: AtomicBool,
    /// The fingerprint of the task's waker, or 0. Written under the cell's lock, so that a poll
    /// can tell without it that a wake is sure to come.
    pub(super) task_waker: AtomicU64,
    pub(super) watchers: Mutex<Watchers>,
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

    #[inline]
    pub(super) fn is_open(&self, scope: Scope) -> bool {
        self.scope() == (scope, None)
    }

    /// Cancels the scope's contexts, and leaves it open for its subtasks to finish.
    pub(super) fn mark_returned(&self) {
        self.scope.store(
            self.scope.load(Ordering::Relaxed) | RETURNED,
            Ordering::Release,
        );
        self.wake_all();
    }

    /// Why the contexts of `scope` are cancelled, if they are.
    #[inline]
    pub(super) fn stop_reason(&self, scope: Scope) -> Option<StopReason> {
        // The order is read first: if the scope is still open after that, the order was meant for it.
        let cancel = self.cancel();
        let bits = self.scope.load(Ordering::Acquire);
        if bits >> SCOPE_SHIFT != scope.0 {
            return Some(StopReason::Ended);
        }
        let returned = (bits & RETURNED != 0).then_some(StopReason::Ended);
        decode_reason(bits as u8).or(cancel).or(returned)
    }

    /// Cancels the scope's contexts, and has its subtasks dropped. Returns whether it may have links or a subtask's panic left.
    #[inline]
    pub(super) fn close(self: &Arc<Self>) -> bool {
        let reason = encode_reason(self.cancel().or(Some(StopReason::Ended)));
        self.scope.store(
            (self.scope().0.0 << SCOPE_SHIFT) | u64::from(reason),
            Ordering::Release,
        );

        !self.is_unwatched() && self.wake_all() || self.has_subtask_panic.load(Ordering::Acquire)
    }

    pub(super) fn path(&self) -> Path {
        self.node.path().join(&self.name)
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

    /// Tells the machine whether an owner beneath this unit has trouble. That is read under the
    /// lock, so calls may overtake each other.
    pub(in crate::driver) fn update_trouble_beneath(&self) {
        self.node.report(|roster, now| {
            let watchers = self.watchers.lock();
            let mut nested = watchers.others.iter().flat_map(|others| &others.nested);
            roster.set_trouble_beneath(self.id, nested.any(|(_, node)| node.has_trouble()), now);
        });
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
                None if self.stop_reason(self.scope().0).is_some() => None,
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
