//! Every call of a user's code that a unit's task makes, with its panic caught.

use std::task::{self, Poll};

use tracing::Level;

use super::Polling;
use crate::driver::catch::catch;
use crate::driver::cell::ScopeState;
use crate::driver::log::{Problem, RunSpan};
use crate::driver::task::context::Context;
use crate::machines::{Input, RunEnd, RunKind};
use crate::policy::Asked;
use crate::values::{BoxError, Panic, RunResult, SharedError};

impl Polling<'_> {
    /// Polls the run, after calling the closure if there is none. Ready once it has ended.
    pub(super) fn poll_run(&mut self, kind: RunKind, cx: &mut task::Context<'_>) -> Poll<()> {
        let start =
            (!self.body.is_running()).then(|| Context::new(self.unit.clone(), self.open_scope()));
        let body = self.body.as_mut();
        let result =
            match RunSpan::in_scope(self.span.as_ref(), || catch(|| body.poll_run(start, cx))) {
                Ok(Poll::Pending) => return Poll::Pending,
                Ok(Poll::Ready(result)) => Ok(result),
                Err(panic) => Err(self.first_panic(panic)),
            };
        let mut end = self.run_end(result);
        match (self.drop_run(), kind) {
            (Ok(()), _) => {}
            // This fails the run. As stop errors such panics would pile up, one for each job.
            (Err(panic), RunKind::Job) => self.add_panic(&mut end, panic),
            (Err(panic), _) => self.unit.cleanup_failed(panic),
        }
        let may_close =
            matches!(kind, RunKind::Ordinary | RunKind::Last) && self.command.hook.is_none();
        if may_close
            && self
                .unit
                .cell
                .close_if_unlinked(self.close_reason(), &self.unit.owner.runtime)
        {
            (self.span, self.unreported_end) = (None, Some(end));
        } else {
            self.send(Input::RunEnded(end.with_context_open()));
        }
        Poll::Ready(())
    }

    #[inline(always)]
    fn run_end(&mut self, result: Result<RunResult, Panic>) -> RunEnd {
        let asked = match self.unit.cancel() {
            Some(_) => Asked::Cancelled,
            None if self.unit.owner.is_draining() => Asked::Draining,
            None => Asked::Nothing,
        };
        // This calls the error's `source`, and may drop it.
        let end = result
            .and_then(|result| catch(|| RunEnd::returned(result, |error| self.is_valid(error))));
        end.unwrap_or_else(RunEnd::panicked).when(asked)
    }

    fn is_valid(&mut self, error: &BoxError) -> bool {
        let Some(predicate) = self
            .extras
            .as_mut()
            .and_then(|extras| extras.valid_error.as_mut())
        else {
            return false;
        };
        catch(|| predicate(error)).unwrap_or_else(|panic| {
            self.unit
                .owner
                .runtime
                .log_panic("a valid_error predicate panicked", panic);
            false
        })
    }

    /// A subtask that panicked on another thread during the run's last poll is the likelier cause.
    #[cold]
    fn first_panic(&self, of_run: Panic) -> Panic {
        let Some(of_subtask) = self.unit.cell.take_subtask_panic() else {
            return of_run;
        };
        self.unit
            .owner
            .runtime
            .log_panic("a run whose subtask had panicked panicked too", of_run);
        of_subtask
    }

    #[cold]
    fn add_panic(&self, end: &mut RunEnd, panic: Panic) {
        if let Some(error) = end.add_panic(panic) {
            let problem = Problem::new(Level::WARN, "further failure of the run");
            problem
                .unit(self.unit.path())
                .error(error)
                .log(&self.unit.owner.runtime);
        }
    }

    /// A subtask's panic is the run's, even if the run has returned.
    #[cold]
    pub(super) fn subtask_panicked(&mut self, panic: Panic) {
        if self.unit.cell.scope().0.is_late_hooks() {
            return self.unit.cleanup_failed(panic);
        }
        self.drop_run()
            .unwrap_or_else(|panic| self.unit.cleanup_failed(panic));
        self.send(Input::SubtaskPanicked(panic));
    }

    /// Polls the hook, after calling it if that has not been done. Ready once it has ended.
    pub(super) fn poll_hook(&mut self, index: u16, cx: &mut task::Context<'_>) -> Poll<()> {
        if let (last, ScopeState::Closed(_)) = self.unit.cell.scope() {
            self.unit.cell.open(last.late_hooks());
        }
        let extras = self.extras.get_or_insert_default();
        let poll = || {
            let context = || Context::new(self.unit.clone(), self.unit.cell.scope().0);
            let hook = extras
                .hook
                .get_or_insert_with(|| extras.hooks[usize::from(index)](context()));
            hook.as_mut().poll(cx)
        };
        let polled = RunSpan::in_scope(self.span.as_ref(), || catch(poll));
        let result = task::ready!(polled.unwrap_or_else(|panic| Poll::Ready(Err(panic.into()))));
        self.drop_hook();
        self.send(Input::HookEnded(result.map_err(SharedError::from)));
        Poll::Ready(())
    }

    pub(super) fn call_probes(&self) -> Input {
        let mut probes = self.extras.iter().flat_map(|extras| &extras.probes);
        let result = RunSpan::in_scope(self.span.as_ref(), || {
            catch(|| probes.try_for_each(|probe| probe()))
        });
        let result = result.unwrap_or_else(|panic| Err(panic.into()));
        Input::Probed(result.map_err(SharedError::from))
    }

    #[inline(always)]
    fn drop_run(&mut self) -> Result<(), Panic> {
        let body = self.body.as_mut();
        RunSpan::in_scope(self.span.as_ref(), || catch(|| body.drop_run()))
    }

    fn drop_hook(&mut self) {
        let hook = self.extras.as_mut().and_then(|extras| extras.hook.take());
        self.clean_up(|this| RunSpan::in_scope(this.span.as_ref(), || drop(hook)));
    }

    pub(in crate::driver::task) fn drop_futures(&mut self) {
        self.drop_run()
            .unwrap_or_else(|panic| self.unit.cleanup_failed(panic));
        self.drop_hook();
    }

    pub(super) fn drop_closure(&mut self) {
        self.clean_up(|this| this.body.as_mut().drop_closure());
        if let Some(extras) = self.extras.as_mut() {
            let (predicate, probes) = (
                extras.valid_error.take(),
                std::mem::take(&mut extras.probes),
            );
            self.clean_up(|_| drop(predicate));
            self.clean_up(|_| drop(probes));
        }
    }

    /// Runs a destructor of the user's, and reports its panic as a stop error.
    pub(super) fn clean_up(&mut self, destructor: impl FnOnce(&mut Self)) {
        if let Err(panic) = catch(|| destructor(self)) {
            self.unit.cleanup_failed(panic);
        }
    }
}
