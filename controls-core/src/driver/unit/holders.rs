//! Counts what holds a run, so that the run can wait for it and a report can name it.

use std::fmt;
use std::panic::Location;

use event_listener::{Event, EventListener};

use super::Cell;
use super::cell::Scope;
use crate::values::Name;

/// What a link belongs to, and where the user's code made it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holder {
    Subtask(&'static Location<'static>),
    BackgroundSubtask(&'static Location<'static>),
    Guard(&'static Location<'static>),
    NestedOwner,
    /// What a nested owner that has stopped has had to abandon.
    AbandonedBeneath,
}

#[derive(Default)]
pub(super) struct Holders {
    /// How many links each has. A run has few distinct ones, however many links.
    counts: Vec<(Holder, usize)>,
    /// The scope that spawned last, and how many of its subtasks a clean end waits for.
    awaited: Option<(Scope, usize)>,
    /// Made by the first caller of `subtasks_ended`, and used up when that count comes to zero.
    emptied: Option<Event>,
}

impl Holders {
    pub(super) fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    fn awaited_by(&self, scope: Scope) -> usize {
        self.awaited
            .filter(|awaited| awaited.0 == scope)
            .map_or(0, |awaited| awaited.1)
    }

    pub(super) fn add(&mut self, holder: Holder, scope: Scope) {
        match self.counts.iter_mut().find(|(known, _)| *known == holder) {
            Some((_, count)) => *count += 1,
            None => self.counts.push((holder, 1)),
        }
        if let Holder::Subtask(_) = holder {
            self.awaited = Some((scope, self.awaited_by(scope) + 1));
        }
    }

    /// Returns whether that was the holder's last link, and an event that the caller must notify
    /// once it has let go of the cell's lock.
    pub(super) fn remove(&mut self, holder: Holder, scope: Scope) -> (bool, Option<Event>) {
        let before = self.counts.len();
        self.counts.retain_mut(|(known, count)| {
            *count -= usize::from(*known == holder);
            *count > 0
        });
        let left = self
            .awaited_by(scope)
            .checked_sub(1)
            .filter(|_| matches!(holder, Holder::Subtask(_)));
        if let Some(left) = left {
            self.awaited = Some((scope, left));
        }
        let was_last = self.counts.len() < before || left == Some(0);
        (was_last, self.emptied.take_if(|_| left == Some(0)))
    }
}

/// The holders of a run at one moment.
pub(super) struct HolderList(Vec<(Holder, usize)>);

impl HolderList {
    /// Whether any of them is work that an abort would lose.
    pub(super) fn has_work(&self) -> bool {
        !self.0.iter().all(|(holder, _)| {
            matches!(
                holder,
                Holder::BackgroundSubtask(_) | Holder::AbandonedBeneath
            )
        })
    }

    pub(super) fn has_abandoned(&self) -> bool {
        self.0
            .iter()
            .any(|(holder, _)| *holder == Holder::AbandonedBeneath)
    }

    /// The subtasks and threads, in words.
    pub(super) fn describe(&self) -> Option<Name> {
        let named = self
            .0
            .iter()
            .filter(|(holder, _)| *holder != Holder::NestedOwner);
        let named: Vec<_> = named
            .map(|(holder, count)| match count {
                1 => holder.to_string(),
                _ => format!("{holder} ({count} of them)"),
            })
            .collect();
        (!named.is_empty()).then(|| named.join(" and ").into())
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Subtask(place) | Self::BackgroundSubtask(place) => {
                write!(f, "the subtask spawned at {place}")
            }
            Self::Guard(place) => write!(f, "the thread or guard from {place}"),
            Self::AbandonedBeneath => f.write_str("an abandoned unit beneath it"),
            Self::NestedOwner => f.write_str("a nested owner"),
        }
    }
}

impl Cell {
    fn read_holders<T>(&self, read: impl FnOnce(&mut Holders) -> Option<T>) -> Option<T> {
        read(&mut self.watchers.lock().others.as_mut()?.holders)
    }

    pub(super) fn is_held(&self) -> bool {
        self.read_holders(|holders| (!holders.is_empty()).then_some(()))
            .is_some()
    }

    /// `None` if nothing holds the run.
    pub(super) fn holders(&self) -> Option<HolderList> {
        self.read_holders(|holders| {
            (!holders.is_empty()).then(|| HolderList(holders.counts.clone()))
        })
    }

    /// Whether the latest scope has subtasks that a clean end waits for.
    pub(super) fn has_subtasks(&self) -> bool {
        self.read_holders(|holders| Some(holders.awaited_by(self.scope().0)))
            .is_some_and(|count| count > 0)
    }

    /// `None` if `scope` has no such subtask left.
    pub(super) fn on_subtasks_ended(&self, scope: Scope) -> Option<EventListener> {
        self.read_holders(|holders| {
            (holders.awaited_by(scope) > 0)
                .then(|| holders.emptied.get_or_insert_default().listen())
        })
    }
}
