//! The task that runs accepted writes. It exits when the queue is empty.

use std::pin::Pin;
use std::sync::Arc;

use tracing::Level;

use super::{PublishError, Receipt, Shared, Writer};
use crate::support::{Problem, YieldBudget, catch_future, lock};
use crate::{BoxError, RunResult, Runtime};

type Writing<'a> = Pin<Box<dyn Future<Output = RunResult> + Send + 'a>>;

/// A [`Writer`] that can be boxed.
pub(super) trait DynWriter<W>: Send {
    fn write_boxed(&mut self, write: W) -> Writing<'_>;
}

impl<W: Send + 'static, T: Writer<W>> DynWriter<W> for T {
    fn write_boxed(&mut self, write: W) -> Writing<'_> {
        // The async block moves the call and its future's drop into a poll, where panics are caught.
        Box::pin(async move { self.write(write).await })
    }
}

pub(super) struct WriteTask<W> {
    runtime: Runtime,
    shared: Arc<Shared<W>>,
    /// Returned to `idle_writer` when the queue is empty. If it is still here on drop, the executor
    /// dropped the task early.
    writer: Option<Box<dyn DynWriter<W>>>,
    in_flight: Option<Receipt>,
}

impl<W> WriteTask<W> {
    pub(super) fn new(
        runtime: Runtime,
        shared: Arc<Shared<W>>,
        writer: Box<dyn DynWriter<W>>,
    ) -> Self {
        Self {
            runtime,
            shared,
            writer: Some(writer),
            in_flight: None,
        }
    }

    pub(super) async fn run(mut self) {
        let mut budget = YieldBudget::default();
        while let Some(write) = self.next() {
            budget.consume(&self.runtime).await;
            let Some(writer) = &mut self.writer else {
                return;
            };
            match catch_future(writer.write_boxed(write)).await {
                Ok(result) => {
                    self.finish(result.map_err(|error| PublishError::Failed(error.into())));
                }
                Err(panic) => {
                    let queued_error = PublishError::Poisoned(panic.clone());
                    return self.close(PublishError::Panicked(panic), &queued_error);
                }
            }
        }
    }

    fn next(&mut self) -> Option<W> {
        let mut idle_writer = lock(&self.shared.idle_writer);
        let Some((write, receipt)) = self.shared.queue.pop_in_flight() else {
            *idle_writer = self.writer.take();
            return None;
        };
        self.in_flight = Some(receipt);
        Some(write)
    }

    fn finish(&mut self, result: Result<(), PublishError>) {
        if let Some(receipt) = self.in_flight.take() {
            // The slot is freed first, so that whoever sees the write settle also finds room.
            self.shared.queue.free_slot();
            self.shared.settlement.settle(&receipt, result.clone());
            // Log it, because the receipt may go unread and a settlement keeps only the first error.
            if let Err(error) = result {
                Problem::new(Level::WARN, "a publisher lost a write")
                    .error(BoxError::from(error))
                    .log(&self.runtime);
            }
        }
    }

    /// Fails every unsettled write, and refuses all later ones.
    fn close(&mut self, in_flight_error: PublishError, queued_error: &PublishError) {
        let _ = self.shared.close_reason.set(queued_error.clone());
        let (queued, _) = self.shared.queue.close_and_drain();
        self.runtime.discard(self.writer.take());
        self.finish(Err(in_flight_error));
        for (write, receipt) in queued {
            self.runtime.discard(write);
            self.shared
                .settlement
                .settle(&receipt, Err(queued_error.clone()));
        }
    }
}

impl<W> Drop for WriteTask<W> {
    fn drop(&mut self) {
        if self.writer.is_some() {
            self.close(PublishError::Abandoned, &PublishError::Abandoned);
        }
    }
}
