//! The driver's locks and flags.

use std::pin::Pin;
pub(super) use std::sync::MutexGuard;
use std::sync::PoisonError;
use std::task::{self, Poll, ready};

pub(super) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

use event_listener::{Event, EventListener};

/// No foreign code runs under these locks, so poison could only come from a bug here, and
/// spreading it would keep the process from stopping.
#[derive(Default)]
pub(super) struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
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
        if let Some(found) = read() {
            *listener = None;
            return Poll::Ready(found);
        }
        *listener = match listener {
            None => Some(event.listen()),
            Some(listening) => {
                ready!(Pin::new(listening).poll(cx));
                None
            }
        };
    }
}
