//! The part of a unit's task that runs users' code: one run, with its stop hook beside it.

use std::task::{self, Poll, ready};

use super::Context;
use super::life::{OnOk, Run, Stage, Turn};
use crate::driver::catch::catch;
use crate::driver::log::RunSpan;
use crate::machines::{Order, RunEnd};
use crate::policy::{ReadyOn, Role};
use crate::values::RunResult;

impl Turn<'_> {
    /// Ready once no scope is open.
    #[inline]
    pub(super) fn poll_scope(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        if self.progress.stage == Stage::Open {
            ready!(self.poll_in_span(cx));
            self.progress.is_held |= self.cell.close();
            self.progress.stage = Stage::Deciding;
        }
        Poll::Ready(())
    }

    /// Tells the machine what still holds a run whose scope has closed. Returns whether anything does.
    pub(super) fn report_holders(&mut self) -> bool {
        // A subtask leaves its panic before it lets go, so this order misses none.
        let holders = self.cell.holders();
        self.heed_subtask_panic();
        if self.progress.run == Run::Returned {
            self.report_return();
            self.progress.run = Run::Over;
        }
        let Some(holders) = holders else {
            return false;
        };
        self.progress.aborted |= self.cell.order().abort && holders.has_work();
        let (names, has_abandoned) = (holders.describe(), holders.has_abandoned());
        self.cell.node.report(|roster, now| {
            roster.held_by(self.cell.id, names, now);
            if has_abandoned {
                roster.abandon_holders(self.cell.id, now);
            }
        });
        true
    }

    /// Gives the run's end to the machine now, and keeps it if it is clean.
    fn report_return(&mut self) {
        let (cell, end) = (self.cell, self.end.take());
        self.end = end.and_then(|end| {
            cell.node
                .report(|roster, now| roster.run_returned(cell.id, end, now))
        });
        self.progress.is_held = true;
    }

    /// Learns whether the run's subtasks are awaited or dropped. Most runs leave nothing behind, and
    /// report their end together with their next question.
    #[inline]
    fn after_return(&mut self, order: Order) {
        let has_hook = self.has_hook() || order.cancel.is_some() && self.progress.hook_owed;
        if !has_hook && (self.cell.is_unwatched() || !self.cell.is_held()) {
            return self.progress.run = Run::Over;
        }
        // After a cancel, `Ok` is always clean.
        if order.cancel.is_none() || !self.end.as_ref().is_some_and(RunEnd::is_ok) {
            self.report_return();
        }
        self.progress.run = if self.end.is_some() {
            Run::Finishing
        } else {
            Run::Over
        };
        if self.end.is_some() && order.cancel.is_none() {
            self.cell.mark_returned();
        }
    }

    #[inline]
    fn has_hook(&self) -> bool {
        self.progress
            .extras
            .as_ref()
            .is_some_and(|extras| extras.hook.is_some())
    }

    #[inline]
    fn poll_in_span(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        let span = if self.progress.run == Run::Due {
            let scope = self.cell.scope().0.next_run();
            self.cell.open(scope);
            RunSpan::new(|| self.cell.path(), scope.attempt())
        } else {
            self.progress
                .extras
                .as_mut()
                .and_then(|extras| extras.span.take())
        };
        let polled = RunSpan::in_scope(span.as_ref(), || self.poll_futures(cx));
        if span.is_some() && polled.is_pending() {
            self.progress.extras.get_or_insert_default().span = span;
        }
        polled
    }

    #[inline]
    fn poll_futures(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        // This is read first, so that even a zero budget lets the run and the hook see their cancel.
        let order = self.cell.order();
        self.heed_subtask_panic();
        if matches!(
            self.progress.run,
            Run::Due | Run::UnderWay | Run::BetweenJobs
        ) {
            self.poll_run(cx);
        }
        match self.progress.run {
            Run::Returned => self.after_return(order),
            Run::SetUp if order.cancel.is_some() => self.progress.run = Run::Finishing,
            _ => {}
        }
        if let Some(probing) = self
            .progress
            .extras
            .as_mut()
            .and_then(|extras| extras.probing.as_mut())
        {
            match self.progress.run {
                Run::Finishing | Run::Over => probing.pause(),
                _ => probing.poll(self.cell, cx),
            }
        }
        if order.cancel.is_some() {
            self.poll_hooks(cx);
        }
        if self.progress.run == Run::Finishing && !self.has_hook() && !self.cell.has_subtasks() {
            self.progress.run = Run::Over;
        }
        if order.abort {
            self.abort();
        }
        if self.progress.run == Run::Over && !self.has_hook() {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }

    #[inline]
    fn context(&self) -> Context {
        Context::new(self.cell.clone(), self.cell.scope().0)
    }

    #[inline]
    fn poll_run(&mut self, cx: &mut task::Context<'_>) {
        let is_first_poll = self.progress.run == Run::Due;
        if self.progress.on_ok != OnOk::NextJob || self.has_job(cx) {
            self.poll_body(cx);
        }
        let goes_on = matches!(self.progress.run, Run::UnderWay | Run::BetweenJobs);
        if is_first_poll && goes_on && self.progress.role == Role::Service {
            self.became_ready(ReadyOn::Run);
        }
    }

    /// Polls the closure's future, after calling the closure if there is none.
    #[inline]
    fn poll_body(&mut self, cx: &mut task::Context<'_>) {
        let is_new = std::mem::replace(&mut self.progress.run, Run::UnderWay) != Run::UnderWay;
        if is_new {
            self.progress.hook_owed = self
                .progress
                .extras
                .as_ref()
                .is_some_and(|extras| !extras.on_stop.is_empty());
        }
        let polled = catch(|| {
            if is_new {
                let context = self.context();
                self.body.as_mut().start_run(context);
            }
            self.body.as_mut().poll_run(cx)
        });
        let result = match polled {
            Ok(Poll::Pending) => return,
            Ok(Poll::Ready(result)) => Ok(result),
            Err(panic) => Err(self.first_panic(panic)),
        };
        self.judge(result);
        match self.progress.on_ok {
            OnOk::NextJob => self.finish_job(cx),
            OnOk::IsSetUp if self.end.take_if(|end| end.is_ok()).is_some() => {
                self.drop_run();
                self.progress.run = Run::SetUp;
                self.became_ready(ReadyOn::Setup);
            }
            _ => self.drop_run(),
        }
    }

    fn became_ready(&self, sign: ReadyOn) {
        self.cell
            .node
            .report(|roster, now| roster.became_ready(self.cell.id, sign, now));
    }

    #[inline]
    pub(super) fn drop_run(&mut self) {
        self.progress.run = Run::Returned;
        self.clean_up(|turn| turn.body.as_mut().drop_run());
    }

    /// Runs the hooks one after the other.
    fn poll_hooks(&mut self, cx: &mut task::Context<'_>) {
        let Some(extras) = &mut self.progress.extras else {
            return;
        };
        if std::mem::take(&mut self.progress.hook_owed) {
            extras.hooks_started = 0;
        } else if extras.hook.is_none() {
            return;
        }
        while let Poll::Ready(result) = self.poll_next_hook(cx) {
            result.unwrap_or_else(|error| self.cell.cleanup_failed(error));
            self.drop_hook();
        }
    }

    /// Also pending when there are no more.
    fn poll_next_hook(&mut self, cx: &mut task::Context<'_>) -> Poll<RunResult> {
        let context = self.context();
        let Some(extras) = &mut self.progress.extras else {
            return Poll::Pending;
        };
        let polled = catch(|| {
            let is_due = context.attempt() > 0 || extras.hooks_started < extras.hooks_without_run;
            let next = extras
                .on_stop
                .get_mut(extras.hooks_started)
                .filter(|_| is_due);
            if let (None, Some(on_stop)) = (&extras.hook, next) {
                extras.hooks_started += 1;
                extras.hook = Some(on_stop(context));
            }
            extras
                .hook
                .as_mut()
                .map_or(Poll::Pending, |hook| hook.as_mut().poll(cx))
        });
        polled.unwrap_or_else(|panic| Poll::Ready(Err(panic.into())))
    }

    /// Returns whether there was a hook under way.
    fn drop_hook(&mut self) -> bool {
        let hook = self
            .progress
            .extras
            .as_mut()
            .and_then(|extras| extras.hook.take());
        hook.map(|hook| self.clean_up(|_| drop(hook))).is_some()
    }

    /// Drops whatever has not finished.
    pub(super) fn abort(&mut self) {
        if self.progress.run != Run::Over {
            self.progress.aborted = true;
            self.drop_run();
            self.progress.run = Run::Over;
        }
        self.progress.aborted |= self.drop_hook();
    }
}
