//! Turns what a run returned, and the panics of its subtasks, into the end that the machine hears of.

use std::sync::atomic::Ordering;

use tracing::Level;

use super::life::Turn;
use crate::driver::catch::catch;
use crate::driver::log::Problem;
use crate::machines::RunEnd;
use crate::policy::Asked;
use crate::values::{BoxError, Panic, RunResult};

impl Turn<'_> {
    #[inline]
    fn asked(&self) -> Asked {
        match self.cell.cancel() {
            Some(_) => Asked::Cancelled,
            None if self.cell.node.is_draining() => Asked::Draining,
            None => Asked::Nothing,
        }
    }

    /// The end of a run that is over with no result of its own.
    pub(super) fn ok_end(&self) -> RunEnd {
        RunEnd::returned(Ok(()), |_| false).when(self.asked())
    }

    /// Sets the end. Inlined, this copies it about and makes a restart measurably slower.
    #[inline(never)]
    pub(super) fn judge(&mut self, result: Result<RunResult, Panic>) {
        let asked = self.asked();
        // Judging an error calls its `source`, and may drop it.
        let end = result
            .and_then(|result| catch(|| RunEnd::returned(result, |error| self.is_valid(error))));
        self.end = Some(end.unwrap_or_else(RunEnd::panicked).when(asked));
    }

    #[inline]
    fn is_valid(&mut self, error: &BoxError) -> bool {
        let Some(predicate) = self
            .progress
            .extras
            .as_mut()
            .and_then(|extras| extras.valid_error.as_mut())
        else {
            return false;
        };
        catch(|| predicate(error)).unwrap_or_else(|panic| {
            self.cell
                .node
                .runtime
                .log_panic("a valid_error predicate panicked", panic);
            false
        })
    }

    /// A subtask that panicked on another thread during the run's last poll is the likelier cause.
    #[cold]
    pub(super) fn first_panic(&self, of_run: Panic) -> Panic {
        let Some(of_subtask) = self.cell.take_subtask_panic() else {
            return of_run;
        };
        self.cell
            .node
            .runtime
            .log_panic("a run whose subtask had panicked panicked too", of_run);
        of_subtask
    }

    #[inline]
    pub(super) fn heed_subtask_panic(&mut self) {
        if self.cell.has_subtask_panic.load(Ordering::Acquire) {
            self.end_in_subtask_panic();
        }
    }

    #[cold]
    fn end_in_subtask_panic(&mut self) {
        match self.cell.take_subtask_panic() {
            None => {}
            Some(panic) if self.cell.scope().0.is_late_hook() => self.cell.cleanup_failed(panic),
            Some(panic) => {
                self.add_panic(panic);
                self.drop_run();
            }
        }
    }

    /// Makes `panic` the run's end, even if the run has returned.
    #[cold]
    pub(super) fn add_panic(&mut self, panic: Panic) {
        let mut end = match self.end.take() {
            Some(end) if !end.is_ok() => end,
            _ => self.ok_end(),
        };
        if let Some(error) = end.add_panic(panic) {
            let problem = Problem::new(Level::WARN, "further failure of the run");
            problem
                .unit(self.cell.path())
                .error(error)
                .log(&self.cell.node.runtime);
        }
        self.end = Some(end);
    }
}
