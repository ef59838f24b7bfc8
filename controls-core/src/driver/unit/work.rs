//! The only part of a unit that is generic: one box with the user's closure and its current future
//! inline, so that a restart allocates nothing. All logic is in [`Life`], which is compiled once.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use pin_project_lite::pin_project;

use super::life::{Life, OnOk};
use super::periodic::Beat;
use super::{Cell, Context};
use crate::driver::runtime::{Job, Task};
use crate::policy::Role;
use crate::values::RunResult;

/// A unit's task before it is launched.
pub(in crate::driver) trait Work: Send {
    fn life(self: Pin<&mut Self>) -> &mut Life;
    fn launch(self: Pin<Box<Self>>, cell: Arc<Cell>, has_begun: bool) -> Task;
}

/// The user's code. Each of these may panic.
pub(super) trait Body {
    fn start_run(self: Pin<&mut Self>, cx: Context);
    fn poll_run(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<RunResult>;
    fn drop_run(self: Pin<&mut Self>);
    fn drop_closure(self: Pin<&mut Self>);

    fn beat(self: Pin<&mut Self>) -> Option<&mut Beat> {
        None
    }
}

#[inline]
pub(in crate::driver) fn work<F, Fut>(role: Role, closure: F) -> Pin<Box<dyn Work>>
where
    F: FnMut(Context) -> Fut + Send + 'static,
    Fut: Future<Output = RunResult> + Send + 'static,
{
    Box::pin(UnitTask {
        life: Life::new(role, OnOk::RunEnds),
        body: Inline::new(closure),
    })
}

pub(in crate::driver) fn periodic_work<F, Fut>(role: Role, job: F) -> Pin<Box<dyn Work>>
where
    F: FnMut(Context) -> Fut + Send + 'static,
    Fut: Future<Output = RunResult> + Send + 'static,
{
    Box::pin(UnitTask {
        life: Life::new(role, OnOk::NextJob),
        body: Periodic {
            beat: Beat::default(),
            job: Inline::new(job),
        },
    })
}

pin_project! {
    struct Inline<F, Fut> {
        closure: Option<F>,
        #[pin]
        run: Option<Fut>,
    }
}

impl<F, Fut> Inline<F, Fut> {
    fn new(closure: F) -> Self {
        Self {
            closure: Some(closure),
            run: None,
        }
    }
}

impl<F: FnMut(Context) -> Fut, Fut: Future<Output = RunResult>> Body for Inline<F, Fut> {
    fn start_run(self: Pin<&mut Self>, cx: Context) {
        let mut this = self.project();
        this.run
            .set(this.closure.as_mut().map(|closure| closure(cx)));
    }

    fn poll_run(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<RunResult> {
        self.project()
            .run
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
    /// The beat is here so that other units pay nothing for it.
    struct Periodic<B> {
        beat: Beat,
        #[pin]
        job: B,
    }
}

impl<B: Body> Body for Periodic<B> {
    fn start_run(self: Pin<&mut Self>, cx: Context) {
        self.project().job.start_run(cx);
    }

    fn poll_run(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<RunResult> {
        self.project().job.poll_run(cx)
    }

    fn drop_run(self: Pin<&mut Self>) {
        let this = self.project();
        this.beat.alarm.clear();
        this.job.drop_run();
    }

    fn drop_closure(self: Pin<&mut Self>) {
        self.project().job.drop_closure();
    }

    fn beat(self: Pin<&mut Self>) -> Option<&mut Beat> {
        Some(self.project().beat)
    }
}

pin_project! {
    struct UnitTask<B> where B: Body {
        life: Life,
        #[pin]
        body: B,
    }

    impl<B> PinnedDrop for UnitTask<B> where B: Body {
        fn drop(this: Pin<&mut Self>) {
            let this = this.project();
            this.life.dropped(this.body);
        }
    }
}

impl<B: Body + Send> Job for UnitTask<B> {
    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let this = self.project();
        this.life.poll(this.body, cx)
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.life.describe(f)
    }
}

impl<B: Body + Send + 'static> Work for UnitTask<B> {
    fn life(self: Pin<&mut Self>) -> &mut Life {
        self.project().life
    }

    fn launch(mut self: Pin<Box<Self>>, cell: Arc<Cell>, has_begun: bool) -> Task {
        self.as_mut().life().bind(cell, has_begun);
        Task::from_job(self)
    }
}
