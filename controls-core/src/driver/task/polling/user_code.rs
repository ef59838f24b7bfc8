//! Every call of a user's code that a unit's task makes, with its panic caught.

use std::task::{self, Poll};

use tracing::Level;

use super::Polling;
use crate::driver::catch::catch;
use crate::driver::cell::ScopeState;
use crate::driver::log::{Problem, RunSpan};
use crate::driver::owner::UnitRef;
use crate::driver::task::context::Context;
use crate::driver::task::requirements::Requirements;
use crate::machines::{Action, Input, RunEnd, RunKind};
use crate::policy::Asked;
use crate::values::{BoxError, CancelledError, Panic, RunResult, SharedError};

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
        if matches!(result, Ok(Err(_))) && self.has_requirements() {
            self.check_requirements(cx);
        }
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
        let end = result.and_then(|result| {
            catch(|| {
                let is_valid = |error: &BoxError| {
                    asked == Asked::Cancelled && CancelledError::is_behind(&**error)
                        || self.is_valid(error)
                };
                let end = RunEnd::returned(result, is_valid);
                match self.extras.as_ref().and_then(|extras| extras.is_permanent) {
                    Some(is_permanent) => end.permanent_if(|error| {
                        ask(self.unit, "a permanent_if predicate panicked", || {
                            is_permanent(error)
                        })
                    }),
                    None => end,
                }
            })
        });
        end.unwrap_or_else(RunEnd::panicked).when(asked)
    }

    fn is_valid(&mut self, error: &BoxError) -> bool {
        let predicate = self
            .extras
            .as_mut()
            .and_then(|extras| extras.valid_error.as_mut());
        predicate.is_some_and(|predicate| {
            ask(self.unit, "a valid_error predicate panicked", || {
                predicate(error)
            })
        })
    }

    #[inline(always)]
    fn has_requirements(&self) -> bool {
        self.extras
            .as_ref()
            .is_some_and(|extras| extras.requirements.is_some())
    }

    #[inline(always)]
    pub(super) fn follow_requirements(&mut self, cx: &mut task::Context<'_>) {
        if self.has_requirements() {
            self.poll_requirements(cx, |_| ());
        }
    }

    /// A run has returned an error, which the loss of a resource may explain.
    #[cold]
    fn check_requirements(&mut self, cx: &mut task::Context<'_>) {
        let is_unasked = self.unit.cancel().is_none();
        self.poll_requirements(cx, |requirements| {
            if is_unasked {
                requirements.run_failed()
            }
        });
    }

    #[inline(never)]
    fn poll_requirements(
        &mut self,
        cx: &mut task::Context<'_>,
        first: impl FnOnce(&mut Requirements),
    ) {
        let is_idle = self.command.action == Action::Wait && self.command.cancel.is_none();
        let Some(slot) = self.extras.as_mut().map(|extras| &mut extras.requirements) else {
            return;
        };
        let poll = |requirements: &mut Box<Requirements>| {
            first(requirements);
            requirements.poll_changes(cx, is_idle)
        };
        match catch(|| slot.as_mut().map(poll)) {
            Ok(changes) => changes
                .into_iter()
                .flatten()
                .flatten()
                .for_each(|input| self.send(input)),
            Err(panic) => {
                let broken = slot.take();
                self.send(Input::Fail(BoxError::from(panic).into()));
                self.clean_up(|_| drop(broken));
            }
        }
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

/// A predicate that panics has answered no.
fn ask(unit: &UnitRef, on_panic: &'static str, predicate: impl FnOnce() -> bool) -> bool {
    catch(predicate).unwrap_or_else(|panic| {
        unit.owner.runtime.log_panic(on_panic, panic);
        false
    })
}
