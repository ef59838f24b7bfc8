//! One owner in the tree: a lock around its machine, shared by its handles and its units' tasks.

mod actions;
mod audience;
mod checks;
mod delivery;
mod drain;
mod effects;
mod freeing;
mod handle;
mod health;
mod keeper;
mod logging;
mod machine;
mod nesting;
mod reconciles;
mod remains;
mod stop_report;
mod survey;

use std::future::poll_fn;

use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::task::{self, Poll};

use actions::Actions;
use audience::Audience;
pub(super) use audience::{Backlog, EventQueue, Listener};
pub(super) use checks::CheckFn;
pub(super) use delivery::Callback;
use delivery::Delivery;
use event_listener::{Event, EventListener};
pub(super) use handle::Handle;
pub(super) use health::{Probes, ServiceProbes};
use keeper::Keeper;
pub(super) use machine::{Machine, Payload};
use nesting::{Nested, Parent};
use reconciles::Reconciles;

use remains::Abandoned;
use slab::Slab;
use stop_report::Readers;
pub(super) use stop_report::ReportReader;

use super::log;
use super::runtime::Runtime;
use super::sync::{AtomicBool, AtomicU8, Mutex, MutexGuard, poll_event};
use super::unit::decode_reason;
use crate::machines::{FailureQueue, Roster, Verbosity};
use crate::values::{Error, Instant, Path, State, StopReason};

pub(super) struct Node {
    pub(super) runtime: Runtime,
    handle: Weak<Handle>,
    /// Where it is in the tree. It has a lock of its own, since each run reads it for its span.
    path: RwLock<Path>,
    /// These two mirror the roster, for contexts to read with no lock.
    draining: AtomicBool,
    mass_cancel: AtomicU8,
    /// Mirrors the machine, for the parent to read under its own lock.
    has_trouble: AtomicBool,
    drain_began: Event,
    /// The state has changed, the startup is over, a check or a reconcile has ended, or a failure has been queued.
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
    /// How many receivers of that queue exist.
    pub(super) receivers: usize,
    /// How many failures were queued while there was a receiver, since there last was none.
    pub(super) unread_failures: usize,
    /// The machine has stopped and every unit has been dropped or abandoned.
    pub(super) done: bool,
    has_ended: bool,
    pub(super) probes: Option<Box<Probes>>,
    /// The state, and whether the startup is over, as waiters were last told.
    announced: (State, bool),
    audience: Audience,
    /// Probes, wanted sets and units that were never launched, that are yet to be dropped.
    dismissing: usize,
    keeper: Keeper,
    reconciles: Reconciles,
    delivery: Option<Delivery>,
    /// The tasks, here or beneath, that are calling `on_failure`.
    couriers: usize,
    parent: Option<Parent>,
    abandoned: Abandoned,
    /// The futures that wait for a supervisor's stop report.
    readers: Readers,
    /// The executor has dropped a task of this owner's, as it does when `main` returns.
    pub(super) has_lost_executor: bool,
    /// It runs beneath a supervisor, which may have very many like it.
    is_in_fleet: bool,
    /// It has been made into a child or a service, which an owner may or may not accept.
    pub(super) is_component: bool,
    /// Until then, the recoveries of its children are logged only at `DEBUG`.
    next_recovery_line: Instant,
    /// The owners that run as units of this one.
    nested: Slab<Nested>,
}

impl Node {
    fn new(
        runtime: Runtime,
        handle: Weak<Handle>,
        machine: Machine,
        on_failure: Option<Callback>,
    ) -> Self {
        let mut audience = Audience::default();
        for observer in runtime.observers.iter() {
            audience.admit(&[Listener::Observer(observer.clone())]);
        }
        let locked = Locked {
            machine,
            reports: None,
            receivers: 0,
            done: false,
            has_ended: false,
            probes: None,
            announced: (State::New, false),
            audience,
            dismissing: 0,
            keeper: Keeper::default(),
            reconciles: Reconciles::default(),
            delivery: on_failure.map(Delivery::new),
            couriers: 0,
            parent: None,
            abandoned: Abandoned::default(),
            readers: Readers::default(),
            has_lost_executor: false,
            unread_failures: 0,
            is_in_fleet: false,
            is_component: false,
            next_recovery_line: Instant::ORIGIN,
            nested: Slab::new(),
        };
        Self {
            runtime,
            handle,
            path: RwLock::default(),
            draining: AtomicBool::new(false),
            mass_cancel: AtomicU8::new(0),
            has_trouble: AtomicBool::new(false),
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
        self.update_and_read(input, |output, _| output)
    }

    /// An [`update`](Node::update) whose output is `read` once its effects have been applied, so that
    /// a unit which it has launched has its cell.
    #[inline]
    pub(super) fn update_and_read<T, U>(
        self: &Arc<Self>,
        input: impl FnOnce(&mut Locked, Instant) -> T,
        read: impl FnOnce(T, &mut Locked) -> U,
    ) -> U {
        let (mut locked, now) = self.lock_for_input();
        let output = input(&mut locked, now);
        let mut actions = Actions::default();
        self.collect(&mut locked, now, &mut actions);
        let output = read(output, &mut locked);
        drop(locked);
        self.perform(actions);
        output
    }

    /// An [`update`](Node::update) that concerns one unit, and so often nobody else.
    #[inline]
    pub(super) fn report<T>(
        self: &Arc<Self>,
        input: impl FnOnce(&mut Roster<Payload>, Instant) -> T,
    ) -> T {
        let (mut locked, now) = self.lock_for_input();
        let roster = locked.machine.roster_mut();
        let output = input(roster, now);
        if roster.has_news() {
            self.follow_up(locked, now);
        }
        output
    }

    #[inline]
    fn lock_for_input(&self) -> (MutexGuard<'_, Locked>, Instant) {
        let now = self.runtime.now();
        let logged = log::verbosity(&self.runtime);
        let mut locked = self.lock();
        let verbosity = if locked.audience.is_empty() {
            logged
        } else {
            Verbosity::All
        };
        locked.machine.roster_mut().set_verbosity(verbosity);
        (locked, now)
    }

    fn follow_up(self: &Arc<Self>, mut locked: MutexGuard<'_, Locked>, now: Instant) {
        let mut actions = Actions::default();
        self.collect(&mut locked, now, &mut actions);
        drop(locked);
        self.perform(actions);
    }

    /// Waits until `read` finds something. It is asked again whenever `changed` is notified.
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
        poll_event(&self.changed, listener, cx, || read(&mut self.lock()))
    }

    pub(super) fn has_trouble(&self) -> bool {
        self.has_trouble.load(Ordering::Acquire)
    }

    pub(super) fn path(&self) -> Path {
        self.path
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub(super) fn start(self: &Arc<Self>) -> Result<(), Error> {
        self.update(|locked, now| locked.machine.start(now))?;
        self.spawn_periodic_checks();
        Ok(())
    }

    /// Waits until all units have been ready, or that has become impossible.
    pub(super) async fn ready(&self) -> Result<(), Error> {
        self.wait_for(|locked| locked.machine.startup()).await
    }

    async fn drained(&self) {
        let began = self.on_drain();
        if !self.is_draining() {
            began.await;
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
