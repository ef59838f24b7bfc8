//! Tracks SIGHUPs, and how many subscribers have yet to act on the latest.
//!
//! Signals are numbered from 1. Only the latest counts, since acting on it covers all before it.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use controls_core::support::lock;
use event_listener::{Event, EventListener};

/// How long a subscriber that is not reloading gets to take a signal.
const TAKE_WITHIN: Duration = Duration::from_secs(5);

pub(crate) static TRACKER: ReloadTracker = ReloadTracker {
    state: Mutex::new(TrackerState {
        latest: 0,
        received_at: None,
        idle_since: None,
        subscribers: 0,
        pending: 0,
        in_progress: 0,
        was_taken: false,
        failure: None,
    }),
    changed: Event::new(),
};

pub(crate) struct ReloadTracker {
    state: Mutex<TrackerState>,
    changed: Event,
}

struct TrackerState {
    latest: u64,
    received_at: Option<Instant>,
    /// The later of the latest signal and the end of the latest reload.
    idle_since: Option<Instant>,
    subscribers: usize,
    /// The subscribers that have not taken the latest signal.
    pending: usize,
    /// The reloads that have not ended, for whichever signal.
    in_progress: usize,
    was_taken: bool,
    failure: Option<String>,
}

/// How far the process has got with the latest signal.
pub(crate) struct Progress {
    pub(crate) signal: u64,
    pub(crate) received_at: Instant,
    pub(crate) is_done: bool,
    pub(crate) failure: Option<String>,
}

impl ReloadTracker {
    fn lock(&self) -> MutexGuard<'_, TrackerState> {
        lock(&self.state)
    }

    fn update(&self, change: impl FnOnce(&mut TrackerState)) {
        change(&mut self.lock());
        self.changed.notify(usize::MAX);
    }

    /// Resolves at the next signal, or when a reload or a subscription ends.
    pub(crate) fn changed(&self) -> EventListener {
        self.changed.listen()
    }

    /// `None` before the first signal.
    pub(crate) fn progress(&self) -> Option<Progress> {
        let state = self.lock();
        let is_unread = state.pending > 0 && state.idle_since?.elapsed() >= TAKE_WITHIN;
        let is_done = (state.pending == 0 || is_unread) && state.in_progress == 0;
        let not_taken = || match (is_done, is_unread) {
            (true, true) => Some(format!(
                "a subscriber did not take it within {TAKE_WITHIN:?}"
            )),
            _ => (is_done && !state.was_taken).then(|| "nothing is subscribed".into()),
        };
        Some(Progress {
            signal: state.latest,
            received_at: state.received_at?,
            is_done,
            failure: state.failure.clone().or_else(not_taken),
        })
    }

    pub(super) fn signalled(&self) {
        self.update(|state| {
            state.latest += 1;
            state.received_at = Some(Instant::now());
            state.idle_since = state.received_at;
            state.pending = state.subscribers;
            state.was_taken = false;
            state.failure = None;
        });
    }

    /// Adds a subscriber, and returns the number of the latest signal so that it waits for a later
    /// one.
    pub(super) fn subscribe(&self) -> u64 {
        let mut state = self.lock();
        state.subscribers += 1;
        state.latest
    }

    pub(super) fn unsubscribe(&self, seen: u64) {
        self.update(|state| {
            state.subscribers -= 1;
            state.pending -= usize::from(seen < state.latest);
        });
    }

    /// Begins a reload for the latest signal, if that is later than `seen`.
    pub(super) fn begin(&self, seen: u64) -> Option<u64> {
        let mut state = self.lock();
        (seen < state.latest).then(|| {
            state.pending -= 1;
            state.in_progress += 1;
            state.was_taken = true;
            state.latest
        })
    }

    pub(super) fn end(&self, signal: u64, failure: Option<String>) {
        self.update(|state| {
            state.in_progress -= 1;
            state.idle_since = Some(Instant::now());
            if signal == state.latest && state.failure.is_none() {
                state.failure = failure;
            }
        });
    }
}
