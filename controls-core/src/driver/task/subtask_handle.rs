//! The caller's end of a subtask.

use std::fmt;
use std::pin::Pin;
use std::task::{self, Poll};

use futures_channel::oneshot;

/// The result of a future that was given to [`Context::spawn`](crate::Context::spawn).
///
/// It resolves once that future has been dropped: to its output, or to `None` if it panicked or was
/// cut off. It is cancel safe. Dropping it detaches the subtask, which still ends with its run.
/// If a detached subtask returns the error of a [`RunResult`](crate::RunResult) or an
/// `io::Result<()>`, that is logged.
pub struct Subtask<T>(pub(super) oneshot::Receiver<T>);

impl<T> Future for Subtask<T> {
    type Output = Option<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<T>> {
        Pin::new(&mut self.0).poll(cx).map(Result::ok)
    }
}

impl<T> fmt::Debug for Subtask<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subtask").finish_non_exhaustive()
    }
}
