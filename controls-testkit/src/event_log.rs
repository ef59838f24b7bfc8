//! Groups a history's events by unit, and works out what each unit was doing between them.

use std::collections::HashMap;

use controls_core::{Event, EventKind, Instant, Name, UnitId};

/// An event or a mark, as a history stores it.
#[derive(Clone)]
pub(crate) enum Entry {
    Event(Event),
    Mark(Instant, String),
}

impl Entry {
    fn at(&self) -> Instant {
        match self {
            Self::Event(event) => event.at,
            Self::Mark(at, _) => *at,
        }
    }
}

/// A sorted copy of a history, for assertions and timelines to read.
#[derive(Clone, Debug, Default)]
pub(crate) struct EventLog {
    /// In order of first appearance.
    pub(crate) units: Vec<Unit>,
    /// In order of time, and of recording within an instant.
    pub(crate) records: Vec<Record>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Unit {
    owner: Vec<Name>,
    name: Name,
    pub(crate) is_live: bool,
    pub(crate) phase: Phase,
    pub(crate) first_start: Option<Instant>,
    worst: Severity,
}

/// An event or a mark, with the unit that it belongs to.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) at: Instant,
    /// An index into the log's units. A mark has none.
    pub(crate) unit: Option<usize>,
    pub(crate) kind: RecordKind,
    /// The unit's phase after this record.
    pub(crate) phase: Phase,
}

#[derive(Clone, Debug)]
pub(crate) enum RecordKind {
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
pub(crate) enum Severity {
    #[default]
    None,
    /// A failure that a restart or the next job may recover from.
    Transient,
    /// A terminal failure, an unclean stop or a lost report.
    Serious,
}

impl EventLog {
    pub(crate) fn new(mut entries: Vec<Entry>) -> Self {
        entries.sort_by_key(Entry::at);
        let mut log = Self::default();
        let mut known = HashMap::new();
        for entry in entries {
            let at = entry.at();
            let (unit, kind) = match entry {
                Entry::Mark(_, text) => (None, RecordKind::Mark(text)),
                Entry::Event(event) => {
                    let unit = log.identify(&event, &mut known);

                    (Some(unit), RecordKind::Event(event.kind))
                }
            };
            let phase = Phase::Idle;
            log.records.push(Record {
                at,
                unit,
                kind,
                phase,
            });
        }
        for record in &mut log.records {
            if let Some(unit) = record.unit {
                log.units[unit].apply(record);
            }
        }
        log
    }

    /// Finds or adds the event's unit. Both the id and the path are compared: units of different
    /// owners can have equal ids, and a path gains a prefix when its owner is nested.
    fn identify(
        &mut self,
        event: &Event,
        known: &mut HashMap<(UnitId, Name), Vec<usize>>,
    ) -> usize {
        let owner = event.owner.names();
        let same_key = known.entry((event.id, event.name.clone())).or_default();
        let is_new = matches!(event.kind, EventKind::Attached);
        let mut candidates = same_key.iter().rev().copied();
        let found = candidates.find(|&unit| !is_new && owner.ends_with(&self.units[unit].owner));
        let unit = found.unwrap_or_else(|| {
            same_key.push(self.units.len());
            self.units.push(Unit {
                name: event.name.clone(),
                ..Unit::default()
            });
            self.units.len() - 1
        });
        self.units[unit].owner = owner;
        unit
    }

    /// The records that are events, each with its unit's index.
    pub(crate) fn events(&self) -> impl DoubleEndedIterator<Item = (usize, &EventKind, &Record)> {
        self.records.iter().filter_map(|record| match &record.kind {
            RecordKind::Event(kind) => Some((record.unit?, kind, record)),
            RecordKind::Mark(_) => None,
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

    /// The highest severity of its events. A stop that has not ended counts as serious.
    pub(crate) fn severity(&self) -> Severity {
        match self.phase {
            Phase::Stopping => Severity::Serious,
            _ => self.worst,
        }
    }

    fn apply(&mut self, record: &mut Record) {
        let RecordKind::Event(kind) = &record.kind else {
            return;
        };
        self.phase = match kind {
            EventKind::Started { ready, .. } => {
                self.is_live = true;
                self.first_start.get_or_insert(record.at);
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
            EventKind::Waiting { .. } if self.phase == Phase::Backoff => Phase::Idle,
            EventKind::RunStopped => Phase::Idle,
            EventKind::Cancelled { .. } if self.phase != Phase::Abandoned => Phase::Stopping,
            EventKind::Abandoned => Phase::Abandoned,
            EventKind::RunFailed { .. } if self.phase != Phase::Stopping => Phase::Idle,
            _ => self.phase,
        };
        self.worst = self.worst.max(record.severity());
        record.phase = self.phase;
    }
}

impl Record {
    pub(crate) fn severity(&self) -> Severity {
        match self.kind {
            RecordKind::Event(
                EventKind::RunFailed { .. }
                | EventKind::JobFailed { .. }
                | EventKind::JobOverdue { .. },
            ) => Severity::Transient,
            RecordKind::Event(
                EventKind::Failed { .. }
                | EventKind::StopError { .. }
                | EventKind::Aborted
                | EventKind::Abandoned
                | EventKind::RestartLimitReached
                | EventKind::ReportDropped,
            ) => Severity::Serious,
            _ => Severity::None,
        }
    }
}
