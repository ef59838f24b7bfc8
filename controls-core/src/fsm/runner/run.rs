//! One run of a machine: the loop, inside what catches its panic, aborts it and awaits its writes.

use std::future::poll_fn;
use std::panic::resume_unwind;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{self, Poll, Waker};

use futures_lite::future::or;

use super::Turn;
use super::shared::{ABORTED, Shared};
use super::steps::Steps;
use crate::fsm::{End, Handler, Machine, MachineError, Settlement};
use crate::support::catch;
use crate::{Context, SharedError, permanent};

/// Reports the run's end when it is dropped, even if that is because the unit was aborted.
struct Report<M: Machine> {
    /// `None` once the end has been reported.
    shared: Option<Arc<Shared<M>>>,
    end: End,
    journal_error: Option<SharedError>,
    settlement: Option<Settlement>,
}

impl<M: Machine> Report<M> {
    fn file(&mut self) -> Option<End> {
        let shared = self.shared.take()?;
        let writes = self.settlement.as_ref().and_then(|settlement| {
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
            .chain(writes);
        Some(shared.run_ended(std::mem::replace(&mut self.end, End::Aborted), errors))
    }
}

impl<M: Machine> Drop for Report<M> {
    fn drop(&mut self) {
        self.file();
    }
}

/// `make_handler` is called at once, and its panic is the run's like any other.
pub(super) fn run<M: Machine, H: Handler<M>>(
    shared: Arc<Shared<M>>,
    make_handler: impl FnOnce() -> H,
    cx: Context,
) -> super::BoxedRun {
    shared.run_began(&cx);
    let mut report = Report {
        shared: Some(shared.clone()),
        end: End::Aborted,
        journal_error: None,
        settlement: None,
    };
    let made = catch(|| {
        let handler = make_handler();
        report.settlement = handler.settlement();
        handler
    });
    Box::pin(async move {
        let turn = Turn {
            shared: shared.clone(),
            cx: cx.clone(),
            was_told: false,
        };
        report.end = match made {
            Ok(handler) => {
                let journal_error = &mut report.journal_error;
                contain(&shared, &cx, async move {
                    Steps::new(handler, turn, journal_error).run().await
                })
                .await
            }
            Err(panic) => End::Panicked(panic),
        };
        if let Some(settlement) = &report.settlement {
            let time_out = async {
                cx.sleep(shared.settings.settle_timeout).await;
                if cx.is_cancelled() {
                    // A stop has a deadline of its own, at which this future is dropped.
                    std::future::pending::<()>().await;
                }
            };
            let settled = or(async { _ = settlement.settled().await }, time_out);
            or(settled, close_on_cancel(&shared, &cx)).await;
        }
        match report.file().unwrap_or(End::Aborted) {
            End::Returned => Ok(()),
            End::Failed(error) if shared.aborted.load(Ordering::Acquire) => Err(permanent(error)),
            End::Failed(error) => Err(error.into()),
            End::Panicked(panic) => resume_unwind(Box::new(panic.message().to_owned())),
            End::Aborted => Err(permanent(ABORTED)),
        }
    })
}

/// Closes the queue at the cancel, however busy the machine is then. It never resolves.
async fn close_on_cancel<M: Machine>(shared: &Shared<M>, unit: &Context) {
    unit.cancelled().await;
    shared.queue.close();
    std::future::pending().await
}

/// Drives the loop until it ends, panics or is aborted through the handle, and then drops it.
async fn contain<M: Machine>(
    shared: &Shared<M>,
    unit: &Context,
    steps: impl Future<Output = Result<(), MachineError>>,
) -> End {
    let mut steps = pin!(Some(steps));
    let mut abort = shared.abort_requested.listen();
    let mut closing = pin!(close_on_cancel(shared, unit));
    let mut known_waker: Option<Waker> = None;
    let end = poll_fn(|cx| {
        // The listener takes a lock, so it is polled only to tell it of a new waker.
        let is_new = !known_waker
            .as_ref()
            .is_some_and(|known| known.will_wake(cx.waker()));
        if is_new {
            known_waker = Some(cx.waker().clone());
        }
        if is_new || unit.is_cancelled() {
            let _ = closing.as_mut().poll(cx);
        }
        if (is_new && Pin::new(&mut abort).poll(cx).is_ready())
            || shared.aborted.load(Ordering::Acquire)
        {
            return Poll::Ready(End::Aborted);
        }
        match catch(|| {
            steps
                .as_mut()
                .as_pin_mut()
                .map_or(Poll::Pending, |steps| steps.poll(cx))
        }) {
            Ok(polled) => polled.map(|result| result.map_or_else(End::Failed, |()| End::Returned)),
            Err(panic) => Poll::Ready(End::Panicked(panic)),
        }
    })
    .await;
    catch(|| steps.set(None)).map_or_else(End::Panicked, |()| end)
}
