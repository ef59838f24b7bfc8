//! One poll of a unit's task: it does what the machine's command says, and reports what happened.

mod pacing;
mod user_code;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};

use pacing::Pacing;

use super::context::Context;
use super::requirements::Requirements;
use crate::driver::BoxFuture;
use crate::driver::cell::{CurrentTask, Scope, ScopeState};
use crate::driver::log::RunSpan;
use crate::driver::owner::{Probe, UnitRef};
use crate::machines::{Action, Command, Input, Request, RunEnd, RunKind};
use crate::values::{BoxError, RunResult, StopReason};

/// The user's closure and its current future. Each method that takes a `Pin` may panic.
pub(super) trait Body {
    /// Whether there is a future.
    fn is_running(&self) -> bool;

    /// Polls the future. With `start`, it first calls the closure for a new one.
    fn poll_run(
        self: Pin<&mut Self>,
        start: Option<Context>,
        cx: &mut task::Context<'_>,
    ) -> Poll<RunResult>;

    fn drop_run(self: Pin<&mut Self>);

    fn drop_closure(self: Pin<&mut Self>);
}

type Hook = Box<dyn FnMut(Context) -> BoxFuture<RunResult> + Send>;
type Predicate = Box<dyn FnMut(&BoxError) -> bool + Send>;

/// What most tasks never have.
#[derive(Default)]
pub(in crate::driver) struct TaskExtras {
    pub(in crate::driver) hooks: Vec<Hook>,
    pub(in crate::driver) valid_error: Option<Predicate>,
    pub(in crate::driver) is_permanent: Option<fn(&BoxError) -> bool>,
    pub(in crate::driver) requirements: Option<Box<Requirements>>,
    /// Those of the health threshold.
    pub(in crate::driver) probes: Vec<Probe>,
    hook: Option<BoxFuture<RunResult>>,
    span: Option<RunSpan>,
    unreported_end: Option<RunEnd>,
    /// The last run held the thread for long, so the executor gets a turn before the next.
    must_yield: bool,
}

pub(super) struct Polling<'a> {
    unit: &'a Arc<UnitRef>,
    extras: &'a mut Option<Box<TaskExtras>>,
    body: Pin<&'a mut dyn Body>,
    command: Command,
    /// The span of the run whose scope is open.
    span: Option<RunSpan>,
    /// The end of a run that has left nothing behind, until it is reported.
    unreported_end: Option<RunEnd>,
    pacing: Pacing,
}

impl<'a> Polling<'a> {
    pub(super) fn new(
        unit: &'a Arc<UnitRef>,
        extras: &'a mut Option<Box<TaskExtras>>,
        body: Pin<&'a mut dyn Body>,
    ) -> Self {
        let (span, unreported_end) = match extras {
            Some(extras) => (extras.span.take(), extras.unreported_end.take()),
            None => (None, None),
        };
        Self {
            unit,
            extras,
            body,
            command: Command::default(),
            span,
            unreported_end,
            pacing: Pacing::default(),
        }
    }

    /// Keeps what the next poll needs.
    pub(super) fn suspend(self) {
        if self.span.is_some() || self.unreported_end.is_some() {
            let extras = self.extras.get_or_insert_default();
            (extras.span, extras.unreported_end) = (self.span, self.unreported_end);
        }
    }

    /// Takes the steps in the order that [`Command`] gives. Ready once the unit is to exit.
    #[inline(always)]
    pub(super) fn follow_commands(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        let (command, subtask_panic) = self.unit.cell.begin_poll(cx.waker());
        self.command = command;
        let _current = CurrentTask::enter(&self.unit.cell, cx.waker());
        if let Some(panic) = subtask_panic {
            self.subtask_panicked(panic);
        }
        self.follow_requirements(cx);
        // The run is polled once, and again only to see a cancel or an abort that has come since.
        let mut run_has_seen = None;
        let mut links_reported_for = None;
        loop {
            if self.unreported_end.is_some() {
                if self.command.action == Action::Run(RunKind::Last) {
                    return Poll::Ready(());
                }
                ready!(self.poll_proceed(cx));
                if let Some(end) = self.unreported_end.take() {
                    self.send(Input::RunEnded(end));
                }
            }
            let command = self.command;
            match command.action {
                Action::Run(kind) if run_has_seen != Some((command.cancel, command.abort)) => {
                    if self.poll_run(kind, cx).is_ready() {
                        run_has_seen = None;
                        continue;
                    }
                    run_has_seen = Some((command.cancel, command.abort));
                }
                Action::Idle => _ = self.open_scope(),
                _ => {}
            }
            match (command.request, command.hook, command.action) {
                // The report of the links answers a request too, and is more up to date.
                (_, None, Action::CloseContext) if links_reported_for == Some(command) => {
                    return Poll::Pending;
                }
                (_, None, Action::CloseContext) => {}
                (Some(request), ..) => {
                    ready!(self.answer(request, cx));
                    continue;
                }
                (_, Some(index), _) => {
                    if self.poll_hook(index, cx).is_pending() {
                        ready!(self.abort_if_ordered());
                    }
                    continue;
                }
                (_, _, Action::JoinSubtasks) if self.unit.cell.has_subtasks() => {
                    self.unit.cell.begin_joining(&self.unit.owner.runtime);
                    ready!(self.abort_if_ordered());
                    continue;
                }
                (_, _, Action::JoinSubtasks) => {}
                (_, _, Action::Run(_)) => {
                    ready!(self.abort_if_ordered());
                    continue;
                }
                (_, _, Action::Wait | Action::Idle) => {
                    // A resource may be waiting for this unit to have wound down.
                    self.follow_requirements(cx);
                    if self.command == command {
                        return self.wait();
                    }
                    continue;
                }
                (_, _, Action::DropClosure) => {
                    self.drop_closure();
                    self.send(Input::ClosureDropped);
                    continue;
                }
                (_, _, Action::Exit) => return Poll::Ready(()),
            }
            self.close_scope();
            ready!(self.poll_proceed(cx));
            self.send_links();
            links_reported_for = Some(self.command);
        }
    }

    fn send(&mut self, input: Input) {
        let (command, now) = self.unit.owner.handle_task_input(self.unit.cell.id, input);
        self.command = command;
        self.pacing.record(now);
    }

    /// Comes before each report that can start a run. Yielding then, and not afterwards, means that
    /// no run starts after a stop in between.
    fn poll_proceed(&self, cx: &task::Context<'_>) -> Poll<()> {
        match self.command.cancel {
            None => self.pacing.poll_proceed(&self.unit.owner.runtime, cx),
            Some(_) => Poll::Ready(()),
        }
    }

    /// After a long poll the task must yield before its next run, since a permit may be granted at
    /// once.
    fn wait(&mut self) -> Poll<()> {
        if self.pacing.is_long() {
            self.extras.get_or_insert_default().must_yield = true;
        }
        Poll::Pending
    }

    fn answer(&mut self, request: Request, cx: &task::Context<'_>) -> Poll<()> {
        let must_yield =
            (self.extras.as_mut()).is_some_and(|extras| std::mem::take(&mut extras.must_yield));
        if must_yield && self.command.cancel.is_none() {
            self.unit.owner.runtime.clock().yield_now(cx.waker());
            return Poll::Pending;
        }
        if !self.body.is_running() {
            ready!(self.poll_proceed(cx));
        }
        let input = match request {
            Request::Poll => Input::Polled,
            Request::Heartbeat => Input::Heartbeat(self.unit.cell.last_heartbeat()),
            Request::Probe => self.call_probes(),
        };
        self.send(input);
        Poll::Ready(())
    }

    /// For a task that would otherwise wait. Pending if there is no abort.
    fn abort_if_ordered(&mut self) -> Poll<()> {
        if !self.command.abort {
            return Poll::Pending;
        }
        self.drop_futures();
        self.send(Input::Aborted);
        Poll::Ready(())
    }

    /// Returns the scope of the current run, which is opened if it is new.
    #[inline(always)]
    fn open_scope(&mut self) -> Scope {
        match self.unit.cell.scope() {
            (last, ScopeState::Closed(_)) => {
                let scope = last.next_run();
                self.unit.cell.open(scope);
                self.span = RunSpan::new(|| self.unit.path(), scope.attempt());
                scope
            }
            (scope, _) => scope,
        }
    }

    fn close_reason(&self) -> StopReason {
        self.unit.cancel().unwrap_or(StopReason::Ended)
    }

    pub(super) fn close_scope(&mut self) {
        self.span = None;
        self.unit
            .cell
            .close(self.close_reason(), &self.unit.owner.runtime);
    }

    fn send_links(&mut self) {
        let (links, subtask_panic) = self.unit.cell.links();
        if let Some(panic) = subtask_panic {
            self.subtask_panicked(panic);
        }
        self.send(Input::ContextClosed(links));
    }

    pub(super) fn exit(mut self, aborted: bool) {
        self.drop_closure();
        if let Some(mut extras) = self.extras.take() {
            // One at a time, since a second panic during the first one's unwinding would abort.
            for hook in std::mem::take(&mut extras.hooks) {
                self.clean_up(|_| drop(hook));
            }
            self.clean_up(|_| drop(extras));
        }
        let last_run = self.unreported_end.take();
        self.send(Input::Exited { last_run, aborted });
    }
}
