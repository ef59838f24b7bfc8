use std::fmt;
use std::sync::{Arc, Mutex};

use event_listener::Event;

use crate::support::{lock, wait_until};

/// The state that a machine entered last.
pub(super) struct Latest<S> {
    current: Mutex<Version<S>>,
    changed: Event,
}

struct Version<S> {
    /// In an `Arc`, so that the user's `Clone` does not run under the lock.
    state: Arc<S>,
    number: u64,
    /// The machine has ended, so no state follows.
    is_last: bool,
}

impl<S> Latest<S> {
    pub(super) fn new(state: Arc<S>) -> Self {
        Self {
            current: Mutex::new(Version {
                state,
                number: 0,
                is_last: false,
            }),
            changed: Event::new(),
        }
    }

    pub(super) fn get(&self) -> Arc<S> {
        lock(&self.current).state.clone()
    }

    pub(super) fn set(&self, state: Arc<S>) {
        let mut current = lock(&self.current);
        current.number += u64::from(!Arc::ptr_eq(&current.state, &state));
        let previous = std::mem::replace(&mut current.state, state);
        drop(current);
        self.changed.notify(usize::MAX);
        drop(previous);
    }

    pub(super) fn close(&self) -> Arc<S> {
        lock(&self.current).is_last = true;
        self.changed.notify(usize::MAX);
        self.get()
    }
}

/// Follows a machine's latest state. A slow watcher skips the states in between.
///
/// It does not keep the machine running.
///
/// ```
/// use controls_core::fsm::{Handle, Machine};
///
/// async fn follow<M: Machine>(machine: &Handle<M>) {
///     let mut watcher = machine.watch();
///     while let Some(state) = watcher.changed().await {
///         println!("{state:?}");
///     }
/// }
/// ```
#[derive(Clone)]
pub struct Watcher<S> {
    latest: Arc<Latest<S>>,
    seen: u64,
}

impl<S: Clone> Watcher<S> {
    pub(super) fn new(latest: Arc<Latest<S>>) -> Self {
        let seen = lock(&latest.current).number;
        Self { latest, seen }
    }

    /// The latest state.
    pub fn get(&self) -> S {
        S::clone(&self.latest.get())
    }

    /// Waits for a state that this watcher has not seen. `None` once the machine has ended.
    ///
    /// It is cancel safe.
    pub async fn changed(&mut self) -> Option<S> {
        wait_until(&self.latest.changed, || {
            let (state, number, is_last) = {
                let current = lock(&self.latest.current);
                (current.state.clone(), current.number, current.is_last)
            };
            if std::mem::replace(&mut self.seen, number) != number {
                Some(Some(S::clone(&state)))
            } else {
                is_last.then_some(None)
            }
        })
        .await
    }

    /// Waits until the latest state is one that `is_wanted` accepts. `None` if the machine ends first.
    ///
    /// It is cancel safe.
    pub async fn wait_for(&mut self, mut is_wanted: impl FnMut(&S) -> bool) -> Option<S> {
        let mut state = self.get();
        while !is_wanted(&state) {
            state = self.changed().await?;
        }
        Some(state)
    }
}

impl<S: fmt::Debug> fmt::Debug for Watcher<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watcher").field(&self.latest.get()).finish()
    }
}
