//! Which SIGHUPs have come, and who has yet to act on the latest.
//!
//! Signals are numbered from 1. Only the latest counts, since acting on it covers all before it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use event_listener::{Event, EventListener};

/// How long a subscriber that is not reloading gets to take a signal.
const TAKE_WITHIN: Duration = Duration::from_secs(5);

pub(crate) static LEDGER: Ledger = Ledger {
    books: Mutex::new(Books {
        latest: 0,
        came_at: None,
        idle_since: None,
        subscribers: 0,
        yet_to_begin: 0,
        under_way: 0,
        was_taken: false,
        failure: None,
    }),
    changed: Event::new(),
};

pub(crate) struct Ledger {
    books: Mutex<Books>,
    changed: Event,
}

struct Books {
    latest: u64,
    came_at: Option<Instant>,
    /// The later of the latest signal and the end of the latest reload.
    idle_since: Option<Instant>,
    subscribers: usize,
    /// The subscribers that have not taken the latest signal.
    yet_to_begin: usize,
    /// The reloads that have not ended, for whichever signal.
    under_way: usize,
    was_taken: bool,
    failure: Option<String>,
}

/// How far the process has got with the latest signal.
pub(crate) struct Progress {
    pub(crate) signal: u64,
    pub(crate) came_at: Instant,
    pub(crate) is_done: bool,
    pub(crate) failure: Option<String>,
}

impl Ledger {
    fn lock(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, change: impl FnOnce(&mut Books)) {
        change(&mut self.lock());
        self.changed.notify(usize::MAX);
    }

    /// Resolves at the next signal, or when a reload or a subscription ends.
    pub(crate) fn changed(&self) -> EventListener {
        self.changed.listen()
    }

    /// `None` before the first signal.
    pub(crate) fn progress(&self) -> Option<Progress> {
        let books = self.lock();
        let is_unread = books.yet_to_begin > 0 && books.idle_since?.elapsed() >= TAKE_WITHIN;
        let is_done = (books.yet_to_begin == 0 || is_unread) && books.under_way == 0;
        let unheard = || match (is_done, is_unread) {
            (true, true) => Some(format!(
                "a subscriber did not take it within {TAKE_WITHIN:?}"
            )),
            _ => (is_done && !books.was_taken).then(|| "nothing is subscribed".into()),
        };
        Some(Progress {
            signal: books.latest,
            came_at: books.came_at?,
            is_done,
            failure: books.failure.clone().or_else(unheard),
        })
    }

    pub(super) fn signalled(&self) {
        self.update(|books| {
            books.latest += 1;
            books.came_at = Some(Instant::now());
            books.idle_since = books.came_at;
            books.yet_to_begin = books.subscribers;
            books.was_taken = false;
            books.failure = None;
        });
    }

    /// Gives the latest signal, which came too early for the new subscriber.
    pub(super) fn subscribe(&self) -> u64 {
        let mut books = self.lock();
        books.subscribers += 1;
        books.latest
    }

    pub(super) fn unsubscribe(&self, seen: u64) {
        self.update(|books| {
            books.subscribers -= 1;
            books.yet_to_begin -= usize::from(seen < books.latest);
        });
    }

    /// Begins a reload for the latest signal, if that is later than `seen`.
    pub(super) fn begin(&self, seen: u64) -> Option<u64> {
        let mut books = self.lock();
        (seen < books.latest).then(|| {
            books.yet_to_begin -= 1;
            books.under_way += 1;
            books.was_taken = true;
            books.latest
        })
    }

    pub(super) fn end(&self, signal: u64, failure: Option<String>) {
        self.update(|books| {
            books.under_way -= 1;
            books.idle_since = Some(Instant::now());
            if signal == books.latest && books.failure.is_none() {
                books.failure = failure;
            }
        });
    }
}
