//! Sorts a history's events into units, and works out what each unit was doing between them.

use std::collections::HashMap;

use controls_core::{Event, EventKind, Instant, Name, UnitId};

use super::Entry;

#[derive(Clone, Debug, Default)]
pub(crate) struct Story {
    /// In order of first appearance.
    pub(crate) units: Vec<Unit>,
    /// In order of time, and of recording within an instant.
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Unit {
    owner: Vec<Name>,
    name: Name,
    pub(crate) is_live: bool,
    pub(crate) phase: Phase,
    pub(crate) first_start: Option<Instant>,
    worst: Trouble,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) at: Instant,
    /// An index into the story's units. A mark has none.
    pub(crate) unit: Option<usize>,
    pub(crate) what: What,
    /// The unit's phase after this step.
    pub(crate) phase: Phase,
}

#[derive(Clone, Debug)]
pub(crate) enum What {
    Event(EventKind),
    Mark(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Phase {
    #[default]
    Idle,
    Starting,
    Running,
    Backoff,
    Stopping,
    Abandoned,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Trouble {
    #[default]
    None,
    /// A restart may mend it.
    Passing,
    Grave,
}

impl Story {
    pub(super) fn new(mut entries: Vec<Entry>) -> Self {
        entries.sort_by_key(Entry::at);
        let mut story = Self::default();
        let mut known = HashMap::new();
        for entry in entries {
            let at = entry.at();
            let (unit, what) = match entry {
                Entry::Mark(_, text) => (None, What::Mark(text)),
                Entry::Event(event) => {
                    let unit = story.identify(&event, &mut known);

                    (Some(unit), What::Event(event.kind))
                }
            };
            let phase = Phase::Idle;
            story.steps.push(Step {
                at,
                unit,
                what,
                phase,
            });
        }
        for step in &mut story.steps {
            if let Some(unit) = step.unit {
                story.units[unit].follow(step);
            }
        }
        story
    }

    /// Ids of different owners can be equal, and a unit's path grows at the front when its owner is
    /// nested, so neither tells units apart alone.
    fn identify(
        &mut self,
        event: &Event,
        known: &mut HashMap<(UnitId, Name), Vec<usize>>,
    ) -> usize {
        let owner = event.owner.names();
        let alike = known.entry((event.id, event.name.clone())).or_default();
        let is_new = matches!(event.kind, EventKind::Attached);
        let mut candidates = alike.iter().rev().copied();
        let found = candidates.find(|&unit| !is_new && owner.ends_with(&self.units[unit].owner));
        let unit = found.unwrap_or_else(|| {
            alike.push(self.units.len());
            self.units.push(Unit {
                name: event.name.clone(),
                ..Unit::default()
            });
            self.units.len() - 1
        });
        self.units[unit].owner = owner;
        unit
    }

    /// The steps that are events, each with its unit's index.
    pub(crate) fn events(&self) -> impl DoubleEndedIterator<Item = (usize, &EventKind, &Step)> {
        self.steps.iter().filter_map(|step| match &step.what {
            What::Event(kind) => Some((step.unit?, kind, step)),
            What::Mark(_) => None,
        })
    }
}

impl Unit {
    pub(crate) fn path(&self) -> String {
        let names: Vec<_> = self
            .owner
            .iter()
            .chain([&self.name])
            .map(Name::as_str)
            .collect();
        names.join("/")
    }

    /// The worst that happened to it. A stop that has not ended counts as grave.
    pub(crate) fn trouble(&self) -> Trouble {
        match self.phase {
            Phase::Stopping => Trouble::Grave,
            _ => self.worst,
        }
    }

    fn follow(&mut self, step: &mut Step) {
        let What::Event(kind) = &step.what else {
            return;
        };
        self.phase = match kind {
            EventKind::Started { ready, .. } => {
                self.is_live = true;
                self.first_start.get_or_insert(step.at);
                if *ready {
                    Phase::Running
                } else {
                    Phase::Starting
                }
            }
            EventKind::Stopped { .. } => {
                self.is_live = false;
                Phase::Idle
            }
            EventKind::Ready => Phase::Running,
            EventKind::Restarting { .. } => Phase::Backoff,
            EventKind::Cancelled { .. } if self.phase != Phase::Abandoned => Phase::Stopping,
            EventKind::Abandoned => Phase::Abandoned,
            EventKind::RunFailed { .. } if self.phase != Phase::Stopping => Phase::Idle,
            _ => self.phase,
        };
        self.worst = self.worst.max(step.trouble());
        step.phase = self.phase;
    }
}

impl Step {
    pub(crate) fn trouble(&self) -> Trouble {
        match self.what {
            What::Event(
                EventKind::RunFailed { .. }
                | EventKind::JobFailed { .. }
                | EventKind::JobOverdue { .. },
            ) => Trouble::Passing,
            What::Event(
                EventKind::Failed { .. }
                | EventKind::StopError { .. }
                | EventKind::Aborted
                | EventKind::Abandoned
                | EventKind::ReportDropped,
            ) => Trouble::Grave,
            _ => Trouble::None,
        }
    }
}
