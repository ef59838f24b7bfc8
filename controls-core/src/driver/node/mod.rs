//! One owner in the tree: a lock around its machine, shared by its handles and its units' tasks.

mod actions;
mod delivery;
mod handle;
mod keeper;
mod machine;
mod nesting;

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::task::{self, Poll, ready};

use actions::Actions;
pub(super) use delivery::Callback;
use delivery::Delivery;
use event_listener::{Event, EventListener};
pub(super) use handle::Handle;
use keeper::Keeper;
pub(super) use machine::{Machine, Payload};
use nesting::Parent;
use slab::Slab;

use super::log;
use super::runtime::Runtime;
use super::sync::{AtomicBool, AtomicU8, Mutex, MutexGuard};
use super::unit::decode_reason;
use crate::machines::{FailureQueue, Roster};
use crate::values::{Instant, State, StopReason};

pub(super) struct Node {
    pub(super) runtime: Runtime,
    handle: Weak<Handle>,
    /// These two mirror the roster, for contexts to read with no lock.
    draining: AtomicBool,
    mass_cancel: AtomicU8,
    drain_began: Event,
    /// The state has changed, or a failure has been queued.
    changed: Event,
    locked: OwnCacheLine<Mutex<Locked>>,
}

/// Keeps the writes of each locking thread away from the fields that every poll reads.
#[repr(align(64))]
struct OwnCacheLine<T>(T);

pub(super) struct Locked {
    pub(super) machine: Machine,
    /// The queue behind `failures()`, from the first call on.
    pub(super) reports: Option<FailureQueue>,
    /// The machine has stopped and every unit has been dropped or abandoned.
    pub(super) done: bool,
    announced_state: State,
    /// Units that were never launched and are being dropped outside the lock.
    dismissing: usize,
    keeper: Keeper,
    delivery: Option<Delivery>,
    parent: Option<Parent>,
    /// The owners that run as units of this one.
    nested: Slab<Arc<Node>>,
}

impl Node {
    fn new(
        runtime: Runtime,
        handle: Weak<Handle>,
        machine: Machine,
        on_failure: Option<Callback>,
    ) -> Self {
        let locked = Locked {
            machine,
            reports: None,
            done: false,
            announced_state: State::New,
            dismissing: 0,
            keeper: Keeper::default(),
            delivery: on_failure.map(Delivery::new),
            parent: None,
            nested: Slab::new(),
        };
        Self {
            runtime,
            handle,
            draining: AtomicBool::new(false),
            mass_cancel: AtomicU8::new(0),
            drain_began: Event::new(),
            changed: Event::new(),
            locked: OwnCacheLine(Mutex::new(locked)),
        }
    }

    /// For reading. Whatever may give the machine something to say goes through [`Node::update`].
    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, Locked> {
        self.locked.0.lock()
    }

    /// Gives the machine an input under the lock, and then does what follows from it outside.
    #[inline]
    pub(super) fn update<T>(self: &Arc<Self>, input: impl FnOnce(&mut Locked, Instant) -> T) -> T {
        let now = self.runtime.now();
        let verbose = log::wants_routine_events();
        let mut actions = Actions::default();
        let mut locked = self.lock();
        locked.machine.roster_mut().set_verbose(verbose);
        let output = input(&mut locked, now);
        self.collect(&mut locked, now, &mut actions);
        drop(locked);
        self.perform(actions);
        output
    }

    /// An [`update`](Node::update) that concerns one unit.
    #[inline]
    pub(super) fn report<T>(
        self: &Arc<Self>,
        input: impl FnOnce(&mut Roster<Payload>, Instant) -> T,
    ) -> T {
        self.update(|locked, now| input(locked.machine.roster_mut(), now))
    }

    /// Waits until `read` finds something. It is asked again whenever the state changes or a failure
    /// is queued.
    pub(super) async fn wait_for<T>(&self, mut read: impl FnMut(&mut Locked) -> Option<T>) -> T {
        let mut listener = None;
        poll_fn(|cx| self.poll_for(&mut listener, cx, &mut read)).await
    }

    pub(super) fn poll_for<T>(
        &self,
        listener: &mut Option<EventListener>,
        cx: &mut task::Context<'_>,
        mut read: impl FnMut(&mut Locked) -> Option<T>,
    ) -> Poll<T> {
        loop {
            let found = read(&mut self.lock());
            *listener = match (found, listener.as_mut()) {
                (Some(found), _) => {
                    *listener = None;
                    return Poll::Ready(found);
                }
                (None, None) => Some(self.changed.listen()),
                (None, Some(listening)) => {
                    ready!(Pin::new(listening).poll(cx));
                    None
                }
            };
        }
    }

    pub(super) fn on_drain(&self) -> EventListener {
        self.drain_began.listen()
    }

    #[inline]
    pub(super) fn is_draining(&self) -> bool {
        self.draining.load(Ordering::Acquire)
    }

    /// Why all units are cancelled, even those that the stop's sweep has yet to reach.
    #[inline]
    pub(super) fn mass_cancel(&self) -> Option<StopReason> {
        decode_reason(self.mass_cancel.load(Ordering::Acquire))
    }
}
