//! The calls of `run` in this process, and which of them its signals and its end belong to.
//!
//! 1. The last entry is in charge: it gets the signal, and only its deadline counts.
//! 2. An entry whose call has ended is kept only while it is the only one.
//! 3. Nothing of a user's is called or dropped under the lock.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use controls_core::{Monitor, Outcome};
use futures_channel::oneshot;

use super::exit::{GRACE, Overdue};

pub(super) static RUNS: Runs = Runs {
    stack: Mutex::new(Stack {
        entries: Vec::new(),
        signal: None,
        next_id: 0,
    }),
    changed: Condvar::new(),
};

pub(super) struct Runs {
    stack: Mutex<Stack>,
    changed: Condvar,
}

struct Stack {
    entries: Vec<Entry>,
    /// It is meant for the process, so it stays until every call under way has had it.
    signal: Option<i32>,
    next_id: u64,
}

struct Entry {
    id: u64,
    monitor: Monitor,
    budget: Duration,
    deliver: Option<oneshot::Sender<i32>>,
    shutdown_began: Option<Instant>,
    ended: bool,
    outcome: Option<Outcome>,
}

impl Entry {
    fn deadline(&self) -> Option<Instant> {
        self.shutdown_began?
            .checked_add(self.budget.saturating_add(GRACE))
    }
}

impl Stack {
    fn entry(&mut self, id: u64) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.id == id)
    }

    fn has_call_under_way(&self) -> bool {
        self.entries.last().is_some_and(|entry| !entry.ended)
    }

    /// Restores rules 1 and 2, and gives the entries that have to go.
    fn settle(&mut self) -> Vec<Entry> {
        let mut gone = Vec::new();
        if self.entries.iter().any(|entry| !entry.ended) {
            (gone, self.entries) = self.entries.drain(..).partition(|entry| entry.ended);
        } else {
            self.signal = None;
        }
        let deliver = |entry: &mut Entry| entry.deliver.take();
        if let Some(signal) = self.signal {
            if let Some(deliver) = self.entries.last_mut().and_then(deliver) {
                // Nobody listens if the shutdown has begun already.
                _ = deliver.send(signal);
            }
        }
        gone
    }
}

impl Runs {
    fn lock(&self) -> MutexGuard<'_, Stack> {
        self.stack.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update<T>(&self, change: impl FnOnce(&mut Stack) -> T) -> T {
        let mut stack = self.lock();
        let output = change(&mut stack);
        let gone = stack.settle();
        drop(stack);
        self.changed.notify_all();
        drop(gone);
        output
    }

    /// Puts a new call in charge. `deliver` gets the signal that is to stop it.
    pub(super) fn register(
        &self,
        monitor: Monitor,
        budget: Duration,
        deliver: oneshot::Sender<i32>,
    ) -> Registration {
        self.update(|stack| {
            let id = stack.next_id;
            stack.next_id += 1;
            stack.entries.push(Entry {
                id,
                monitor,
                budget,
                deliver: Some(deliver),
                shutdown_began: None,
                ended: false,
                outcome: None,
            });
            Registration { id, outcome: None }
        })
    }

    /// False if the signal is a second one, or no call is left to act on it.
    pub(super) fn accept_signal(&self, signal: i32) -> bool {
        self.update(|stack| stack.has_call_under_way() && stack.signal.replace(signal).is_none())
    }

    pub(super) fn shutdown_began(&self, id: u64) {
        self.update(|stack| {
            if let Some(entry) = stack.entry(id) {
                entry.shutdown_began = Some(Instant::now());
            }
        });
    }

    /// Blocks until the call in charge is past its deadline.
    pub(super) fn wait_until_overdue(&self) -> Overdue {
        let mut stack = self.lock();
        loop {
            let due = (stack.entries.last()).and_then(|entry| Some((entry, entry.deadline()?)));
            let Some((entry, deadline)) = due else {
                stack = (self.changed.wait(stack)).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Overdue {
                    monitor: entry.monitor.clone(),
                    budget: entry.budget,
                    outcome: entry.outcome.clone(),
                };
            };
            let waited = self.changed.wait_timeout(stack, left);
            stack = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

/// One call of `run`, which has ended when this is dropped.
pub(super) struct Registration {
    id: u64,
    outcome: Option<Outcome>,
}

impl Registration {
    pub(super) fn id(&self) -> u64 {
        self.id
    }

    pub(super) fn returned(mut self, outcome: Outcome) {
        self.outcome = Some(outcome);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        RUNS.update(|stack| {
            if let Some(entry) = stack.entry(self.id) {
                entry.ended = true;
                entry.outcome = self.outcome.take();
            }
        });
    }
}
