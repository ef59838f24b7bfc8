//! One owner in the tree: a lock around its machine, shared by its handles and its units' tasks.
//!
//! An input goes in under the lock. `dispatch` turns the machine's outputs into effects, and those
//! are performed after the lock is released.

mod dispatch;
mod effects;
mod failures;
mod handle;
mod logging;
mod machine;
mod nested;
mod probes;
mod replies;
mod subscribers;
mod timer;
mod unit;
#[cfg(feature = "calendar")]
mod wall_clock;
mod watchers;

use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError, RwLock, Weak};

use dispatch::Dispatch;
use effects::Effects;
use event_listener::Event;
pub(super) use failures::Callback;
use failures::FailureSinks;
pub(super) use handle::Handle;
use logging::LogState;
pub(super) use machine::Machine;
use nested::Nesting;
pub(super) use nested::{ancestors, follow_parent, link_to_parent, stop_nested};
pub(super) use probes::{CheckFn, HealthCallbacks, Probe, ServiceProbes};
use replies::Reconciles;
pub(super) use replies::{PendingReconcile, PendingStopReport};
use subscribers::Subscribers;
pub(super) use subscribers::{Backlog, EventQueue, Subscriber, subscribe};
use timer::TimerState;
pub(super) use unit::{Link, UnitData, UnitRef, Unspawned};
pub(super) use watchers::Watcher;
use watchers::Watchers;

use super::cell::AtomicOption;
use super::log;
use super::runtime::Runtime;
use super::sync::{AtomicBool, Mutex, MutexGuard, wait_until};
use crate::machines::reports::Cause;
use crate::machines::{Command, Input, SupervisorMachine, SupervisorSettings, Verbosity};
use crate::values::deferred_drop::{DeferDrops, next_deferred};
use crate::values::{Error, Instant, OwnerKind, Path, State, StopReason, UnitId};

/// This many units take about a millisecond to free.
const FREED_IN_PLACE: usize = 4096;

pub(super) struct Owner {
    pub(super) runtime: Runtime,
    pub(super) kind: OwnerKind,
    handle: Weak<Handle>,
    /// Where it is in the tree. It has a lock of its own, since each run reads it for its span.
    path: RwLock<Path>,
    /// These two are written under the lock, and contexts read them with none.
    is_draining: AtomicBool,
    cancel_reason: AtomicOption<StopReason>,
    /// A copy of the machine's answer, for the parent to read under its own lock.
    has_trouble: AtomicBool,
    /// It has been given a scheduled unit.
    #[cfg(feature = "calendar")]
    follows_wall_clock: AtomicBool,
    pub(super) drain_began: Event,
    /// The state has changed, the startup is over, a check or a reconcile has ended, or a failure
    /// has been queued.
    pub(super) changed: Event,
    locked: CachePadded<Mutex<Locked>>,
}

/// Keeps the writes of each locking thread away from the fields that every poll reads.
#[repr(align(64))]
struct CachePadded<T>(T);

pub(super) struct Locked {
    pub(super) machine: Machine,
    /// Why a supervisor is stopping. Its machine tells the children in batches, but their contexts
    /// are cancelled from the moment of the call.
    cancel_reason: Option<StopReason>,
    timer: TimerState,
    subscribers: Subscribers,
    pub(super) failures: FailureSinks,
    pub(super) nesting: Nesting,
    pub(super) probes: Option<Box<HealthCallbacks>>,
    pub(super) reconciles: Reconciles,
    pub(super) watchers: Watchers,
    pub(super) log: LogState,
    /// The state, and whether the startup is over, as waiters were last told.
    announced: (State, bool),
    /// How many drops of users' values have been ordered and are not done yet.
    pending_drops: usize,
    /// The machine has stopped, and that has been logged.
    is_stop_logged: bool,
    /// Everything has been dropped or abandoned too.
    pub(super) is_torn_down: bool,
    /// It has been made into a child or a service, which an owner may or may not accept.
    pub(super) is_component: bool,
}

impl Locked {
    /// Begins the stop or joins it. With no `limit` the stop has no caller, and the owner's own
    /// time-outs apply.
    pub(super) fn stop(
        &mut self,
        cause: Cause,
        reason: StopReason,
        limit: Option<Instant>,
        now: Instant,
    ) {
        if self.machine.kind() == OwnerKind::Supervisor {
            self.cancel_reason.get_or_insert(reason);
        }
        self.machine.stop(cause, reason, limit, now);
    }

    /// What a unit shares with its task, while it has one.
    pub(super) fn unit(&self, id: UnitId) -> Option<&Arc<UnitRef>> {
        self.machine.units().data(id)?.spawned()
    }
}

impl Owner {
    fn new(
        runtime: Runtime,
        handle: Weak<Handle>,
        machine: Machine,
        on_failure: Option<Callback>,
    ) -> Self {
        let kind = machine.kind();
        let locked = Locked {
            machine,
            cancel_reason: None,
            timer: TimerState::default(),
            subscribers: Subscribers::of_runtime(&runtime),
            failures: FailureSinks::new(on_failure),
            nesting: Nesting::default(),
            probes: None,
            reconciles: Reconciles::default(),
            watchers: Watchers::default(),
            log: LogState::default(),
            announced: (State::New, false),
            pending_drops: 0,
            is_stop_logged: false,
            is_torn_down: false,
            is_component: false,
        };
        Self {
            runtime,
            kind,
            handle,
            path: RwLock::default(),
            is_draining: AtomicBool::new(false),
            cancel_reason: AtomicOption::none(),
            has_trouble: AtomicBool::new(false),
            #[cfg(feature = "calendar")]
            follows_wall_clock: AtomicBool::new(false),
            drain_began: Event::new(),
            changed: Event::new(),
            locked: CachePadded(Mutex::new(locked)),
        }
    }

    /// For reads, and for writes that give the machine no output. Others go through
    /// [`Owner::update`].
    pub(super) fn lock(&self) -> MutexGuard<'_, Locked> {
        self.locked.0.lock()
    }

    /// Calls the machine under the lock, and then does what follows from that outside it.
    pub(super) fn update<T>(self: &Arc<Self>, call: impl FnOnce(&mut Locked, Instant) -> T) -> T {
        self.update_and_read(call, |result, _| result)
    }

    /// An [`update`](Owner::update) whose result is `read` after the outputs have been dispatched, so
    /// that a unit which it has spawned has its cell.
    pub(super) fn update_and_read<T, U>(
        self: &Arc<Self>,
        call: impl FnOnce(&mut Locked, Instant) -> T,
        read: impl FnOnce(T, &mut Locked) -> U,
    ) -> U {
        let (mut locked, deferring, now) = self.lock_for_update();
        let result = call(&mut locked, now);
        let mut effects = Effects::default();
        Dispatch::new(self, &mut locked, &mut effects, now).all(None, None);
        let result = read(result, &mut locked);
        drop((locked, deferring));
        effects.perform(self);
        self.drop_deferred_errors();
        result
    }

    pub(super) fn handle_input(self: &Arc<Self>, id: UnitId, input: Input) {
        self.update(|locked, now| locked.machine.handle_input(id, input, now));
    }

    /// Takes a report from the unit's own task. Returns its command, and the time of the report.
    pub(super) fn handle_task_input(
        self: &Arc<Self>,
        id: UnitId,
        input: Input,
    ) -> (Command, Instant) {
        let (mut locked, deferring, now) = self.lock_for_update();
        locked.machine.handle_input(id, input, now);
        let command = locked.machine.units().command(id).unwrap_or_default();
        // A restart with no backoff has no output, and ends here.
        let first = locked.machine.poll_output();
        if first.is_none() && locked.timer.is_due_by(locked.machine.next_deadline()) {
            drop((locked, deferring));
        } else {
            let mut effects = Effects::default();
            Dispatch::new(self, &mut locked, &mut effects, now).all(first, Some(id));
            drop((locked, deferring));
            effects.perform(self);
        }
        self.drop_deferred_errors();
        (command, now)
    }

    #[inline(always)]
    fn lock_for_update(&self) -> (MutexGuard<'_, Locked>, DeferDrops, Instant) {
        let now = self.runtime.now();
        #[cfg(feature = "calendar")]
        let wall = self.read_wall_clock();
        let logged = log::verbosity(&self.runtime);
        let mut locked = self.lock();
        #[cfg(feature = "calendar")]
        if let Some(wall) = wall {
            locked.machine.units_mut().set_wall_clock(wall, now);
        }
        let verbosity = if locked.subscribers.is_empty() {
            logged
        } else {
            Verbosity::All
        };
        locked.machine.units_mut().set_verbosity(verbosity);
        (locked, DeferDrops::begin(), now)
    }

    #[inline(always)]
    fn drop_deferred_errors(&self) {
        while let Some(error) = next_deferred() {
            self.runtime.discard(error);
        }
    }

    /// Waits until `read` finds something. It is asked again whenever `changed` is notified.
    pub(super) async fn wait_for<T>(&self, mut read: impl FnMut(&mut Locked) -> Option<T>) -> T {
        wait_until(&self.changed, || read(&mut self.lock())).await
    }

    /// Waits until all units have been ready, or that has become impossible.
    pub(super) async fn ready(&self) -> Result<(), Error> {
        self.wait_for(|locked| locked.machine.startup()).await
    }

    /// Begins a stop within the owner's own time-outs, unless one is under way.
    pub(super) fn shut_down(self: &Arc<Self>, cause: Cause) {
        let mut is_discarding = self.update(|locked, now| {
            // Each reconcile drops the children that are unchanged. Running the cleanups of such a
            // spare copy could undo the work of the one that runs.
            let is_spare = cause == Cause::HandlesDropped
                && locked.is_component
                && locked.machine.state() == State::New;
            if is_spare {
                locked.machine.units_mut().discard_unstarted();
            }
            locked.stop(cause, StopReason::Shutdown, None, now);
            locked.machine.handle_timeout(now);
            is_spare
        });
        // Whoever drops a spare copy expects all that it holds to be gone afterwards.
        while is_discarding {
            is_discarding = self.update(|locked, now| {
                locked.machine.handle_timeout(now);
                !locked.machine.has_stopped()
            });
        }
    }

    pub(super) fn path(&self) -> Path {
        self.path
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub(super) fn has_trouble(&self) -> bool {
        self.has_trouble.load(Ordering::Acquire)
    }

    pub(super) fn is_draining(&self) -> bool {
        self.is_draining.load(Ordering::Acquire)
    }
}

impl Drop for Owner {
    /// Frees the units of a large owner in the background, so that its last handle is quick to drop.
    fn drop(&mut self) {
        let machine = &mut self.locked.0.get_mut().machine;
        if machine.units().counts().total() > FREED_IN_PLACE {
            let empty =
                Machine::Supervisor(SupervisorMachine::new(0, &SupervisorSettings::default()));
            let (mut machine, runtime) = (std::mem::replace(machine, empty), self.runtime.clone());
            self.runtime.run_in_batches("an owner's records", move || {
                machine
                    .units_mut()
                    .take_oldest()
                    .map(|unit| runtime.discard(unit))
                    .is_some()
            });
        }
    }
}
