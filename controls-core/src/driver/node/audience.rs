//! Who hears an owner's events: its own subscribers and observers, and those of its ancestors.

use std::collections::VecDeque;
use std::sync::{Arc, PoisonError};

use super::actions::{Action, Actions};
use super::{Locked, Node};
use crate::driver::catch::catch;
use crate::driver::runtime::{Observer, Runtime};
use crate::driver::sync::Mutex;
use crate::machines::Leftover;
use crate::machines::reports::Event;
use crate::values::{Name, OwnerKind, Path};

#[derive(Clone)]
pub(in crate::driver) enum Listener {
    /// Filled under the owner's lock, so it is in order.
    Queue(Arc<EventQueue>),
    /// Called outside the lock, so it misses nothing.
    Observer(Observer),
}

impl Listener {
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Queue(a), Self::Queue(b)) => Arc::ptr_eq(a, b),
            (Self::Observer(a), Self::Observer(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    fn is_open(&self) -> bool {
        !matches!(self, Self::Queue(queue) if queue.backlog.lock().closed)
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
    /// The subscriber is gone.
    pub(in crate::driver) closed: bool,
}

pub(super) type Listeners = Option<Arc<[Listener]>>;

#[derive(Clone, Default)]
pub(super) struct Audience {
    listeners: Listeners,
}

impl Audience {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.listeners.is_none()
    }

    pub(super) fn listeners(&self) -> &[Listener] {
        self.listeners.as_deref().unwrap_or_default()
    }

    /// Adds listeners that it lacks, and forgets subscribers that are gone.
    pub(super) fn admit(&mut self, more: &[Listener]) {
        let known = self.listeners();
        let new = more
            .iter()
            .filter(|new| !known.iter().any(|known| known.is(new)));
        let all: Arc<[_]> = known
            .iter()
            .chain(new)
            .filter(|listener| listener.is_open())
            .cloned()
            .collect();
        self.listeners = (!all.is_empty()).then_some(all);
    }

    pub(super) fn emit(&mut self, event: Box<Event>, actions: &mut Actions) {
        let mut any_closed = false;
        for listener in self.listeners() {
            let Listener::Queue(queue) = listener else {
                continue;
            };
            let mut backlog = queue.backlog.lock();
            if backlog.closed {
                any_closed = true;
            } else if backlog.events.len() >= queue.capacity {
                backlog.missed += 1;
            } else {
                backlog.events.push_back(Event::clone(&event));
                actions.push_some(
                    (backlog.events.len() == 1).then(|| Action::WakeSubscriber(queue.clone())),
                );
            }
        }
        if any_closed {
            self.admit(&[]);
        }
        actions.push(Action::Publish(event, self.listeners.clone()));
    }

    /// Lets everybody go, since an observer may hold a monitor of this very owner.
    pub(super) fn dismiss(&mut self, actions: &mut Actions) {
        for listener in self.listeners() {
            if let Listener::Queue(queue) = listener {
                actions.push(Action::WakeSubscriber(queue.clone()));
            }
        }
        actions.push_some(
            self.listeners
                .take()
                .map(Leftover::other)
                .map(Action::Discard),
        );
    }
}

pub(super) fn publish(runtime: &Runtime, event: Event, listeners: Listeners) {
    for listener in listeners.as_deref().unwrap_or_default() {
        if let Listener::Observer(observer) = listener {
            catch(|| observer(&event))
                .unwrap_or_else(|panic| runtime.log_panic("an observer panicked", panic));
        }
    }
    runtime.discard((event, listeners));
}

/// Where an owner is in the tree.
pub(in crate::driver) struct Place {
    pub(super) path: Path,
    pub(super) is_in_fleet: bool,
}

impl Locked {
    /// The place of an owner that runs as the unit `name` of this one, which is at `path`.
    pub(super) fn place_beneath(&self, path: &Path, name: &Name) -> Place {
        Place {
            path: path.join(name),
            is_in_fleet: self.is_in_fleet || self.machine.kind() == OwnerKind::Supervisor,
        }
    }
}

impl Node {
    /// Adds listeners to this owner and to all beneath it, and moves them to `place` if that is given.
    pub(in crate::driver) fn add_listeners(
        self: &Arc<Self>,
        listeners: &[Listener],
        place: Option<Place>,
    ) {
        let mut remaining = vec![(self.clone(), place)];
        while let Some((node, place)) = remaining.pop() {
            let mut locked = node.lock();
            if !locked.done {
                locked.audience.admit(listeners);
            }
            if let Some(place) = &place {
                locked.is_in_fleet = place.is_in_fleet;
                *node.path.write().unwrap_or_else(PoisonError::into_inner) = place.path.clone();
            }
            remaining.extend(locked.nested.iter().map(|(_, nested)| {
                let beneath = place
                    .as_ref()
                    .map(|place| locked.place_beneath(&place.path, &nested.name));
                (nested.node.clone(), beneath)
            }));
        }
    }
}
