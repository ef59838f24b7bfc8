//! The `Machine` and `Journal` traits, and the values that a machine gives its runner.

use std::fmt::Debug;

use crate::{RunResult, SharedError, StopReason};

/// The pure half of a state machine. It does no I/O, so it can be tested with no executor.
///
/// The [module](super) has an example.
pub trait Machine: 'static {
    /// Where the machine is. The name of an enum's variant shows in snapshots and timelines.
    type State: Clone + Debug + Send + Sync + 'static;
    /// What moves it on.
    type Event: Debug + Send + 'static;
    /// A side effect that a transition asks for.
    type Action: Send + 'static;
    /// What other code sends to it.
    type Command: Send + 'static;

    /// The next state, and the actions to perform once it has been entered.
    ///
    /// # Errors
    ///
    /// The event, if it is not valid in this state. That ends the run.
    fn transition(
        state: &Self::State,
        event: Self::Event,
    ) -> Result<Transition<Self::State, Self::Action>, Self::Event>;

    /// The event for an error of a dispatch, an action or the journal.
    fn failure(error: SharedError) -> Self::Event;

    /// The event for a cancel. It comes once, in whatever state the machine is then.
    fn shutdown(reason: StopReason) -> Self::Event;

    /// How this state takes commands. A state that is to terminate must not block.
    fn inbox(state: &Self::State) -> Inbox;

    /// Whether this is a failed state. A run that ends in one has failed, and a further error in one
    /// ends the run.
    fn is_failed(state: &Self::State) -> bool;

    /// Whether a supervised machine is ready in this state.
    fn is_ready(state: &Self::State) -> bool {
        !Self::is_failed(state)
    }
}

/// A new state, and the actions that follow it in order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Transition<S, A> {
    /// The state to enter.
    pub state: S,
    /// What to do once it has been entered.
    pub actions: Vec<A>,
}

impl<S, A> Transition<S, A> {
    /// Enters `state`, with no action.
    pub fn to(state: S) -> Self {
        Self {
            state,
            actions: Vec::new(),
        }
    }

    /// Adds an action.
    pub fn then(mut self, action: A) -> Self {
        self.actions.push(action);
        self
    }
}

/// What a dispatch wants the runner to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Directive<E> {
    /// Dispatch again in the same state. Other tasks get a chance to run.
    Continue,
    /// Apply this event.
    Transition(E),
    /// Await the completion hook, and exit.
    Terminate,
}

/// How a state takes commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inbox {
    /// Wait for one. The dispatch gets `None` only once the queue is closed and empty.
    Block,
    /// Take one if there is one, and dispatch either way.
    ///
    /// A state that only terminates would ignore a command, which would then be lost. So the first
    /// dispatch gets `None` when a run first enters a variant, when a command leads there from another
    /// variant, and when the machine fails.
    Poll,
    /// Close the queue, and dispatch what is in it. The dispatch gets `None` once it is empty.
    CloseAndDispatch,
    /// Close the queue, hand what is in it to the journal, and dispatch with `None`.
    CloseAndRecord,
}

/// The kind of end that a completion gate picks.
#[derive(Clone, Debug)]
pub enum Completion {
    /// The last state decides whether the run succeeded.
    Normal,
    /// The run has failed, whatever its last state.
    Poisoned(SharedError),
}

/// Keeps the commands that a machine accepted and will not execute.
///
/// A closure from a command to a future is a journal.
///
/// ```
/// use controls_core::fsm::{Machine, Runner};
///
/// fn log_unexecuted<M: Machine<Command = String>>(runner: Runner<M>) -> Runner<M> {
///     runner.journal(|line: String| async move {
///         eprintln!("not executed: {line}");
///         Ok(())
///     })
/// }
/// ```
pub trait Journal<C>: Send + 'static {
    /// Records one command. After an error the later ones are still handed over, and the run fails.
    fn record(&mut self, command: C) -> impl Future<Output = RunResult> + Send;
}

impl<C, F, Fut> Journal<C> for F
where
    F: FnMut(C) -> Fut + Send + 'static,
    Fut: Future<Output = RunResult> + Send,
{
    fn record(&mut self, command: C) -> impl Future<Output = RunResult> + Send {
        self(command)
    }
}
