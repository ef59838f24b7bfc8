//! Finds out which of a case's units each of the library's ids stands for.

use crate::case::{Tag, Unit};
use controls_core::report::UnitStop;
use controls_core::{Monitor, StopKind, UnitId};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

#[derive(Clone, Default)]
pub(super) struct Tags(Arc<Mutex<Book>>);

#[derive(Default)]
struct Book {
    monitor: Weak<Monitor>,
    known: BTreeMap<UnitId, Tag>,
    /// The unit that is next to appear under each name. A replacement has no id while it waits.
    expected: BTreeMap<&'static str, Tag>,
    /// An owner that was to be a replacement gets a record only to be stopped.
    given_up: BTreeMap<&'static str, Tag>,
}

impl Tags {
    pub(super) fn watch(&self, monitor: &Arc<Monitor>) {
        self.0.lock().unwrap().monitor = Arc::downgrade(monitor);
    }

    pub(super) fn expect(&self, unit: &Unit) {
        self.0.lock().unwrap().expected.insert(unit.name, unit.tag);
    }

    /// Gives up on the units expected under some names, and returns them.
    pub(super) fn give_up(&self, names: impl Fn(&str) -> bool) -> Vec<Tag> {
        let mut tags = Vec::new();
        let Book {
            expected, given_up, ..
        } = &mut *self.0.lock().unwrap();
        expected.retain(|name, tag| {
            tags.extend(names(name).then_some(*tag));
            given_up.extend(names(name).then_some((*name, *tag)));
            !names(name)
        });
        tags
    }

    /// Looks for new ids. A unit may be gone by the next call, so each run does this too.
    pub(super) fn learn(&self) {
        let book = &mut *self.0.lock().unwrap();
        let Some(monitor) = book.monitor.upgrade() else {
            return;
        };
        for status in &monitor.tree().branches()[0].units {
            book.known.entry(status.id).or_insert_with(|| {
                let name = status.name.as_str();
                let tag = book
                    .expected
                    .remove(name)
                    .or_else(|| book.given_up.remove(name));
                tag.unwrap_or_else(|| panic!("nobody wants {status:?}"))
            });
        }
    }

    pub(super) fn of(&self, id: UnitId) -> Tag {
        self.0.lock().unwrap().known[&id]
    }

    pub(super) fn id(&self, tag: Tag) -> Option<UnitId> {
        let known = &self.0.lock().unwrap().known;
        known
            .iter()
            .find(|entry| *entry.1 == tag)
            .map(|entry| *entry.0)
    }

    pub(super) fn late(&self, stops: &[UnitStop]) -> Vec<Tag> {
        let known = &self.0.lock().unwrap().known;
        let late = stops.iter().filter(|stop| stop.kind != StopKind::Clean);
        let mut tags: Vec<_> = late
            .filter_map(|stop| known.get(&stop.id).copied())
            .collect();
        tags.sort_unstable();
        tags
    }
}
