//! The state machine. It knows of an admission, and not of the gates in it.

use std::net::SocketAddr;
use std::time::Duration;

use controls_tokio::fsm::{
    Admission, AttemptOutcome, Directive, Handler, Inbox, Machine, Publisher, Settlement,
    Transition, Turn,
};
use controls_tokio::{BoxError, RunResult, SharedError, StopReason};

use crate::server::post;
use crate::table::Row;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub(crate) enum State {
    Sending,
    Closed,
    Failed,
}

#[derive(Debug)]
pub(crate) enum Event {
    Shutdown,
    Failure,
}

pub(crate) struct Sender {
    pub(crate) server: SocketAddr,
    pub(crate) admission: Admission,
    /// A row's id and its new status.
    pub(crate) marks: Publisher<(u32, &'static str)>,
}

impl Machine for Sender {
    type State = State;
    type Event = Event;
    type Action = ();
    type Command = Row;

    fn transition(state: &State, event: Event) -> Result<Transition<State, ()>, Event> {
        Ok(Transition::to(match (state, event) {
            (State::Failed, _) | (_, Event::Failure) => State::Failed,
            (_, Event::Shutdown) => State::Closed,
        }))
    }

    fn failure(_: SharedError) -> Event {
        Event::Failure
    }

    fn shutdown(_: StopReason) -> Event {
        Event::Shutdown
    }

    fn inbox(state: &State) -> Inbox {
        match state {
            State::Sending => Inbox::Block,
            State::Closed | State::Failed => Inbox::CloseAndRecord,
        }
    }

    fn is_failed(state: &State) -> bool {
        matches!(state, State::Failed)
    }
}

impl Handler<Self> for Sender {
    async fn dispatch(
        &mut self,
        _: &State,
        row: Option<Row>,
        turn: &Turn<Self>,
    ) -> Result<Directive<Event>, BoxError> {
        let Some(row) = row else {
            return Ok(Directive::Terminate);
        };
        self.send(&row, turn).await?;
        Ok(Directive::Continue)
    }

    fn settlement(&self) -> Option<Settlement> {
        Some(self.marks.settlement())
    }
}

impl Sender {
    /// Tries until the row is sent. A stop ends the wait for admission, but never a request, whose
    /// fate would then be unknown.
    async fn send(&self, row: &Row, turn: &Turn<Self>) -> RunResult {
        while let Some(attempt) = turn.cancellable(self.admission.admit()).await {
            let attempt = attempt?;
            let posted = tokio::time::timeout(REQUEST_TIMEOUT, post(self.server, row))
                .await
                .unwrap_or_else(|late| Err(late.into()));
            if let Err(error) = posted {
                println!("row {}: {error}", row.id);
                attempt.settle(AttemptOutcome::Failed).await?;
            } else {
                self.marks.publish((row.id, "sent")).await?;
                return Ok(attempt.settle(AttemptOutcome::Succeeded).await?);
            }
        }
        self.marks.publish((row.id, "deferred")).await?;
        Ok(())
    }
}
