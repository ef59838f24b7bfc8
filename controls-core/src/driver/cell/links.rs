//! Counts a run's links, so that the task can report them.

use std::fmt;
use std::panic::Location;

use event_listener::{Event, EventListener};

use super::scope::Scope;
use crate::machines::Links;

/// What a link belongs to, and where the user's code made it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::driver) enum LinkKind {
    Subtask(&'static Location<'static>),
    BackgroundSubtask(&'static Location<'static>),
    Guard(&'static Location<'static>),
    NestedOwner,
    /// What a nested owner that has stopped has had to abandon.
    AbandonedBeneath,
}

#[derive(Default)]
pub(super) struct LinkCounts {
    /// A run has few distinct kinds, however many links.
    counts: Vec<(LinkKind, usize)>,
    /// The scope that spawned last, and how many of its subtasks a clean end waits for.
    subtasks: (Scope, usize),
    /// Made by the first caller of `subtasks_ended`, and used up when that count comes to zero.
    subtasks_ended: Option<Event>,
}

impl LinkCounts {
    pub(super) fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    pub(super) fn subtasks_of(&self, scope: Scope) -> usize {
        if self.subtasks.0 == scope {
            self.subtasks.1
        } else {
            0
        }
    }

    /// `None` if `scope` has no subtask left.
    pub(super) fn listen_for_subtasks(&mut self, scope: Scope) -> Option<EventListener> {
        (self.subtasks_of(scope) > 0).then(|| self.subtasks_ended.get_or_insert_default().listen())
    }

    pub(super) fn add(&mut self, kind: LinkKind, scope: Scope) {
        match self.counts.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, count)) => *count += 1,
            None => self.counts.push((kind, 1)),
        }
        if let LinkKind::Subtask(_) = kind {
            self.subtasks = (scope, self.subtasks_of(scope) + 1);
        }
    }

    /// Returns whether that was the last of its kind, and an event that the caller must notify once
    /// it has released the cell's lock.
    pub(super) fn remove(&mut self, kind: LinkKind, scope: Scope) -> (bool, Option<Event>) {
        let kinds = self.counts.len();
        self.counts.retain_mut(|(known, count)| {
            *count -= usize::from(*known == kind);
            *count > 0
        });
        let left = self
            .subtasks_of(scope)
            .checked_sub(1)
            .filter(|_| matches!(kind, LinkKind::Subtask(_)));
        if let Some(left) = left {
            self.subtasks = (scope, left);
        }
        let was_last = self.counts.len() < kinds || left == Some(0);
        (was_last, self.subtasks_ended.take_if(|_| left == Some(0)))
    }

    /// `None` if there are no links.
    pub(super) fn summary(&self) -> Option<Links> {
        let kinds = || self.counts.iter().map(|&(kind, _)| kind);
        let named = self
            .counts
            .iter()
            .filter(|(kind, _)| *kind != LinkKind::NestedOwner);
        let names: Vec<_> = named
            .map(|(kind, count)| match count {
                1 => kind.to_string(),
                _ => format!("{kind} ({count} of them)"),
            })
            .collect();
        (!self.is_empty()).then(|| Links {
            names: (!names.is_empty()).then(|| names.join(" and ").into()),
            has_work: kinds().any(|kind| {
                !matches!(
                    kind,
                    LinkKind::BackgroundSubtask(_) | LinkKind::AbandonedBeneath
                )
            }),
            is_only_nested: names.is_empty(),
            has_abandoned: kinds().any(|kind| kind == LinkKind::AbandonedBeneath),
        })
    }
}

impl fmt::Display for LinkKind {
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
