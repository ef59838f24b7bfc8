//! Counts a run's subtasks, so that the run can wait for them without keeping their handles.

use event_listener::{Event, EventListener};

use super::Cell;
use super::cell::Scope;

/// Each subtask's link keeps this, so the count is always the latest scope's.
#[derive(Default)]
pub(super) struct Tally {
    live: usize,
    /// Made by the first waiter, and used up when `live` comes to zero.
    emptied: Option<Event>,
}

impl Tally {
    pub(super) fn add(&mut self) {
        self.live += 1;
    }

    /// The caller must notify the event, once it has let go of the cell's lock.
    pub(super) fn remove(&mut self) -> Option<Event> {
        self.live -= 1;
        self.emptied.take_if(|_| self.live == 0)
    }
}

impl Cell {
    /// `None` if `scope` has no subtask left.
    pub(super) fn on_subtasks_ended(&self, scope: Scope) -> Option<EventListener> {
        let mut watchers = self.watchers.lock();
        let tally = &mut watchers.others.as_mut()?.subtasks;
        (tally.live > 0 && self.scope().0 == scope)
            .then(|| tally.emptied.get_or_insert_default().listen())
    }
}
