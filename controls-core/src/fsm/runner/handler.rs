use super::turn::Turn;
use crate::fsm::{Completion, Directive, Machine, Settlement};
use crate::{BoxError, RunResult};

/// The working half of a state machine. `self` is the context that its methods share.
///
/// A machine that dispatches itself implements this too. One that calls an application's code leaves
/// it to the application. The [module](crate::fsm) has an example.
pub trait Handler<M: Machine>: Send + 'static {
    /// Does the current state's work, with a command if the state's
    /// [`Inbox`](crate::fsm::Inbox) gave one.
    ///
    /// An error becomes the machine's [`failure`](Machine::failure) event.
    fn dispatch(
        &mut self,
        state: &M::State,
        command: Option<M::Command>,
        turn: &Turn<M>,
    ) -> impl Future<Output = Result<Directive<M::Event>, BoxError>> + Send;

    /// Performs one action. After an error the transition's other actions are dropped, and the
    /// failure event follows.
    fn perform(
        &mut self,
        action: M::Action,
        turn: &Turn<M>,
    ) -> impl Future<Output = RunResult> + Send {
        let _ = (action, turn);
        async { Ok(()) }
    }

    /// The completion hook, awaited after [`Directive::Terminate`]. A panic or an abort skips it.
    fn complete(
        &mut self,
        state: &M::State,
        completion: &Completion,
    ) -> impl Future<Output = RunResult> + Send {
        let _ = (state, completion);
        async { Ok(()) }
    }

    /// Writes that must settle before the run counts as over. This is called when the run starts.
    fn settlement(&self) -> Option<Settlement> {
        None
    }
}
