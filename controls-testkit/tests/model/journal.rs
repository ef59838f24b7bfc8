//! What happened, in order, as seen from the user's side of the library.

use crate::case::{Ending, Tag};
use controls_core::{Instant, Runtime};
use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fact {
    RunBegan(Tag),
    /// The run came to the end of its script before any cancel.
    RunReturned(Tag, Ending),
    RunCancelled(Tag),
    RunDropped(Tag),
    SubtaskSpawned(Tag),
    /// It came to its end, and was not cut off.
    SubtaskFinished(Tag),
    SubtaskDropped(Tag),
    ThreadBegan(Tag),
    ThreadEnded(Tag),
    HookBegan(Tag),
    HookDropped(Tag),
    /// The unit's closure was dropped.
    Released(Tag),
    RestartAsked(Tag),
    SeenFailed(Tag),
    SeenReady(Tag),
    /// To `on_failure`.
    Delivered(Tag),
    /// From `failures()`.
    Received(Tag),
    /// The unit must be gone by then.
    Due(Tag, Duration),
    /// Whether the unit stopped in time.
    DetachReturned(Tag, bool),
    /// A `replace` that had nothing to stop.
    Attached(Tag),
    /// With the units whose stops it had to wait for.
    Reconciled(Changes, BTreeSet<Tag>),
    /// A replacement was still waiting when a later call overruled it.
    Overruled(Tag),
    /// The units that did not stop in time.
    StopReturned(Vec<Tag>),
}

impl Fact {
    /// Whether it is the return of a call that waits for the end of `unit`.
    pub(crate) fn says_gone(&self, unit: Tag) -> bool {
        match self {
            Self::StopReturned(_) => true,
            Self::DetachReturned(tag, _) => *tag == unit,
            Self::Reconciled(_, left) => left.contains(&unit),
            _ => false,
        }
    }
}

/// The result of a `reconcile`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Changes {
    pub(crate) added: Vec<String>,
    pub(crate) removed: Vec<String>,
    pub(crate) replaced: Vec<String>,
    pub(crate) unchanged: Vec<String>,
    /// The units that did not stop in time.
    pub(crate) late: Vec<Tag>,
}

impl Changes {
    pub(crate) fn sorted(mut self) -> Self {
        self.added.sort();
        self.removed.sort();
        self.replaced.sort();
        self.unchanged.sort();
        self.late.sort_unstable();
        self
    }
}

pub(crate) type Entry = (Duration, Fact);

#[derive(Clone)]
pub(crate) struct Journal {
    runtime: Runtime,
    entries: Arc<Mutex<Vec<Entry>>>,
}

impl Journal {
    pub(crate) fn new(runtime: Runtime) -> Self {
        Self {
            runtime,
            entries: Arc::default(),
        }
    }

    pub(crate) fn note(&self, fact: Fact) {
        let now = self.runtime.now() - Instant::ORIGIN;
        self.entries.lock().unwrap().push((now, fact));
    }

    pub(crate) fn note_on_drop(&self, fact: Fact) -> Guard {
        Guard(self.clone(), fact)
    }

    pub(crate) fn entries(&self) -> Vec<Entry> {
        self.entries.lock().unwrap().clone()
    }
}

impl fmt::Display for Journal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.entries()
            .iter()
            .try_for_each(|(at, fact)| writeln!(f, "  {at:?} {fact:?}"))
    }
}

pub(crate) struct Guard(Journal, Fact);

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.note(self.1.clone());
    }
}
