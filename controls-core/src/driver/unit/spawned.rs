//! A subtask's task. It holds a link to its run, and drops its own future when that run is over.

use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{self, Poll, Waker, ready};
use std::{fmt, io};

use pin_project_lite::pin_project;
use tracing::Level;

use super::cell::Scope;
use super::holders::Holder;
use super::subtask::Promise;
use super::{Cell, Link, Subtask, Waiter};
use crate::driver::catch::catch;
use crate::driver::log::{Problem, RunSpan};
use crate::driver::runtime::{Job, Task, yield_now};
use crate::values::{Panic, RunResult};

pub(super) fn spawn<F>(
    cell: &Arc<Cell>,
    scope: Scope,
    holder: Holder,
    future: F,
) -> Subtask<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let (subtask, promise) = Subtask::new();
    let Some(link) = Link::new(cell, scope, holder) else {
        cell.node.runtime.discard(future);
        promise.keep(None);
        return subtask;
    };
    let spawned = Spawned {
        future: Some(future),
        owed: Some((promise, link)),
        waiter: Waiter::new(cell.clone()),
        span: RunSpan::current().or_else(|| RunSpan::new(|| cell.path(), scope.attempt())),
    };
    let task = Task::from_job(Box::pin(spawned));
    cell.node.runtime.spawn_task(task);
    subtask
}

pin_project! {
    struct Spawned<F> where F: Future, F::Output: 'static {
        #[pin]
        future: Option<F>,
        // `None` once the subtask has ended.
        owed: Option<(Promise<F::Output>, Link)>,
        waiter: Waiter,
        span: Option<RunSpan>,
    }

    impl<F> PinnedDrop for Spawned<F> where F: Future, F::Output: 'static {
        fn drop(this: Pin<&mut Self>) {
            this.end(None);
        }
    }
}

impl<F: Future<Output: 'static>> Spawned<F> {
    /// Ready with the output, or with `None` after a panic or once the scope has closed.
    fn poll_output(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<F::Output>> {
        let mut this = self.project();
        let cell = &this.waiter.cell;
        let scope = this.owed.as_ref().map(|(_, link)| link.scope());
        let Some(scope) = scope.filter(|&scope| cell.is_open(scope)) else {
            return Poll::Ready(None);
        };
        // This is read first, so that even a zero budget lets the future see its cancel.
        let is_aborted = cell.order().abort;
        let poll = || catch(|| Some(this.future.as_mut().as_pin_mut()?.poll(cx)));
        match RunSpan::in_scope(this.span.as_ref(), poll) {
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
        let has_news = |cell: &Cell| !cell.is_open(scope) || cell.order().abort && !is_aborted;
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
        RunSpan::in_scope(this.span.as_ref(), || {
            link.cell().drop_for_subtask(|| this.future.set(None));
            link.cell().drop_for_subtask(|| {
                if let Some(mut unread) = promise.keep(output) {
                    link.cell().log_if_error(&mut unread);
                }
            });
        });
    }
}

impl<F: Future<Output: Send + 'static> + Send> Job for Spawned<F> {
    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let output = ready!(self.as_mut().poll_output(cx));
        self.end(output);
        Poll::Ready(())
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.waiter.cell.name.as_str();
        write!(f, "the subtask of {name:?}")?;
        match self.owed.as_ref().map(|(_, link)| link.holder()) {
            Some(Holder::Subtask(place) | Holder::BackgroundSubtask(place)) => {
                write!(f, " spawned at {place}")
            }
            _ => Ok(()),
        }
    }
}

impl Cell {
    /// Nobody else can read a detached subtask's output.
    fn log_if_error(&self, output: &mut dyn Any) {
        let error = if let Some(result) = output.downcast_mut::<RunResult>() {
            std::mem::replace(result, Ok(())).err()
        } else if let Some(result) = output.downcast_mut::<io::Result<()>>() {
            std::mem::replace(result, Ok(())).err().map(Into::into)
        } else {
            None
        };
        if let Some(error) = error {
            let problem = Problem::new(Level::WARN, "a detached subtask failed");
            problem
                .unit(self.path())
                .error(error)
                .log(&self.node.runtime);
        }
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
            return self.node.runtime.log_panic("a subtask panicked", panic);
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
