//! The part of a unit's task that runs users' code: one run, with its stop hook beside it.

use std::task::{self, Poll, ready};

use super::Context;
use super::life::{OnOk, Run, Stage, Turn};
use crate::driver::log;
use crate::policy::{ReadyOn, Role};
use crate::support::catch::catch;
use crate::values::RunResult;

impl Turn<'_> {
    /// Ready once no scope is open and all its links have ended.
    #[inline]
    pub(super) fn poll_scope(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        if self.progress.stage == Stage::Open {
            ready!(self.poll_in_span(cx));
            self.progress.stage = if self.cell.close() {
                Stage::Closing
            } else {
                Stage::Deciding
            };
        }
        if self.progress.stage == Stage::Closing {
            if self.cell.has_links() {
                self.progress.aborted |= self.cell.order().abort;
                return Poll::Pending;
            }
            self.heed_subtask_panic();
            self.progress.stage = Stage::Deciding;
        }
        Poll::Ready(())
    }

    #[inline]
    fn poll_in_span(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        let span = if self.progress.run == Run::Due {
            let scope = self.cell.scope().0.next_run();
            self.cell.open(scope);
            log::run_span(&self.cell.name, scope.attempt())
        } else {
            self.progress
                .extras
                .as_mut()
                .and_then(|extras| extras.span.take())
        };
        let entered = span.as_ref().map(tracing::Span::enter);
        let polled = self.poll_futures(cx);
        drop(entered);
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
        if !matches!(self.progress.run, Run::SetUp | Run::Over) {
            self.poll_run(cx);
        }
        // What a setup left in the background is awaited, and not dropped.
        if self.progress.run == Run::SetUp && order.cancel.is_some() && !self.cell.has_links() {
            self.progress.run = Run::Over;
        }
        if let Some(probing) = self
            .progress
            .extras
            .as_mut()
            .and_then(|extras| extras.probing.as_mut())
        {
            match self.progress.run {
                Run::Over => probing.pause(),
                _ => probing.poll(self.cell, cx),
            }
        }
        if order.cancel.is_some() {
            self.poll_hooks(cx);
        }
        if order.abort {
            self.abort();
        }
        let has_hook = self
            .progress
            .extras
            .as_ref()
            .is_some_and(|extras| extras.hook.is_some());
        if self.progress.run == Run::Over && !has_hook {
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
        if is_first_poll {
            self.progress.hook_owed = self
                .progress
                .extras
                .as_ref()
                .is_some_and(|extras| !extras.on_stop.is_empty());
        }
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
        let polled = catch(|| {
            if is_new {
                let context = self.context();
                self.body.as_mut().start_run(context);
            }
            self.body.as_mut().poll_run(cx)
        });
        let result = match polled {
            Ok(Poll::Pending) => return,
            Ok(Poll::Ready(Ok(()))) if self.progress.on_ok == OnOk::IsSetUp => {
                self.drop_run();
                self.progress.run = Run::SetUp;
                return self.became_ready(ReadyOn::Setup);
            }
            Ok(Poll::Ready(result)) => Ok(result),
            Err(panic) => Err(self.first_panic(panic)),
        };
        self.judge(result);
        match self.progress.on_ok {
            OnOk::NextJob => self.finish_job(cx),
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
        self.progress.run = Run::Over;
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
            if let (None, Some(on_stop)) =
                (&extras.hook, extras.on_stop.get_mut(extras.hooks_started))
            {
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
        }
        self.progress.aborted |= self.drop_hook();
    }
}
