//! A subtask's task. It holds a link to its run, and drops its own future when that run is over.

use std::fmt;
use std::panic::Location;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{self, Poll, Waker, ready};

use pin_project_lite::pin_project;
use tracing::Span;

use super::cell::Scope;
use super::subtask::Promise;
use super::{Cell, Link, Subtask, Waiter};
use crate::driver::log;
use crate::driver::runtime::{Job, Task, yield_now};
use crate::support::catch::{catch, discard};
use crate::values::Panic;

#[track_caller]
pub(super) fn spawn<F>(cell: &Arc<Cell>, scope: Scope, future: F) -> Subtask<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let (subtask, promise) = Subtask::new();
    let Some(link) = Link::for_subtask(cell, scope) else {
        discard(future);
        promise.keep(None);
        return subtask;
    };
    let spawned = Spawned {
        future: Some(future),
        owed: Some((promise, link)),
        waiter: Waiter::new(cell.clone()),
        span: log::subtask_span(&cell.name, scope.attempt()),
        place: Location::caller(),
    };
    let task = Task::from_job(Box::pin(spawned));
    cell.node.runtime.spawn_task(task);
    subtask
}

pin_project! {
    struct Spawned<F: Future> {
        #[pin]
        future: Option<F>,
        // `None` once the subtask has ended. Until then no other scope can open.
        owed: Option<(Promise<F::Output>, Link)>,
        waiter: Waiter,
        span: Span,
        place: &'static Location<'static>,
    }

    impl<F: Future> PinnedDrop for Spawned<F> {
        fn drop(this: Pin<&mut Self>) {
            this.end(None);
        }
    }
}

impl<F: Future> Spawned<F> {
    /// Ready with the output, or with `None` after a panic or once the scope has closed.
    fn poll_output(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<F::Output>> {
        let mut this = self.project();
        let cell = &this.waiter.cell;
        if cell.is_closed() {
            return Poll::Ready(None);
        }
        let _entered = this.span.enter();
        // This is read first, so that even a zero budget lets the future see its cancel.
        let is_aborted = cell.order().abort;
        match catch(|| Some(this.future.as_mut().as_pin_mut()?.poll(cx))) {
            Ok(Some(Poll::Ready(output))) => return Poll::Ready(Some(output)),
            Err(panic) => {
                cell.blame_subtask(panic);
                return Poll::Ready(None);
            }
            // The abort does not wait for the run, whose thread may be stuck. The `None` and the link
            // do wait, so that the run's last poll cannot take the abort for an ordinary end.
            Ok(Some(Poll::Pending)) if is_aborted => {
                cell.drop_for_subtask(|| this.future.set(None))
            }
            Ok(_) => {}
        }
        let has_news = |cell: &Cell| cell.is_closed() || cell.order().abort && !is_aborted;
        ready!(
            this.waiter
                .poll_until(cx, |cell| has_news(cell).then_some(()))
        );
        yield_now(cx)
    }

    fn end(self: Pin<&mut Self>, output: Option<F::Output>) {
        let mut this = self.project();
        let Some((promise, link)) = this.owed.take() else {
            return;
        };
        let _entered = this.span.enter();
        link.cell().drop_for_subtask(|| this.future.set(None));
        link.cell().drop_for_subtask(|| promise.keep(output));
    }
}

impl<F: Future<Output: Send> + Send> Job for Spawned<F> {
    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let output = ready!(self.as_mut().poll_output(cx));
        self.end(output);
        Poll::Ready(())
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.waiter.cell.name.as_str();
        write!(f, "the subtask of {name:?} spawned at {}", self.place)
    }
}

impl Cell {
    fn is_closed(&self) -> bool {
        self.scope().1.is_some()
    }

    /// Runs a destructor of the user's, whose panic is the run's.
    fn drop_for_subtask(&self, destructor: impl FnOnce()) {
        if let Err(panic) = catch(destructor) {
            self.blame_subtask(panic);
        }
        // A long queue of subtasks to drop must not be taken for a stuck thread.
        if self.order().abort {
            self.node
                .report(|roster, now| roster.made_progress(self.id, now));
        }
    }

    /// Leaves the first panic for the unit's task, and logs any other.
    #[cold]
    fn blame_subtask(&self, panic: Panic) {
        let mut watchers = self.watchers.lock();
        let first = &mut watchers.others.get_or_insert_default().subtask_panic;
        if first.is_some() {
            drop(watchers);
            return log::stray_panic("a subtask", &panic);
        }
        *first = Some(Box::new(panic));
        self.has_subtask_panic.store(true, Ordering::Release);
        let task = self.take_task(&mut watchers);
        drop(watchers);
        task.into_iter().for_each(Waker::wake);
    }

    pub(super) fn take_subtask_panic(&self) -> Option<Panic> {
        let mut watchers = self.watchers.lock();
        self.has_subtask_panic.store(false, Ordering::Release);
        Some(*watchers.others.as_mut()?.subtask_panic.take()?)
    }
}
