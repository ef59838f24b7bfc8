//! The driver's locks and flags. Its own tests can swap them for shuttle's, to try their orderings.

use std::future::poll_fn;
use std::pin::Pin;

use std::sync::PoisonError;
use std::task::{self, Poll};

use event_listener::{Event, EventListener};

#[cfg(all(test, controls_shuttle))]
use shuttle::sync as primitives;
#[cfg(not(all(test, controls_shuttle)))]
use std::sync as primitives;

pub(super) use primitives::MutexGuard;
pub(super) use primitives::atomic::{AtomicBool, AtomicU8, AtomicU64};

/// No foreign code runs under these locks, so poison could only come from a bug here, and
/// spreading it would keep the process from stopping.
#[derive(Default)]
pub(super) struct Mutex<T>(primitives::Mutex<T>);

impl<T> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self(primitives::Mutex::new(value))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Polls until `read` finds something, asking again each time that `event` is notified.
pub(super) fn poll_event<T>(
    event: &Event,
    listener: &mut Option<EventListener>,
    cx: &mut task::Context<'_>,
    mut read: impl FnMut() -> Option<T>,
) -> Poll<T> {
    loop {
        // A notified listener is used up first. Dropped, it would pass its notification to the next one.
        let is_listening = listener
            .as_mut()
            .is_some_and(|listener| Pin::new(listener).poll(cx).is_pending());
        if let Some(found) = read() {
            *listener = None;
            return Poll::Ready(found);
        }
        if is_listening {
            return Poll::Pending;
        }
        *listener = Some(event.listen());
    }
}

/// Waits until `read` finds something, asking again each time that `event` is notified.
///
/// It is cancel safe.
pub async fn wait_until<T>(event: &Event, mut read: impl FnMut() -> Option<T>) -> T {
    let mut listener = None;
    poll_fn(|cx| poll_event(event, &mut listener, cx, &mut read)).await
}

/// Takes a lock and ignores poison, so that one panic cannot keep the process from stopping.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
