//! A run's event loop. Only this file applies transitions and performs actions.

use std::fmt::{self, Write};
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;

use super::handler::Handler;
use super::turn::Turn;
use crate::fsm::queue::{Queue, Status};
use crate::fsm::{Completion, Directive, Inbox, Machine, MachineError, pass_signal};
use crate::support::YieldBudget;
use crate::{RunResult, SharedError};

pub(super) struct EventLoop<'a, M: Machine, H> {
    handler: H,
    turn: Turn<M>,
    state: Arc<M::State>,
    /// The error that led to the failed state that the machine is in.
    failure: Option<SharedError>,
    /// The first journal error. It fails the run even if the machine recovers.
    journal_error: &'a mut Option<SharedError>,
    has_been_ready: bool,
    /// The variants that this run has been in.
    visited: Vec<Discriminant<M::State>>,
    /// The next dispatch of an [`Inbox::Poll`] state gets no command, because the state was just
    /// entered and may terminate without handling one.
    defer_next_command: bool,
    /// The latest dispatch had a command, so deferring the next one cannot starve the queue.
    had_command: bool,
}

impl<'a, M: Machine, H: Handler<M>> EventLoop<'a, M, H> {
    pub(super) fn new(
        handler: H,
        turn: Turn<M>,
        journal_error: &'a mut Option<SharedError>,
    ) -> Self {
        let state = turn.shared.settings.initial.clone();
        let mut this = Self {
            handler,
            turn,
            visited: vec![discriminant(&*state)],
            defer_next_command: false,
            had_command: false,
            state,
            failure: None,
            journal_error,
            has_been_ready: false,
        };
        this.publish_state(true);
        this
    }

    pub(super) async fn run(mut self) -> Result<(), MachineError> {
        let shared = self.turn.shared.clone();
        let queue = &shared.queue;
        let mut budget = YieldBudget::default();
        loop {
            budget.consume(self.turn.runtime()).await;
            if let Some(reason) = self.turn.pending_cancel() {
                queue.close();
                // With no journal, the only way to honour an accepted command is to execute it.
                if shared.has_journal || queue.is_empty() {
                    self.turn.shutdown_delivered = true;
                    self.apply(M::shutdown(reason)).await?;
                    continue;
                }
            }

            let inbox = M::inbox(&self.state);
            if inbox == Inbox::CloseAndRecord && !self.close_and_record().await? {
                continue;
            }
            if inbox == Inbox::CloseAndDispatch {
                queue.close();
            }
            let is_deferred = std::mem::take(&mut self.defer_next_command) && inbox == Inbox::Poll;
            let mut command = match (!is_deferred).then(|| queue.pop()) {
                Some(Ok(command)) => Some(command),
                Some(Err(Status::Open)) if inbox == Inbox::Block => {
                    // A cancel also wakes this task, because `run_abortable` waits for it.
                    if queue.wait_for_wake().await {
                        budget.reset();
                    }
                    continue;
                }
                Some(Err(_)) | None => None,
            };
            if shared.settings.signal_gate.is_some() && command.is_some() {
                command = self.pass_gate(command).await;
                if command.is_none() {
                    continue;
                }
            }

            let had_command = command.is_some();
            self.had_command = had_command;
            let directive = self
                .handler
                .dispatch(&self.state, command, &self.turn)
                .await;
            if had_command {
                shared.executed.increment();
            }
            match directive {
                Ok(Directive::Continue) if had_command => {}
                Ok(Directive::Continue) => self.turn.runtime().yield_now().await,
                Ok(Directive::Transition(event)) => self.apply(event).await?,
                Ok(Directive::Terminate) => return self.complete().await,
                Err(error) => self.fail(error.into()).await?,
            }
        }
    }

    /// Returns false if the journal failed, in which case the failure event has been applied.
    async fn close_and_record(&mut self) -> Result<bool, MachineError> {
        let Err(error) = self.turn.shared.record_queue(self.turn.runtime()).await else {
            return if self.turn.shared.queue.is_empty() {
                Ok(true)
            } else {
                Err(MachineError::NoJournal)
            };
        };
        self.journal_error.get_or_insert_with(|| error.clone());
        self.fail(error).await.map(|()| false)
    }

    /// The command, if the signal gate lets it continue.
    async fn pass_gate(&mut self, command: Option<M::Command>) -> Option<M::Command> {
        let shared = &self.turn.shared;
        let mut guard = RequeueGuard {
            queue: &shared.queue,
            command,
        };
        let passing = pass_signal(
            shared.settings.signal_gate.as_deref()?,
            guard.command.as_mut()?,
            self.turn.runtime(),
        );
        let passed = if shared.has_journal {
            self.turn.cancellable(passing).await?
        } else {
            passing.await
        };
        if !passed {
            shared.suppressed.increment();
        }
        guard.command.take().filter(|_| passed)
    }

    async fn apply(&mut self, event: M::Event) -> Result<(), MachineError> {
        match self.transition(event).await? {
            Ok(()) => Ok(()),
            Err(error) => self.fail(error.into()).await,
        }
    }

    async fn fail(&mut self, error: SharedError) -> Result<(), MachineError> {
        if M::is_failed(&self.state) {
            return Err(MachineError::WhileFailing {
                failure: self.failure.take(),
                error,
            });
        }
        let actions_result = self.transition(M::failure(error.clone())).await?;
        self.failure = M::is_failed(&self.state).then(|| error.clone());
        actions_result.map_err(|further| MachineError::WhileFailing {
            failure: Some(error),
            error: further.into(),
        })
    }

    /// The outer error is an invalid transition. The inner one is a failed action.
    async fn transition(&mut self, event: M::Event) -> Result<RunResult, MachineError> {
        let transition =
            M::transition(&self.state, event).map_err(|event| MachineError::InvalidTransition {
                state: format!("{:?}", self.state),
                event: format!("{event:?}"),
            })?;
        let is_another_variant = discriminant(&transition.state) != discriminant(&*self.state);
        let variant = discriminant(&transition.state);
        let is_new = is_another_variant && !self.visited.contains(&variant);
        self.visited.extend(is_new.then_some(variant));
        // A state that is not an enum never changes variant, so `is_failed` and `inbox` are the only
        // signs that it may be about to terminate.
        let has_failed = M::is_failed(&transition.state) && !M::is_failed(&self.state);
        let stops_waiting = M::inbox(&self.state) == Inbox::Block && !is_another_variant;
        self.defer_next_command =
            is_new || is_another_variant && self.had_command || has_failed || stops_waiting;
        self.state = Arc::new(transition.state);
        self.failure.take_if(|_| !M::is_failed(&self.state));
        self.publish_state(is_another_variant);
        for action in transition.actions {
            if let Err(error) = self.handler.perform(action, &self.turn).await {
                return Ok(Err(error));
            }
        }
        Ok(Ok(()))
    }

    fn publish_state(&mut self, is_another_variant: bool) {
        let Turn { shared, cx, .. } = &self.turn;
        shared.latest.set(self.state.clone());
        if !shared.settings.is_supervised {
            return;
        }
        if is_another_variant {
            let mut name = FirstWord(String::new());
            // The error only means that the word is complete.
            let _ = write!(name, "{:?}", self.state);
            cx.set_detail(name.0);
        }
        if !self.has_been_ready && M::is_ready(&self.state) {
            self.has_been_ready = true;
            cx.ready();
        }
    }

    async fn complete(&mut self) -> Result<(), MachineError> {
        let gate = self.turn.shared.settings.completion_gate.as_ref();
        let completion = gate.map_or(Completion::Normal, |gate| gate(&self.state));
        let hook_result = self.handler.complete(&self.state, &completion).await;
        match (hook_result, completion) {
            (Err(error), _) if self.failure.is_some() => Err(MachineError::WhileFailing {
                failure: self.failure.take(),
                error: error.into(),
            }),
            (Err(error), Completion::Poisoned(poison)) => Err(MachineError::WhileFailing {
                failure: Some(poison),
                error: error.into(),
            }),
            (Err(error), _) => Err(MachineError::Hook(error.into())),
            (Ok(()), Completion::Poisoned(error)) => Err(MachineError::Poisoned(error)),
            (Ok(()), _) if M::is_failed(&self.state) => {
                Err(MachineError::FailedState(self.failure.take()))
            }
            (Ok(()), Completion::Normal) => self.turn.shared.ensure_none_unhandled(),
        }
    }
}

/// Holds a command at the signal gate, and requeues it if a cancel or an abort ends the pause.
struct RequeueGuard<'a, C> {
    queue: &'a Queue<C>,
    command: Option<C>,
}

impl<C> Drop for RequeueGuard<'_, C> {
    fn drop(&mut self) {
        // A command that made the gate panic is dropped, or it would panic every later run too.
        if let Some(command) = self.command.take().filter(|_| !std::thread::panicking()) {
            self.queue.push_front(command);
        }
    }
}

/// Captures a variant's name from its `Debug` output. It stops there, because the fields may be
/// large or secret.
struct FirstWord(String);

impl Write for FirstWord {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_');
        self.0 += &text[..end.unwrap_or(text.len())];
        end.map_or(Ok(()), |_| Err(fmt::Error))
    }
}
