//! A subtask's task. It holds a link to its run, and drops its own future when that run is over.

use std::any::Any;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};
use std::{fmt, io};

use futures_channel::oneshot;
use pin_project_lite::pin_project;
use tracing::Level;

use super::subtask_handle::Subtask;
use super::waiter::Waiter;
use crate::driver::catch::catch;
use crate::driver::cell::{LinkKind, Scope};
use crate::driver::log::{Problem, RunSpan};
use crate::driver::owner::{Link, UnitRef};
use crate::driver::runtime::{NamedFuture, Task, yield_now};
use crate::machines::Input;
use crate::values::{CancelledError, Panic, RunResult};

pub(super) fn spawn<F>(
    unit: &Arc<UnitRef>,
    scope: Scope,
    kind: LinkKind,
    future: F,
) -> Subtask<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let (sender, receiver) = oneshot::channel();
    let subtask = Subtask(receiver);
    let Some(link) = Link::new(unit, scope, kind) else {
        unit.owner.runtime.discard(future);

        return subtask;
    };
    let spawned = Spawned {
        future: Some(future),
        running: Some((sender, link)),
        waiter: Waiter::new(unit.clone()),
        span: RunSpan::current().or_else(|| RunSpan::new(|| unit.path(), scope.attempt())),
    };
    let task = Task::from_named(Box::pin(spawned));
    unit.owner.runtime.spawn_task(task);
    subtask
}

pin_project! {
    struct Spawned<F> where F: Future, F::Output: 'static {
        #[pin]
        future: Option<F>,
        // `None` once the subtask has ended.
        running: Option<(oneshot::Sender<F::Output>, Link)>,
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
        let unit = &this.waiter.unit;
        let scope = this.running.as_ref().map(|(_, link)| link.scope);
        let Some(scope) = scope.filter(|&scope| unit.cell.is_open(scope)) else {
            return Poll::Ready(None);
        };
        // This is read first, so that even a zero budget lets the future see its cancel.
        let is_aborted = unit.cell.is_aborted();
        let poll = || catch(|| Some(this.future.as_mut().as_pin_mut()?.poll(cx)));
        match RunSpan::in_scope(this.span.as_ref(), poll) {
            Ok(Some(Poll::Ready(output))) => return Poll::Ready(Some(output)),
            Err(panic) => {
                report_panic(unit, panic);
                return Poll::Ready(None);
            }
            // The abort does not wait for the run, whose thread may be stuck. The `None` and the link
            // do wait, so that the run's last poll cannot take the abort for an ordinary end.
            Ok(Some(Poll::Pending)) if is_aborted => clean_up(unit, || this.future.set(None)),
            Ok(_) => {}
        }
        let has_changed =
            |unit: &UnitRef| !unit.cell.is_open(scope) || unit.cell.is_aborted() && !is_aborted;
        ready!(
            this.waiter
                .poll_until(cx, |unit| has_changed(unit).then_some(()))
        );
        yield_now(cx)
    }

    fn end(self: Pin<&mut Self>, output: Option<F::Output>) {
        let mut this = self.project();
        let Some((sender, link)) = this.running.take() else {
            return;
        };
        RunSpan::in_scope(this.span.as_ref(), || {
            clean_up(&link.unit, || this.future.set(None));
            clean_up(&link.unit, || {
                if let Some(Err(mut unread)) = output.map(|output| sender.send(output)) {
                    log_if_error(&link.unit, &mut unread);
                }
            });
        });
    }
}

impl<F: Future<Output: Send + 'static> + Send> NamedFuture for Spawned<F> {
    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let output = ready!(self.as_mut().poll_output(cx));
        self.end(output);
        Poll::Ready(())
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.waiter.unit.cell.name.as_str();
        write!(f, "the subtask of {name:?}")?;
        match self.running.as_ref().map(|(_, link)| link.kind) {
            Some(LinkKind::Subtask(place) | LinkKind::BackgroundSubtask(place)) => {
                write!(f, " spawned at {place}")
            }
            _ => Ok(()),
        }
    }
}

/// Nobody else can read a detached subtask's output.
fn log_if_error(unit: &UnitRef, output: &mut dyn Any) {
    let error = if let Some(result) = output.downcast_mut::<RunResult>() {
        std::mem::replace(result, Ok(())).err()
    } else if let Some(result) = output.downcast_mut::<io::Result<()>>() {
        std::mem::replace(result, Ok(())).err().map(Into::into)
    } else {
        None
    };
    if let Some(error) = error.filter(|error| !CancelledError::is_behind(&**error)) {
        let problem = Problem::new(Level::WARN, "a detached subtask failed");
        problem
            .unit(unit.path())
            .error(error)
            .log(&unit.owner.runtime);
    }
}

/// Runs a destructor of the user's, whose panic is the run's.
fn clean_up(unit: &UnitRef, destructor: impl FnOnce()) {
    if let Err(panic) = catch(destructor) {
        report_panic(unit, panic);
    }
    // A long queue of subtasks to drop must not be taken for a stuck thread.
    if unit.cell.is_aborted() {
        unit.send(Input::SubtaskDropped);
    }
}

/// Leaves the first panic for the unit's task, and logs any other.
#[cold]
fn report_panic(unit: &UnitRef, panic: Panic) {
    if let Some(later) = unit.cell.set_subtask_panic(panic) {
        unit.owner.runtime.log_panic("a subtask panicked", later);
    }
}
