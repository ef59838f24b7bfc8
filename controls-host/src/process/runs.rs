//! Tracks the calls of `run` in this process, to decide which one gets a signal and sets the exit
//! deadline. The invariants are:
//!
//! 1. The last entry is the current one: it gets the signal, and only its deadline counts.
//! 2. An entry whose call has ended is kept only while it is the only one.
//! 3. Nothing of a user's is called or dropped under the lock.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use controls_core::policy::DEFAULT_SHUTDOWN_TIMEOUT;
use controls_core::support::lock;
use controls_core::{Cause, Monitor, Outcome};
use futures_channel::oneshot;

use super::exit::{GRACE, Overdue};

/// A signal this soon after another is the same request. A wrapper such as `timeout` relays one that
/// the process has had already, and systemd sends its own right after an `ExecStop=kill`.
const SAME_REQUEST_WITHIN: Duration = Duration::from_secs(1);

pub(super) static RUNS: Runs = Runs {
    stack: Mutex::new(Stack {
        entries: Vec::new(),
        signal: None,
        signalled_at: None,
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
    /// The signal that was received. It is for the whole process, so it is kept until every active
    /// call has had it.
    signal: Option<i32>,
    /// When the latest signal came, not counting repeats of the same request.
    signalled_at: Option<Instant>,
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
        // A program that has stopped its own controller cleanly may mean to go on.
        let is_own_clean_stop = |outcome: &Outcome| {
            outcome.is_clean()
                && matches!(outcome.cause(), Cause::Requested | Cause::RequestedBy(_))
        };
        let was_signalled = self.deliver.is_none();
        if !was_signalled && self.outcome.as_ref().is_some_and(is_own_clean_stop) {
            return None;
        }
        self.shutdown_began?
            .checked_add(self.budget.saturating_add(GRACE))
    }
}

impl Stack {
    fn entry(&mut self, id: u64) -> Option<&mut Entry> {
        self.entries.iter_mut().find(|entry| entry.id == id)
    }

    /// Whether a call is under way, or the first is yet to come.
    fn can_act_on_signal(&self) -> bool {
        self.entries.last().is_none_or(|entry| !entry.ended)
    }

    /// Restores invariants 1 and 2, and returns the removed entries, to be dropped outside the
    /// lock.
    fn restore_invariants(&mut self) -> Vec<Entry> {
        let mut removed = Vec::new();
        if self.entries.iter().any(|entry| !entry.ended) {
            (removed, self.entries) = self.entries.drain(..).partition(|entry| entry.ended);
        } else if !self.entries.is_empty() {
            self.signal = None;
        }
        let deliver = |entry: &mut Entry| entry.deliver.take();
        if let Some(signal) = self.signal
            && let Some(deliver) = self.entries.last_mut().and_then(deliver)
        {
            // The receiver is gone if the shutdown has already begun.
            _ = deliver.send(signal);
        }
        removed
    }
}

impl Runs {
    fn lock(&self) -> MutexGuard<'_, Stack> {
        lock(&self.stack)
    }

    fn update<T>(&self, change: impl FnOnce(&mut Stack) -> T) -> T {
        let mut stack = self.lock();
        let output = change(&mut stack);
        let removed = stack.restore_invariants();
        drop(stack);
        self.changed.notify_all();
        drop(removed);
        output
    }

    /// Makes a new call the current one. `deliver` gets the signal that is to stop it.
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
            Registration {
                id,
                earlier_signal: stack.signal,
                outcome: None,
            }
        })
    }

    /// Records a signal. Returns false if the process must exit at once, because this is a second
    /// request or no call is left to act on it.
    pub(super) fn accept_signal(&self, signal: i32) -> bool {
        self.update(|stack| {
            if stack
                .signalled_at
                .is_some_and(|first| first.elapsed() < SAME_REQUEST_WITHIN)
            {
                return true;
            }
            stack.signalled_at = Some(Instant::now());
            stack.can_act_on_signal() && stack.signal.replace(signal).is_none()
        })
    }

    pub(super) fn shutdown_began(&self, id: u64) {
        self.update(|stack| {
            if let Some(entry) = stack.entry(id) {
                entry.shutdown_began = Some(Instant::now());
            }
        });
    }

    /// Blocks until the current call is past its deadline.
    ///
    /// # Errors
    ///
    /// A signal that came before the first call, if that call has not followed in time.
    pub(super) fn wait_until_overdue(&self) -> Result<Overdue, i32> {
        let mut stack = self.lock();
        loop {
            let deadline = match stack.entries.last() {
                Some(entry) => entry.deadline(),
                None => stack.signalled_at.map(|at| at + DEFAULT_SHUTDOWN_TIMEOUT),
            };
            let Some(deadline) = deadline else {
                stack = (self.changed.wait(stack)).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                let entry = stack
                    .entries
                    .last()
                    .ok_or(stack.signal.unwrap_or_default())?;
                return Ok(Overdue {
                    monitor: entry.monitor.clone(),
                    budget: entry.budget,
                    outcome: entry.outcome.clone(),
                });
            };
            let waited = self.changed.wait_timeout(stack, left);
            stack = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

/// One call of `run`, which has ended when this is dropped.
pub(super) struct Registration {
    id: u64,
    /// A signal that came before the call.
    pub(super) earlier_signal: Option<i32>,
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
