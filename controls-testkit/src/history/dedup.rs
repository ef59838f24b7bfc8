//! Drops duplicate events. A nested owner sends each event to its own observer and to those above
//! it, and several of them may record into one history.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::thread::{self, ThreadId};

use controls_core::{Event, EventKind, Instant, UnitId};

/// A thread delivers an event to all observers before its next event, so it is enough to remember
/// each thread's latest.
#[derive(Default)]
pub(super) struct Deduplicator {
    observers: usize,
    latest: HashMap<ThreadId, Delivery>,
}

/// What identifies an event, and the observer that received it first.
type Delivery = ((UnitId, Instant, Discriminant<EventKind>), usize);

impl Deduplicator {
    pub(super) fn new_observer(&mut self) -> usize {
        self.observers += 1;
        self.observers
    }

    /// Whether another observer has just received this event.
    pub(super) fn is_duplicate(&mut self, observer: usize, event: &Event) -> bool {
        let delivery = ((event.id, event.at, discriminant(&event.kind)), observer);
        let latest = self
            .latest
            .entry(thread::current().id())
            .or_insert(delivery);
        let is_duplicate = latest.0 == delivery.0 && latest.1 != observer;
        if !is_duplicate {
            *latest = delivery;
        }
        is_duplicate
    }
}
