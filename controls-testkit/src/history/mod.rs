//! Records what units did, to assert on it and to draw it.

mod assertions;
mod dedup;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use controls_core::support::lock;
use controls_core::{Event, Instant, Runtime};

use crate::Timeline;
use crate::event_log::{Entry, EventLog};
use dedup::Deduplicator;

/// A record of the events of every supervisor and controller on a runtime. Clones share it.
///
/// A unit is named by its path: `"api"`, or `"tenants/eu"` for a unit of a nested owner.
///
/// ```
/// use controls_testkit::{Child, History, Sim, Supervisor};
///
/// let sim = Sim::new(1);
/// let history = History::new();
/// let workers = Supervisor::new(history.watch(sim.runtime()));
/// workers.attach(Child::new("job", |_| async { Ok(()) }))?;
/// workers.start()?;
/// sim.advance(std::time::Duration::ZERO);
///
/// history.assert_clean_stop();
/// println!("{}", history.timeline());
/// # Ok::<(), controls_testkit::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct History {
    entries: Arc<Mutex<Vec<Entry>>>,
    deduplicator: Arc<Mutex<Deduplicator>>,
}

impl History {
    /// An empty history.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives `runtime` this history as its [observer](Runtime::with_observer). Owners built from the
    /// result are recorded, with all that runs beneath them.
    #[must_use = "only owners built from the result are recorded"]
    pub fn watch(&self, runtime: Runtime) -> Runtime {
        let history = self.clone();
        let observer = lock(&self.deduplicator).new_observer();
        runtime.with_observer(move |event| {
            if !lock(&history.deduplicator).is_duplicate(observer, event) {
                history.record(event);
            }
        })
    }

    pub(crate) fn record(&self, event: &Event) {
        self.lock().push(Entry::Event(event.clone()));
    }

    /// Adds a note, drawn across all lanes, after what has so far been recorded for that instant.
    pub fn mark(&self, at: Instant, text: impl Into<String>) {
        let mark = Entry::Mark(at, text.into());
        self.lock().push(mark);
    }

    /// The events so far, in the order in which they were recorded.
    pub fn events(&self) -> Vec<Event> {
        let event = |entry: &Entry| match entry {
            Entry::Event(event) => Some(event.clone()),
            Entry::Mark(..) => None,
        };
        self.lock().iter().filter_map(event).collect()
    }

    /// The paths of the units that have started and whose task has not ended.
    pub fn live_units(&self) -> Vec<String> {
        let units = self.log().units.into_iter();
        let live = units.filter(|unit| unit.is_live);
        live.map(|unit| unit.path()).collect()
    }

    /// A drawing of everything so far.
    pub fn timeline(&self) -> Timeline {
        Timeline::new(self.log())
    }

    fn log(&self) -> EventLog {
        let entries = self.lock().clone();
        EventLog::new(entries)
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Entry>> {
        lock(&self.entries)
    }
}

impl fmt::Debug for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.lock().len();
        f.debug_struct("History")
            .field("entries", &entries)
            .finish()
    }
}
