//! A machine on our runner, with its default settings.

use controls_tokio::fsm::{Directive, Handler, Inbox, Machine, Runner, Spawned, Transition, Turn};
use controls_tokio::{BoxError, SharedError, StopReason};
use tokio::sync::oneshot;

use super::workload::{Checksum, Command, Mailbox};

struct Adding;

#[derive(Clone, Debug)]
enum State {
    Open(Checksum),
    Stopped,
    Failed,
}

impl Machine for Adding {
    type State = State;
    /// An event names the state to move to.
    type Event = State;
    type Action = ();
    type Command = Command;

    fn transition(_: &State, next: State) -> Result<Transition<State, ()>, State> {
        Ok(Transition::to(next))
    }

    fn failure(_: SharedError) -> State {
        State::Failed
    }

    fn shutdown(_: StopReason) -> State {
        State::Stopped
    }

    fn inbox(state: &State) -> Inbox {
        match state {
            State::Open(_) => Inbox::Block,
            State::Stopped | State::Failed => Inbox::Poll,
        }
    }

    fn is_failed(state: &State) -> bool {
        matches!(state, State::Failed)
    }
}

/// Keeps the checksum in the machine's state when `TRANSITIONS`, and otherwise in itself.
struct Adder<const TRANSITIONS: bool>(Checksum);

impl<const TRANSITIONS: bool> Handler<Adding> for Adder<TRANSITIONS> {
    async fn dispatch(
        &mut self,
        state: &State,
        command: Option<Command>,
        _: &Turn<Adding>,
    ) -> Result<Directive<State>, BoxError> {
        Ok(match (state, command) {
            (&State::Open(mut checksum), Some(command)) if TRANSITIONS => {
                command.apply(&mut checksum);
                Directive::Transition(State::Open(checksum))
            }
            (State::Open(_), Some(command)) => {
                command.apply(&mut self.0);
                Directive::Continue
            }
            _ => Directive::Terminate,
        })
    }
}

pub struct Running<const TRANSITIONS: bool>(Spawned<Adding>);

impl<const TRANSITIONS: bool> Running<TRANSITIONS> {
    /// Begins the stop. The future panics unless it was clean.
    pub fn stop(&self) -> impl Future<Output = ()> + use<TRANSITIONS> {
        let exit = self.0.stop(crate::units::AMPLE);
        async { assert!(exit.await.is_success()) }
    }
}

impl<const TRANSITIONS: bool> Mailbox for Running<TRANSITIONS> {
    async fn start() -> Self {
        let empty = Checksum::default();
        let spawned = Runner::<Adding>::new(State::Open(empty)).spawn(
            &crate::harness::runtime(),
            "adder",
            Adder::<TRANSITIONS>(empty),
        );
        Self(spawned.expect("the machine starts"))
    }

    async fn tell(&self, number: u64) {
        assert!(self.0.send(Command::Tell(number)).await.is_ok());
    }

    async fn ask(&self, number: u64) -> u64 {
        let (reply, answer) = oneshot::channel();
        assert!(self.0.send(Command::Ask(number, reply)).await.is_ok());
        answer.await.expect("the machine replies")
    }
}
