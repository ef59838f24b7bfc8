//! Who gets an owner's events: its own subscribers, and those of its ancestors.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Owner;
use super::effects::Effects;
use crate::driver::catch::catch;
use crate::driver::runtime::{Observer, Runtime};
use crate::driver::sync::Mutex;
use crate::machines::reports::Event;

#[derive(Clone)]
pub(in crate::driver) enum Subscriber {
    /// Filled under the owner's lock, so it is in order.
    Queue(Arc<EventQueue>),
    /// Called outside the lock, so it misses nothing.
    Observer(Observer),
}

impl Subscriber {
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Queue(a), Self::Queue(b)) => Arc::ptr_eq(a, b),
            (Self::Observer(a), Self::Observer(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    fn is_open(&self) -> bool {
        !matches!(self, Self::Queue(queue) if queue.backlog.lock().is_closed)
    }
}

pub(in crate::driver) struct EventQueue {
    pub(in crate::driver) capacity: usize,
    pub(in crate::driver) backlog: Mutex<Backlog>,
    pub(in crate::driver) changed: event_listener::Event,
}

#[derive(Default)]
pub(in crate::driver) struct Backlog {
    pub(in crate::driver) events: VecDeque<Event>,
    pub(in crate::driver) missed: u64,
    /// The receiver is gone.
    pub(in crate::driver) is_closed: bool,
}

#[derive(Clone, Default)]
pub(super) struct Subscribers(Option<Arc<[Subscriber]>>);

impl Subscribers {
    pub(super) fn of_runtime(runtime: &Runtime) -> Self {
        let mut subscribers = Self::default();
        for observer in runtime.observers.iter() {
            subscribers.add(&[Subscriber::Observer(observer.clone())]);
        }
        subscribers
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(super) fn as_slice(&self) -> &[Subscriber] {
        self.0.as_deref().unwrap_or_default()
    }

    fn queues(&self) -> impl Iterator<Item = &Arc<EventQueue>> {
        self.as_slice()
            .iter()
            .filter_map(|subscriber| match subscriber {
                Subscriber::Queue(queue) => Some(queue),
                Subscriber::Observer(_) => None,
            })
    }

    /// Adds those that it lacks, and forgets the queues whose receivers are gone.
    fn add(&mut self, more: &[Subscriber]) {
        let known = self.as_slice();
        let new = more
            .iter()
            .filter(|new| !known.iter().any(|known| known.is(new)));
        let all: Arc<[_]> = known
            .iter()
            .chain(new)
            .filter(|each| each.is_open())
            .cloned()
            .collect();
        self.0 = (!all.is_empty()).then_some(all);
    }

    pub(super) fn publish(&mut self, event: Box<Event>, effects: &mut Effects) {
        let (mut any_closed, mut queues) = (false, 0);
        for queue in self.queues() {
            queues += 1;
            let mut backlog = queue.backlog.lock();
            if backlog.is_closed {
                any_closed = true;
            } else if backlog.events.len() >= queue.capacity {
                backlog.missed += 1;
            } else {
                backlog.events.push_back(Event::clone(&event));
                if backlog.events.len() == 1 {
                    wake_receiver(queue, effects);
                }
            }
        }
        if queues < self.as_slice().len() {
            let subscribers = self.clone();
            effects.call(move |owner| subscribers.call_observers(event, &owner.runtime));
        }
        if any_closed {
            self.add(&[]);
        }
    }

    fn call_observers(self, event: Box<Event>, runtime: &Runtime) {
        for subscriber in self.as_slice() {
            if let Subscriber::Observer(observer) = subscriber {
                catch(|| observer(&event))
                    .unwrap_or_else(|panic| runtime.log_panic("an observer panicked", panic));
            }
        }
        runtime.discard((event, self));
    }

    /// Lets everybody go, since an observer may hold a monitor of this very owner.
    pub(super) fn close(&mut self, effects: &mut Effects) {
        self.queues()
            .for_each(|queue| wake_receiver(queue, effects));
        if let Some(subscribers) = self.0.take() {
            effects.discard(subscribers);
        }
    }
}

fn wake_receiver(queue: &Arc<EventQueue>, effects: &mut Effects) {
    let queue = queue.clone();
    effects.call(move |_| _ = queue.changed.notify(usize::MAX));
}

/// Adds subscribers to an owner and to all beneath it.
pub(in crate::driver) fn subscribe(root: &Arc<Owner>, subscribers: &[Subscriber]) {
    let mut remaining = vec![root.clone()];
    while let Some(owner) = remaining.pop() {
        let mut locked = owner.lock();
        if !locked.is_torn_down {
            locked.subscribers.add(subscribers);
        }
        remaining.extend(locked.nesting.cloned_owners());
    }
}
