//! Runs a closure that is not `Send`, or whose future is not, as a unit.
//!
//! The unit's closure sends each run to a task on a local executor, which owns the real closure.

use std::pin::Pin;

use futures_channel::{mpsc, oneshot};
use futures_lite::StreamExt;
use futures_lite::future::or;
use tracing::Instrument;

use crate::handle::RunGuard;
use crate::support::{catch, catch_future};
use crate::{Context, Panic, RunResult, permanent};

/// One run of a closure from [`local_channel`].
pub type LocalRun = Pin<Box<dyn Future<Output = RunResult> + Send>>;

#[derive(Debug)]
struct Request {
    cx: Context,
    span: tracing::Span,
    /// Its receiver is dropped when the run is aborted.
    reply: oneshot::Sender<Result<RunResult, Panic>>,
    /// The run has not ended until the local future has been dropped.
    guard: RunGuard,
}

/// The receiving end of a [`local_channel`]. It can be sent to the thread that is to serve it.
#[derive(Debug)]
pub struct LocalRequests(mpsc::UnboundedReceiver<Request>);

/// A closure for a service or a child, and the requests that it makes of a local executor. This is
/// what the adapters' `local` and `pinned` are made of.
#[track_caller]
pub fn local_channel() -> (
    impl FnMut(Context) -> LocalRun + Send + 'static,
    LocalRequests,
) {
    let ((requests, receiver), place) = (mpsc::unbounded(), std::panic::Location::caller());
    let closure = move |cx: Context| -> LocalRun {
        let (reply, result) = oneshot::channel();
        if let Some(guard) = cx.hold_at(place) {
            let span = tracing::Span::current();
            _ = requests.unbounded_send(Request {
                cx,
                span,
                reply,
                guard,
            });
        }
        Box::pin(async {
            match result.await {
                Ok(Ok(result)) => result,
                Ok(Err(panic)) => std::panic::resume_unwind(Box::new(panic.message().to_owned())),
                Err(oneshot::Canceled) => {
                    Err(permanent("the local executor that ran it has been dropped"))
                }
            }
        })
    };
    (closure, LocalRequests(receiver))
}

impl LocalRequests {
    /// Calls `run` for each request, until the unit's closure has been dropped.
    pub async fn serve<F, Fut>(mut self, mut run: F)
    where
        F: FnMut(Context) -> Fut,
        Fut: Future<Output = RunResult>,
    {
        while let Some(Request {
            cx,
            span,
            mut reply,
            guard,
        }) = self.0.next().await
        {
            let aborted = async {
                reply.cancellation().await;
                Ok(())
            };
            // An abort comes second, so that even a zero budget lets the run see its cancel.
            let work = or(async { run(cx).await }, aborted);
            let ended = catch_future(work.instrument(span)).await;
            match ended {
                // With its guard gone first, the run's end need not wait for this task again.
                ended if !reply.is_canceled() => {
                    drop(guard);
                    _ = catch(|| drop(reply.send(ended)));
                }
                Ok(Ok(())) => {}
                Ok(Err(late)) => guard.fail(late),
                Err(late) => guard.fail(late),
            }
        }
    }
}
