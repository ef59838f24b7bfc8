//! What an update leaves to be done outside the lock, where foreign code may run.

use std::sync::Arc;
use std::task::Waker;

use super::audience::{self, EventQueue, Listeners};
use super::remains::Remains;
use super::{Callback, Node, Payload, delivery, drain, keeper, nesting};
use crate::driver::log::Entry;
use crate::driver::runtime::Task;
use crate::driver::unit::{Cell, Link};
use crate::machines::Leftover;
use crate::machines::reports::Event;
use crate::values::BoxError;

/// What one update leaves to be done once the lock is released. Most leave one action, or none.
#[derive(Default)]
pub(super) struct Actions {
    /// Waiters hear first, so that a blocked logger cannot hide a shutdown from them.
    pub(super) changed: bool,
    first: Option<Action>,
    rest: Vec<Action>,
    /// What comes after all the others, so that a slow subscriber delays none of them.
    last: Vec<Action>,
}

impl Actions {
    #[inline]
    pub(super) fn push(&mut self, action: Action) {
        match &mut self.first {
            vacant @ None => *vacant = Some(action),
            Some(_) => self.rest.push(action),
        }
    }

    #[inline]
    pub(super) fn push_some(&mut self, action: Option<Action>) {
        if let Some(action) = action {
            self.push(action);
        }
    }

    pub(super) fn push_last(&mut self, action: Action) {
        self.last.push(action);
    }

    pub(super) fn log(&mut self, entry: Option<Entry>) {
        self.last.extend(entry.map(Action::Log));
    }

    #[inline]
    pub(super) fn wake(&mut self, cell: &Arc<Cell>, (task, has_others): (Option<Waker>, bool)) {
        self.push_some(task.map(Action::Wake));
        self.push_some(has_others.then(|| Action::Notify(cell.clone())));
    }
}

pub(super) enum Action {
    Spawn(Task),
    Wake(Waker),
    /// Passes a change on to what else waits on a unit, and to the owners nested in it.
    Notify(Arc<Cell>),
    Discard(Leftover),
    /// Like `Discard`, but the owner is not done until it has happened.
    Dismiss(Leftover),
    DismissEach(Vec<Payload>),
    Publish(Box<Event>, Listeners),
    Log(Entry),
    FlushLog,
    WakeSubscriber(Arc<EventQueue>),
    StartKeeper,
    Deliver(Callback),
    Drain(Vec<Arc<Node>>),
    Progress(Arc<Cell>),
    UpdateTroubleBeneath(Arc<Cell>),
    Unlink(Arc<Link>, Option<BoxError>, Option<Arc<Remains>>),
}

impl Node {
    #[inline]
    pub(super) fn perform(self: &Arc<Self>, actions: Actions) {
        if actions.changed {
            self.changed.notify(usize::MAX);
        }
        if let Some(first) = actions.first {
            self.perform_one(first);
        }
        if !actions.rest.is_empty() || !actions.last.is_empty() {
            (actions.rest.into_iter().chain(actions.last))
                .for_each(|action| self.perform_one(action));
        }
    }

    fn perform_one(self: &Arc<Self>, action: Action) {
        match action {
            Action::Spawn(task) => self.runtime.spawn_task(task),
            Action::Wake(waker) => waker.wake(),
            Action::Notify(cell) => _ = cell.notify_others(),
            Action::Discard(leftover) => self.runtime.discard(leftover),
            Action::Dismiss(work) => {
                self.runtime.discard(work);
                self.update(|locked, _| locked.dismissing -= 1);
            }
            Action::DismissEach(payloads) => {
                payloads
                    .into_iter()
                    .for_each(|payload| self.runtime.discard(payload));
                self.update(|locked, _| locked.dismissing -= 1);
            }
            Action::Publish(event, listeners) => {
                audience::publish(&self.runtime, *event, listeners)
            }
            Action::Log(entry) => entry.log(&self.runtime),
            Action::FlushLog => self.runtime.flush_log(),
            Action::WakeSubscriber(queue) => drop(queue.changed.notify(usize::MAX)),

            Action::StartKeeper => keeper::spawn(self),
            Action::Deliver(callback) => delivery::spawn(self, callback),
            Action::Drain(nested) => drain::drain(self, nested),
            Action::UpdateTroubleBeneath(cell) => cell.update_trouble_beneath(),
            Action::Progress(cell) => nesting::pass_progress_up(cell),
            Action::Unlink(link, error, remains) => {
                error
                    .into_iter()
                    .for_each(|error| link.cell().cleanup_failed(error));
                remains.into_iter().for_each(|remains| remains.hold(&link));
            }
        }
    }
}
