//! The caller's end of a subtask.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, Waker};

use crate::driver::sync::Mutex;

/// The result of a future that was given to [`Context::spawn`](crate::Context::spawn).
///
/// It resolves once that future has been dropped: to its output, or to `None` if it panicked or was
/// cut off. It is cancel safe. Dropping it detaches the subtask, which still ends with its run.
/// If a detached subtask returns the error of a [`RunResult`](crate::RunResult) or an
/// `io::Result<()>`, that is logged.
pub struct Subtask<T>(Arc<Mutex<Slot<T>>>);

/// The task's end of a [`Subtask`].
pub(super) struct Promise<T>(Arc<Mutex<Slot<T>>>);

enum Slot<T> {
    Awaited(Option<Waker>),
    Ended(Option<T>),
}

impl<T> Subtask<T> {
    pub(super) fn new() -> (Self, Promise<T>) {
        let slot = Arc::new(Mutex::new(Slot::Awaited(None)));
        (Self(slot.clone()), Promise(slot))
    }
}

impl<T> Promise<T> {
    /// The output comes back if the subtask is detached.
    pub(super) fn keep(self, output: Option<T>) -> Option<T> {
        let former = std::mem::replace(&mut *self.0.lock(), Slot::Ended(output));
        let unread = Arc::into_inner(self.0);
        if let Slot::Awaited(Some(waker)) = former {
            waker.wake();
        }
        match unread?.get_mut() {
            Slot::Ended(output) => output.take(),
            Slot::Awaited(_) => None,
        }
    }
}

impl<T> Future for Subtask<T> {
    type Output = Option<T>;

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<T>> {
        // Whichever waker is left here is dropped after the lock is released.
        let mut waker = Some(cx.waker().clone());
        let mut slot = self.0.lock();
        match &mut *slot {
            Slot::Ended(output) => Poll::Ready(output.take()),
            Slot::Awaited(known) => {
                std::mem::swap(known, &mut waker);
                Poll::Pending
            }
        }
    }
}

impl<T> fmt::Debug for Subtask<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_ended = matches!(*self.0.lock(), Slot::Ended(_));
        f.debug_struct("Subtask")
            .field("has_ended", &has_ended)
            .finish()
    }
}
