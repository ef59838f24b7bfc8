//! Hands a machine's queued commands to its journal.

use std::pin::Pin;
use std::sync::Arc;

use futures_lite::future::or;

use super::Shared;
use crate::fsm::{Journal, Machine, MachineError};
use crate::support::{YieldBudget, catch_future, lock};
use crate::{BoxError, Context, RunResult, Runtime, SharedError, StopReason, Task};

/// A [`Journal`] that can be boxed.
pub(in super::super) trait DynJournal<C>: Send {
    fn record(&mut self, command: C) -> Pin<Box<dyn Future<Output = RunResult> + Send + '_>>;
}

impl<C: 'static, J: Journal<C>> DynJournal<C> for J {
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
        let mut guard = JournalGuard {
            journal: lock(&self.lifecycle).journal.take(),
            shared: self,
        };
        let Some(journal) = &mut guard.journal else {
            return Ok(());
        };
        let mut first_error = None;
        let mut budget = YieldBudget::default();
        while let Ok(command) = self.queue.pop() {
            match journal.record(command).await {
                Ok(()) => self.recorded.increment(),
                Err(error) => _ = first_error.get_or_insert(error.into()),
            }
            budget.consume(runtime).await;
        }
        first_error.map_or(Ok(()), Err)
    }

    /// The stop hook. It waits for the run to end, and then gives the queued commands to the journal.
    pub(in super::super) async fn stop_hook(&self, cx: &Context) -> RunResult {
        if !self.has_journal {
            return self.report_unhandled(cx).await;
        }
        lock(&self.lifecycle).is_stopping = cx.stop_reason() != Some(StopReason::Ended);
        self.record_after_run(cx.runtime()).await;
        let error = lock(&self.lifecycle).recording_error.take();
        error.map_or(Ok(()), |error| Err(error.into()))
    }

    /// Called when no run will follow. Sets the exit now if there is nothing to record.
    ///
    /// Otherwise the stop hook records the queue. A service's hook runs only at shutdown, which may
    /// be days away, so with `hook_may_be_late` a new task does that work.
    pub(in super::super) fn finish_after_recording(self: &Arc<Self>, hook_may_be_late: bool) {
        let is_empty = self.queue.is_empty();
        let lifecycle = lock(&self.lifecycle);
        let (is_recording, runtime) = (
            lifecycle.is_recording,
            lifecycle.context.as_ref().map(|cx| cx.runtime().clone()),
        );
        drop(lifecycle);
        if is_empty && !is_recording {
            self.finish();
        } else if let Some(runtime) = runtime.filter(|_| hook_may_be_late) {
            let shared = self.clone();
            runtime
                .clone()
                .spawn_task(Task::new("a machine's journal", async move {
                    let ended = shared.wait_for(|lifecycle| lifecycle.exit.as_ref().map(drop));
                    or(ended, shared.record_after_run(&runtime)).await;
                    shared.finish();
                }));
        }
    }

    async fn record_after_run(&self, runtime: &Runtime) {
        self.wait_for(|lifecycle| {
            (!lifecycle.is_running && !lifecycle.is_recording)
                .then(|| lifecycle.is_recording = true)
        })
        .await;
        let recording = async {
            let caught = catch_future(self.record_queue(runtime)).await;
            caught.unwrap_or_else(|panic| Err(BoxError::from(panic).into()))
        };
        let timeout = async {
            runtime.sleep(self.settings.settle_timeout).await;
            if lock(&self.lifecycle).is_stopping {
                // During a stop, the stop's deadline applies instead, and drops this future.
                std::future::pending::<()>().await;
            }
            Err(journal_timeout_error())
        };
        if let Err(error) = or(recording, timeout).await.map_err(MachineError::Journal) {
            self.add_error(error.clone());
            let _previous = lock(&self.lifecycle).recording_error.replace(error);
        }
        lock(&self.lifecycle).is_recording = false;
        self.changed.notify(usize::MAX);
    }
}

pub(super) fn journal_timeout_error() -> SharedError {
    BoxError::from("its time ran out before it had every queued command").into()
}

/// Gives the journal back even if a panic or an abort cuts its use short.
struct JournalGuard<'a, M: Machine> {
    shared: &'a Shared<M>,
    journal: Option<Box<dyn DynJournal<M::Command>>>,
}

impl<M: Machine> Drop for JournalGuard<'_, M> {
    fn drop(&mut self) {
        if let Some(journal) = self.journal.take() {
            lock(&self.shared.lifecycle).journal = Some(journal);
        }
    }
}
