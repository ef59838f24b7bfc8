//! One run of a machine: drives the event loop, catches its panic, and then waits for its writes.

use std::future::poll_fn;
use std::panic::resume_unwind;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{self, Poll, Waker};

use futures_lite::future::or;

use super::event_loop::EventLoop;
use super::handler::Handler;
use super::shared::{ABORTED, Shared};
use super::turn::Turn;
use crate::fsm::{End, Machine, MachineError, Settlement};
use crate::support::catch;
use crate::{Context, SharedError, permanent};

/// Reports the run's end when it is dropped, even if that is because the unit was aborted.
struct EndGuard<M: Machine> {
    /// `None` once the end has been reported.
    shared: Option<Arc<Shared<M>>>,
    end: End,
    journal_error: Option<SharedError>,
    settlement: Option<Settlement>,
}

impl<M: Machine> EndGuard<M> {
    fn report(&mut self) -> Option<End> {
        let shared = self.shared.take()?;
        let write_error = self.settlement.as_ref().and_then(|settlement| {
            match pin!(settlement.settled()).poll(&mut task::Context::from_waker(Waker::noop())) {
                Poll::Ready(result) => result.err().map(MachineError::Publication),
                Poll::Pending => Some(MachineError::Unsettled),
            }
        });
        let errors = self
            .journal_error
            .take()
            .map(MachineError::Journal)
            .into_iter()
            .chain(write_error);
        Some(shared.run_ended(std::mem::replace(&mut self.end, End::Aborted), errors))
    }
}

impl<M: Machine> Drop for EndGuard<M> {
    fn drop(&mut self) {
        self.report();
    }
}

/// Calls `make_handler` at once. If that panics, the returned future reports it as the run's panic.
pub(super) fn run<M: Machine, H: Handler<M>>(
    shared: Arc<Shared<M>>,
    make_handler: impl FnOnce() -> H,
    cx: Context,
) -> super::BoxedRun {
    shared.run_started(&cx);
    let mut guard = EndGuard {
        shared: Some(shared.clone()),
        end: End::Aborted,
        journal_error: None,
        settlement: None,
    };
    let handler = catch(|| {
        let handler = make_handler();
        guard.settlement = handler.settlement();
        handler
    });
    Box::pin(async move {
        let turn = Turn {
            shared: shared.clone(),
            cx: cx.clone(),
            shutdown_delivered: false,
        };
        guard.end = match handler {
            Ok(handler) => {
                let journal_error = &mut guard.journal_error;
                run_abortable(&shared, &cx, async move {
                    EventLoop::new(handler, turn, journal_error).run().await
                })
                .await
            }
            Err(panic) => End::Panicked(panic),
        };
        if let Some(settlement) = &guard.settlement {
            let timeout = async {
                cx.sleep(shared.settings.settle_timeout).await;
                if cx.is_cancelled() {
                    // During a stop, the stop's deadline applies instead, and drops this future.
                    std::future::pending::<()>().await;
                }
            };
            let settled = or(async { _ = settlement.settled().await }, timeout);
            or(settled, close_on_cancel(&shared, &cx)).await;
        }
        match guard.report().unwrap_or(End::Aborted) {
            End::Returned => Ok(()),
            End::Failed(error) if shared.aborted.load(Ordering::Acquire) => Err(permanent(error)),
            End::Failed(error) => Err(error.into()),
            End::Panicked(panic) => resume_unwind(Box::new(panic.message().to_owned())),
            End::Aborted => Err(permanent(ABORTED)),
        }
    })
}

/// Closes the queue as soon as the unit is cancelled, even during a dispatch. It never resolves.
async fn close_on_cancel<M: Machine>(shared: &Shared<M>, unit: &Context) {
    unit.cancelled().await;
    shared.queue.close();
    std::future::pending().await
}

/// Drives the loop until it ends, panics or is aborted through the handle, and then drops it.
async fn run_abortable<M: Machine>(
    shared: &Shared<M>,
    unit: &Context,
    event_loop: impl Future<Output = Result<(), MachineError>>,
) -> End {
    let mut event_loop = pin!(Some(event_loop));
    let mut abort = shared.abort_requested.listen();
    let mut closing = pin!(close_on_cancel(shared, unit));
    let mut known_waker: Option<Waker> = None;
    let end = poll_fn(|cx| {
        // Polling the listener takes a lock, so do it only to register a new waker.
        let is_new_waker = !known_waker
            .as_ref()
            .is_some_and(|known| known.will_wake(cx.waker()));
        if is_new_waker {
            known_waker = Some(cx.waker().clone());
        }
        if is_new_waker || unit.is_cancelled() {
            let _ = closing.as_mut().poll(cx);
        }
        if (is_new_waker && Pin::new(&mut abort).poll(cx).is_ready())
            || shared.aborted.load(Ordering::Acquire)
        {
            return Poll::Ready(End::Aborted);
        }
        match catch(|| {
            event_loop
                .as_mut()
                .as_pin_mut()
                .map_or(Poll::Pending, |event_loop| event_loop.poll(cx))
        }) {
            Ok(polled) => polled.map(|result| result.map_or_else(End::Failed, |()| End::Returned)),
            Err(panic) => Poll::Ready(End::Panicked(panic)),
        }
    })
    .await;
    catch(|| event_loop.set(None)).map_or_else(End::Panicked, |()| end)
}
