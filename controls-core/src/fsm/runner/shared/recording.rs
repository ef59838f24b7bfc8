//! Hands a machine's queued commands to its journal.

use std::pin::Pin;
use std::sync::Arc;

use futures_lite::future::or;

use super::Shared;
use crate::fsm::{Journal, Machine, MachineError};
use crate::support::{YieldBudget, catch_future, lock};
use crate::{BoxError, Context, RunResult, Runtime, SharedError, StopReason, Task};

pub(in super::super) trait BoxedJournal<C>: Send {
    fn record(&mut self, command: C) -> Pin<Box<dyn Future<Output = RunResult> + Send + '_>>;
}

impl<C: 'static, J: Journal<C>> BoxedJournal<C> for J {
    fn record(&mut self, command: C) -> Pin<Box<dyn Future<Output = RunResult> + Send + '_>> {
        Box::pin(Journal::record(self, command))
    }
}

impl<M: Machine> Shared<M> {
    /// Closes the queue and hands all that is in it to the journal. Returns the first error.
    pub(in super::super) async fn record_queue(
        &self,
        runtime: &Runtime,
    ) -> Result<(), SharedError> {
        self.queue.close();
        let mut loan = JournalLoan {
            journal: lock(&self.books).journal.take(),
            shared: self,
        };
        let Some(journal) = &mut loan.journal else {
            return Ok(());
        };
        let mut first_error = None;
        let mut budget = YieldBudget::default();
        while let Ok(command) = self.queue.pop() {
            match journal.record(command).await {
                Ok(()) => self.recorded.add_one(),
                Err(error) => _ = first_error.get_or_insert(error.into()),
            }
            budget.consume(runtime).await;
        }
        first_error.map_or(Ok(()), Err)
    }

    /// The stop hook: once the run is over, however it ended, the journal gets what it left.
    pub(in super::super) async fn stop_hook(&self, cx: &Context) -> RunResult {
        if !self.has_journal {
            return self.report_unhandled(cx).await;
        }
        lock(&self.books).is_stopping = cx.stop_reason() != Some(StopReason::Ended);
        self.record_leftovers(cx.runtime()).await;
        let error = lock(&self.books).leftover_error.take();
        error.map_or(Ok(()), |error| Err(error.into()))
    }

    /// There will be no further run. A service's hook comes only at its turn in the shutdown, which
    /// may be days away, so a task stands in for it.
    pub(in super::super) fn retire(self: &Arc<Self>, hook_may_be_late: bool) {
        let is_empty = self.queue.is_empty();
        let books = lock(&self.books);
        let (is_recording, runtime) = (
            books.is_recording,
            books.context.as_ref().map(|cx| cx.runtime().clone()),
        );
        drop(books);
        if is_empty && !is_recording {
            self.finish();
        } else if let Some(runtime) = runtime.filter(|_| hook_may_be_late) {
            let shared = self.clone();
            runtime
                .clone()
                .spawn_task(Task::new("a machine's journal", async move {
                    let ended = shared.wait_for(|books| books.exit.as_ref().map(drop));
                    or(ended, shared.record_leftovers(&runtime)).await;
                    shared.finish();
                }));
        }
    }

    async fn record_leftovers(&self, runtime: &Runtime) {
        self.wait_for(|books| {
            (!books.is_running && !books.is_recording).then(|| books.is_recording = true)
        })
        .await;
        let recording = async {
            let caught = catch_future(self.record_queue(runtime)).await;
            caught.unwrap_or_else(|panic| Err(BoxError::from(panic).into()))
        };
        let time_out = async {
            runtime.sleep(self.settings.settle_timeout).await;
            if lock(&self.books).is_stopping {
                // A stop has a deadline of its own, at which the recording is dropped.
                std::future::pending::<()>().await;
            }
            Err(out_of_time())
        };
        if let Err(error) = or(recording, time_out).await.map_err(MachineError::Journal) {
            self.add_error(error.clone());
            let _former = lock(&self.books).leftover_error.replace(error);
        }
        lock(&self.books).is_recording = false;
        self.settled.notify(usize::MAX);
    }
}

pub(super) fn out_of_time() -> SharedError {
    BoxError::from("its time ran out before it had every queued command").into()
}

/// Gives the journal back even if a panic or an abort cuts its use short.
struct JournalLoan<'a, M: Machine> {
    shared: &'a Shared<M>,
    journal: Option<Box<dyn BoxedJournal<M::Command>>>,
}

impl<M: Machine> Drop for JournalLoan<'_, M> {
    fn drop(&mut self) {
        if let Some(journal) = self.journal.take() {
            lock(&self.shared.books).journal = Some(journal);
        }
    }
}
