//! An owner beneath another tells the observers of both, and both may feed one history.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::thread::{self, ThreadId};

use controls_core::{Event, EventKind, Instant, UnitId};

/// One thread tells all observers of an event in a row, so only its latest event can come again.
#[derive(Default)]
pub(super) struct Echoes {
    observers: usize,
    latest: HashMap<ThreadId, Heard>,
}

/// An event, and the observer that heard it first.
type Heard = ((UnitId, Instant, Discriminant<EventKind>), usize);

impl Echoes {
    pub(super) fn new_observer(&mut self) -> usize {
        self.observers += 1;
        self.observers
    }

    /// Whether another observer has just heard this event.
    pub(super) fn is_echo(&mut self, observer: usize, event: &Event) -> bool {
        let heard = ((event.id, event.at, discriminant(&event.kind)), observer);
        let latest = self.latest.entry(thread::current().id()).or_insert(heard);
        let is_echo = latest.0 == heard.0 && latest.1 != observer;
        if !is_echo {
            *latest = heard;
        }
        is_echo
    }
}
