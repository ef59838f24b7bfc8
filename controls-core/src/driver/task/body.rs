//! The only part of a unit that is generic: one box with the user's closure and its current future
//! inline, so that a restart allocates nothing. The rest is in [`UnitTask`], which is compiled once.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use pin_project_lite::pin_project;

use super::context::Context;
use super::polling::{Body, TaskExtras};
use super::unit_task::UnitTask;
use crate::driver::owner::{UnitRef, Unspawned};
use crate::driver::runtime::{NamedFuture, Task};
use crate::values::RunResult;

/// A unit's task while the unit is being described.
pub(in crate::driver) trait NewTask: Send {
    fn extras(self: Pin<&mut Self>) -> &mut TaskExtras;

    fn finish(self: Pin<Box<Self>>) -> Pin<Box<dyn Unspawned>>;
}

pub(in crate::driver) fn new_task<F, Fut>(closure: F) -> Pin<Box<dyn NewTask>>
where
    F: FnMut(Context) -> Fut + Send + 'static,
    Fut: Future<Output = RunResult> + Send + 'static,
{
    let body = Inline {
        closure: Some(closure),
        run: None,
    };
    Box::pin(Boxed {
        task: UnitTask::default(),
        body,
    })
}

pin_project! {
    struct Inline<F, Fut> {
        closure: Option<F>,
        #[pin]
        run: Option<Fut>,
    }
}

impl<F: FnMut(Context) -> Fut, Fut: Future<Output = RunResult>> Body for Inline<F, Fut> {
    fn is_running(&self) -> bool {
        self.run.is_some()
    }

    fn poll_run(
        self: Pin<&mut Self>,
        start: Option<Context>,
        cx: &mut task::Context<'_>,
    ) -> Poll<RunResult> {
        let mut this = self.project();
        if let (Some(context), Some(closure)) = (start, this.closure) {
            this.run.set(Some(closure(context)));
        }
        this.run
            .as_pin_mut()
            .map_or(Poll::Pending, |run| run.poll(cx))
    }

    fn drop_run(self: Pin<&mut Self>) {
        self.project().run.set(None);
    }

    fn drop_closure(self: Pin<&mut Self>) {
        *self.project().closure = None;
    }
}

pin_project! {
    struct Boxed<B> where B: Body {
        task: UnitTask,
        #[pin]
        body: B,
    }

    impl<B> PinnedDrop for Boxed<B> where B: Body {
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            this.task.dropped(this.body);
        }
    }
}

impl<B: Body + Send> NamedFuture for Boxed<B> {
    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let this = self.project();
        this.task.poll(this.body, cx)
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.task.describe(f)
    }
}

impl<B: Body + Send + 'static> NewTask for Boxed<B> {
    fn extras(self: Pin<&mut Self>) -> &mut TaskExtras {
        self.project().task.extras.get_or_insert_default()
    }

    fn finish(self: Pin<Box<Self>>) -> Pin<Box<dyn Unspawned>> {
        self
    }
}

impl<B: Body + Send + 'static> Unspawned for Boxed<B> {
    fn into_task(mut self: Pin<Box<Self>>, unit: Arc<UnitRef>) -> Task {
        self.as_mut().project().task.unit = Some(unit);
        Task::from_named(self)
    }
}
