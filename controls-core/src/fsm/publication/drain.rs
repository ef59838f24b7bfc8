//! The task that owns accepted writes. It exists only while there are some.

use std::pin::Pin;
use std::sync::Arc;

use tracing::Level;

use super::{PublishError, Receipt, Shared, Writer};
use crate::support::{Problem, YieldBudget, catch_future, lock};
use crate::{BoxError, RunResult, Runtime};

type Writing<'a> = Pin<Box<dyn Future<Output = RunResult> + Send + 'a>>;

/// A [`Writer`] that can be boxed.
pub(super) trait AnyWriter<W>: Send {
    fn begin(&mut self, write: W) -> Writing<'_>;
}

impl<W: Send + 'static, T: Writer<W>> AnyWriter<W> for T {
    fn begin(&mut self, write: W) -> Writing<'_> {
        // Inside the block, the call and the destructor are both part of a poll, and so are caught.
        Box::pin(async move { self.write(write).await })
    }
}

pub(super) struct Drain<W> {
    runtime: Runtime,
    shared: Arc<Shared<W>>,
    /// Handed back to the queue once that is empty.
    writer: Option<Box<dyn AnyWriter<W>>>,
    under_way: Option<Receipt>,
}

impl<W> Drain<W> {
    pub(super) fn new(
        runtime: Runtime,
        shared: Arc<Shared<W>>,
        writer: Box<dyn AnyWriter<W>>,
    ) -> Self {
        Self {
            runtime,
            shared,
            writer: Some(writer),
            under_way: None,
        }
    }

    pub(super) async fn run(mut self) {
        let mut budget = YieldBudget::default();
        while let Some(write) = self.next() {
            budget.consume(&self.runtime).await;
            let Some(writer) = &mut self.writer else {
                return;
            };
            match catch_future(writer.begin(write)).await {
                Ok(result) => {
                    self.finish(result.map_err(|error| PublishError::Failed(error.into())));
                }
                Err(panic) => {
                    let behind = PublishError::Poisoned(panic.clone());
                    return self.close(PublishError::Panicked(panic), &behind);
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
        self.under_way = Some(receipt);
        Some(write)
    }

    fn finish(&mut self, result: Result<(), PublishError>) {
        if let Some(receipt) = self.under_way.take() {
            // The slot is freed first, so that whoever sees the write settle also finds room.
            self.shared.queue.free_slot();
            self.shared.settlement.settle(&receipt, result.clone());
            // Nobody has to read a receipt, and a settlement keeps only the first error.
            if let Err(error) = result {
                Problem::new(Level::WARN, "a publisher lost a write")
                    .error(BoxError::from(error))
                    .log(&self.runtime);
            }
        }
    }

    /// Fails every unsettled write, and refuses all later ones.
    fn close(&mut self, under_way: PublishError, behind: &PublishError) {
        let _ = self.shared.close_reason.set(behind.clone());
        let (waiting, _) = self.shared.queue.close_and_drain();
        self.runtime.discard(self.writer.take());
        self.finish(Err(under_way));
        for (write, receipt) in waiting {
            self.runtime.discard(write);
            self.shared.settlement.settle(&receipt, Err(behind.clone()));
        }
    }
}

impl<W> Drop for Drain<W> {
    fn drop(&mut self) {
        if self.writer.is_some() {
            self.close(PublishError::Abandoned, &PublishError::Abandoned);
        }
    }
}
