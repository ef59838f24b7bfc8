//! What an update leaves to be done outside the lock, where foreign code may run.

use std::sync::Arc;
use std::task::Waker;

use super::{Owner, UnitRef};
use crate::driver::log::Entry;
use crate::driver::runtime::Task;

/// Most updates leave one effect, or none.
#[derive(Default)]
pub(super) struct Effects {
    /// Notify the owner's waiters. This comes first, so that a blocked logger cannot delay it.
    pub(super) changed: bool,
    first: Option<Effect>,
    rest: Vec<Effect>,
    /// What comes after all the others, so that a slow subscriber delays none of them.
    last: Vec<Effect>,
}

/// What is frequent has a variant of its own, which saves it an allocation.
enum Effect {
    Spawn(Task),
    Wake(Waker),
    WakeWaiters(Arc<UnitRef>),
    Log(Entry),
    Call(Call),
}

type Call = Box<dyn FnOnce(&Arc<Owner>)>;

impl Effects {
    fn push(&mut self, effect: Effect) {
        match &mut self.first {
            vacant @ None => *vacant = Some(effect),
            Some(_) => self.rest.push(effect),
        }
    }

    pub(super) fn spawn(&mut self, task: Task) {
        self.push(Effect::Spawn(task));
    }

    pub(super) fn wake(&mut self, waker: Option<Waker>) {
        if let Some(waker) = waker {
            self.push(Effect::Wake(waker));
        }
    }

    pub(super) fn wake_waiters(&mut self, unit: &Arc<UnitRef>) {
        self.push(Effect::WakeWaiters(unit.clone()));
    }

    pub(super) fn call(&mut self, call: impl FnOnce(&Arc<Owner>) + 'static) {
        self.push(Effect::Call(Box::new(call)));
    }

    pub(super) fn call_last(&mut self, call: impl FnOnce(&Arc<Owner>) + 'static) {
        self.last.push(Effect::Call(Box::new(call)));
    }

    /// Drops a value whose destructor is the user's.
    pub(super) fn discard(&mut self, value: impl Sized + 'static) {
        self.call(move |owner| owner.runtime.discard(value));
    }

    pub(super) fn log(&mut self, entry: Option<Entry>) {
        self.last.extend(entry.map(Effect::Log));
    }

    pub(super) fn perform(self, owner: &Arc<Owner>) {
        if self.changed {
            owner.changed.notify(usize::MAX);
        }
        if let Some(first) = self.first {
            first.perform(owner);
        }
        if !self.rest.is_empty() || !self.last.is_empty() {
            self.rest
                .into_iter()
                .chain(self.last)
                .for_each(|effect| effect.perform(owner));
        }
    }
}

impl Effect {
    fn perform(self, owner: &Arc<Owner>) {
        match self {
            Self::Spawn(task) => owner.runtime.spawn_task(task),
            Self::Wake(waker) => waker.wake(),
            Self::WakeWaiters(unit) => unit.cell.wake_waiters(&owner.runtime),
            Self::Log(entry) => entry.log(&owner.runtime),
            Self::Call(call) => call(owner),
        }
    }
}
