//! The state that a unit's task shares with its owner, its contexts and its subtasks.
//!
//! No wake is lost: whoever changes the cell takes the wakers under its lock afterwards, and whoever
//! waits registers under that lock and reads the cell afterwards.

mod atomic;
mod current;
mod links;
mod scope;

use std::sync::atomic::Ordering;
use std::task::Waker;

pub(super) use atomic::AtomicOption;
pub(super) use current::CurrentTask;
use event_listener::EventListener;
use links::LinkCounts;
pub(super) use links::LinkKind;
use scope::AtomicScope;
pub(super) use scope::{Scope, ScopeState};
use slab::Slab;
use tinyvec::TinyVec;

use super::runtime::Runtime;
use super::sync::{AtomicBool, Mutex};
use crate::machines::{Command, Links};
use crate::values::{Instant, Name, Panic, StopKind, StopReason, UnitId};

/// More room than this is freed once a burst of waiters is over, since each wake visits all of it.
const WAITER_SLOTS_KEPT: usize = 64;

pub(super) struct UnitCell {
    pub(super) id: UnitId,
    pub(super) name: Name,
    /// These two copy the command, for contexts and subtasks to read with no lock.
    cancel: AtomicOption<StopReason>,
    is_aborted: AtomicBool,
    /// Set once the unit has exited or been abandoned.
    stop_kind: AtomicOption<StopKind>,
    /// It orders nothing: it is only read to name a stuck unit.
    pub(super) is_being_polled: AtomicBool,
    /// Only the unit's task writes it.
    scope: AtomicScope,
    inner: Mutex<Inner>,
}

struct Inner {
    command: Command,
    task: Option<Waker>,
    extras: Option<Box<CellExtras>>,
}

/// What most units never have.
#[derive(Default)]
struct CellExtras {
    /// Those who wait outside the unit's own task.
    waiters: Slab<Option<Waker>>,
    links: LinkCounts,
    last_heartbeat: Instant,
    subtask_panic: Option<Panic>,
}

/// Who must be woken after a change, once the owner's lock is released.
pub(super) struct ToWake {
    pub(super) task: Option<Waker>,
    pub(super) waiters: bool,
}

impl Inner {
    fn extras(&mut self) -> &mut CellExtras {
        self.extras.get_or_insert_default()
    }

    fn has_waiters(&self) -> bool {
        self.extras
            .as_ref()
            .is_some_and(|extras| !extras.waiters.is_empty())
    }

    fn take_subtask_panic(&mut self) -> Option<Panic> {
        self.extras.as_mut()?.subtask_panic.take()
    }
}

impl UnitCell {
    pub(super) fn new(id: UnitId, name: Name, command: Command) -> Self {
        let cell = Self {
            id,
            name,
            cancel: AtomicOption::none(),
            is_aborted: AtomicBool::new(command.abort),
            stop_kind: AtomicOption::none(),
            is_being_polled: AtomicBool::new(false),
            scope: AtomicScope::closed(),
            inner: Mutex::new(Inner {
                command,
                task: None,
                extras: None,
            }),
        };
        cell.cancel.store(command.cancel);
        cell
    }

    /// The task need not be woken for the answer to its own report.
    pub(super) fn set_command(&self, command: Command, wakes_task: bool) -> ToWake {
        self.cancel.store(command.cancel);
        self.is_aborted.store(command.abort, Ordering::Release);
        let mut inner = self.inner.lock();
        let old = std::mem::replace(&mut inner.command, command);
        ToWake {
            task: inner.task.take_if(|_| wakes_task),
            waiters: (old.cancel, old.abort) != (command.cancel, command.abort)
                && inner.has_waiters(),
        }
    }

    /// Says that the unit has exited or been abandoned.
    pub(super) fn set_stop_kind(&self, kind: StopKind) -> ToWake {
        if kind != StopKind::Clean {
            // What is still linked to a task that the executor dropped is aborted with it.
            self.is_aborted.store(true, Ordering::Release);
        }
        self.stop_kind.store(Some(kind));
        let mut inner = self.inner.lock();
        ToWake {
            // A task that has exited needs no wake.
            task: inner.task.take_if(|_| kind == StopKind::Abandoned),
            waiters: inner.has_waiters(),
        }
    }

    /// Registers the task's waker. Returns its command, and a subtask's panic if there has been one.
    #[inline]
    pub(super) fn begin_poll(&self, waker: &Waker) -> (Command, Option<Panic>) {
        let mut inner = self.inner.lock();
        let is_registered = inner
            .task
            .as_ref()
            .is_some_and(|task| task.will_wake(waker));
        let old = (!is_registered).then(|| inner.task.replace(waker.clone()));
        let found = (inner.command, inner.take_subtask_panic());
        drop((inner, old));
        found
    }

    pub(super) fn cancel(&self) -> Option<StopReason> {
        self.cancel.load()
    }

    pub(super) fn is_aborted(&self) -> bool {
        self.is_aborted.load(Ordering::Acquire)
    }

    pub(super) fn stop_kind(&self) -> Option<StopKind> {
        self.stop_kind.load()
    }

    /// The latest scope.
    pub(super) fn scope(&self) -> (Scope, ScopeState) {
        self.scope.load()
    }

    /// Whether `scope` is the latest, and has not been closed.
    pub(super) fn is_open(&self, scope: Scope) -> bool {
        matches!(self.scope(), (latest, ScopeState::Open | ScopeState::Joining) if latest == scope)
    }

    pub(super) fn open(&self, scope: Scope) {
        self.scope.store(scope, ScopeState::Open);
    }

    /// Cancels the contexts of a scope that is open, and lets its subtasks finish.
    pub(super) fn begin_joining(&self, runtime: &Runtime) {
        if let (scope, ScopeState::Open) = self.scope() {
            self.scope.store(scope, ScopeState::Joining);
            self.wake_waiters(runtime);
        }
    }

    /// Closes the scope unless it has links, or a subtask has panicked. Returns whether it did.
    #[inline(always)]
    pub(super) fn close_if_unlinked(&self, reason: StopReason, runtime: &Runtime) -> bool {
        let inner = self.inner.lock();
        let is_linked =
            |extras: &CellExtras| !extras.links.is_empty() || extras.subtask_panic.is_some();
        if inner.extras.as_deref().is_some_and(is_linked) {
            return false;
        }
        self.scope.store(self.scope().0, ScopeState::Closed(reason));
        if inner.has_waiters() {
            drop(inner);
            self.wake_waiters(runtime);
        }
        true
    }

    /// Closes the scope unless it is closed.
    pub(super) fn close(&self, reason: StopReason, runtime: &Runtime) {
        if let (scope, ScopeState::Open | ScopeState::Joining) = self.scope() {
            self.scope.store(scope, ScopeState::Closed(reason));
            self.wake_waiters(runtime);
        }
    }

    /// The links that are left, and a subtask's panic. A subtask leaves its panic before it drops its
    /// link, so one reading misses none.
    pub(super) fn links(&self) -> (Option<Links>, Option<Panic>) {
        let mut inner = self.inner.lock();
        let links = inner
            .extras
            .as_ref()
            .and_then(|extras| extras.links.summary());
        (links, inner.take_subtask_panic())
    }

    /// False if `scope` is closed.
    pub(super) fn add_link(&self, kind: LinkKind, scope: Scope) -> bool {
        let mut inner = self.inner.lock();
        // That kind takes the place of a nested owner's link, so it may come after the close.
        let is_allowed = self.is_open(scope) || kind == LinkKind::AbandonedBeneath;
        if is_allowed {
            inner.extras().links.add(kind, scope);
        }
        is_allowed
    }

    pub(super) fn remove_link(&self, kind: LinkKind, scope: Scope) {
        let mut inner = self.inner.lock();
        let (was_last, subtasks_ended) = inner.extras().links.remove(kind, scope);
        let task = inner.task.take_if(|_| was_last);
        drop(inner);
        if let Some(event) = subtasks_ended {
            event.notify(usize::MAX);
        }
        task.into_iter().for_each(Waker::wake);
    }

    /// Whether the latest scope has subtasks that a clean end waits for.
    pub(super) fn has_subtasks(&self) -> bool {
        let inner = self.inner.lock();
        (inner.extras.as_ref()).is_some_and(|extras| extras.links.subtasks_of(self.scope().0) > 0)
    }

    /// `None` if `scope` has no such subtask left.
    pub(super) fn listen_for_subtasks(&self, scope: Scope) -> Option<EventListener> {
        self.inner
            .lock()
            .extras
            .as_mut()?
            .links
            .listen_for_subtasks(scope)
    }

    /// Leaves a panic for the unit's task. It comes back if an earlier one is still waiting.
    pub(super) fn set_subtask_panic(&self, panic: Panic) -> Option<Panic> {
        let mut inner = self.inner.lock();
        match &mut inner.extras().subtask_panic {
            Some(_) => return Some(panic),
            first => *first = Some(panic),
        }
        let task = inner.task.take();
        drop(inner);
        task.into_iter().for_each(Waker::wake);
        None
    }

    pub(super) fn take_subtask_panic(&self) -> Option<Panic> {
        self.inner.lock().take_subtask_panic()
    }

    pub(super) fn set_heartbeat(&self, now: Instant) {
        self.inner.lock().extras().last_heartbeat = now;
    }

    pub(super) fn last_heartbeat(&self) -> Instant {
        self.inner
            .lock()
            .extras
            .as_ref()
            .map_or(Instant::ORIGIN, |extras| extras.last_heartbeat)
    }

    /// `key` is the waiter's slot, which is assigned on its first call.
    pub(super) fn register_waiter(&self, key: &mut Option<u32>, waker: &Waker) {
        let waker = waker.clone();
        let mut inner = self.inner.lock();
        let waiters = &mut inner.extras().waiters;
        let key = *key.get_or_insert_with(|| waiters.insert(None) as u32);
        let old = waiters[key as usize].replace(waker);
        drop((inner, old));
    }

    pub(super) fn remove_waiter(&self, key: u32) {
        let mut inner = self.inner.lock();
        let waiters = &mut inner.extras().waiters;
        let old = waiters.remove(key as usize);
        if waiters.is_empty() && waiters.capacity() > WAITER_SLOTS_KEPT {
            *waiters = Slab::new();
        }
        drop((inner, old));
    }

    pub(super) fn wake_waiters(&self, runtime: &Runtime) {
        let mut inner = self.inner.lock();
        let Some(extras) = &mut inner.extras else {
            return;
        };
        let wakers: TinyVec<[Option<Waker>; 4]> = extras
            .waiters
            .iter_mut()
            .map(|(_, waker)| waker.take())
            .filter(Option::is_some)
            .collect();
        drop(inner);
        let mut wakers = wakers.into_iter().flatten();
        runtime.run_in_batches("a unit's wakes", move || {
            wakers.next().map(Waker::wake).is_some()
        });
    }
}
