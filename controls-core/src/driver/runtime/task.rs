use std::fmt;
use std::pin::Pin;
use std::task::{self, Poll};

use pin_project_lite::pin_project;

/// A future for a [`Spawner`](crate::Spawner) to run to its end.
///
/// An executor may drop it at any time, even unpolled: its owner is told.
pub struct Task(Pin<Box<dyn NamedFuture>>);

/// What a [`Task`] holds: a future that can say what it is.
pub(crate) trait NamedFuture: Send {
    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()>;
    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;
}

impl Task {
    /// Wraps `future`. The label is the task's [`Display`](fmt::Display), which a simulator shows
    /// when the task is stuck or left over.
    pub fn new(
        label: impl fmt::Display + Send + 'static,
        future: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        Self(Box::pin(Labelled { label, future }))
    }

    pub(crate) fn from_named(future: Pin<Box<dyn NamedFuture>>) -> Self {
        Self(future)
    }
}

impl Future for Task {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        self.0.as_mut().poll(cx)
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe(f)
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Task({self})")
    }
}

pin_project! {
    struct Labelled<L, F> {
        label: L,
        #[pin]
        future: F,
    }
}

impl<L: fmt::Display + Send, F: Future<Output = ()> + Send> NamedFuture for Labelled<L, F> {
    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        self.project().future.poll(cx)
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.label.fmt(f)
    }
}
