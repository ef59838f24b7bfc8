//! A machine that does what its commands say.

use super::*;

pub(crate) struct Puppet;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Mode {
    Warming,
    Blocking,
    Polling,
    Recording,
    Draining,
    /// Polls, and stays as it is on the shutdown event.
    Stubborn,
    /// Blocks, and records on the shutdown event.
    Careful,
    Done,
    Stopped(StopReason),
    Broken(String),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Input {
    Enter(Mode, Vec<Act>),
    Nonsense,
    Failure(String),
    Shutdown(StopReason),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Act {
    Note(&'static str),
    Sleep(u64),
    Fail(&'static str),
    Crash,
    Hang,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Order {
    /// Takes 10 ms.
    Job(u32),
    Do(Act),
    Raise(Input),
    Quit,
    Suspend(u64),
    Interruptible(u64),
    Cancellable(u64),
}

pub(crate) fn enter(mode: Mode, actions: &[Act]) -> Order {
    Raise(Input::Enter(mode, actions.to_vec()))
}

impl Machine for Puppet {
    type State = Mode;
    type Event = Input;
    type Action = Act;
    type Command = Order;

    fn transition(state: &Mode, event: Input) -> Result<Transition<Mode, Act>, Input> {
        Ok(match event {
            Input::Enter(mode, actions) => {
                let steps = actions.into_iter();
                steps.fold(Transition::to(mode), Transition::then)
            }
            Input::Failure(text) => match &*text {
                "passing" => Transition::to(Blocking).then(Note("recovered")),
                "unforeseen" => return Err(Input::Failure(text)),
                "lasting" => Transition::to(Broken(text))
                    .then(Fail("again"))
                    .then(Note("too late")),
                _ => Transition::to(Broken(text)).then(Note("cleanup")),
            },
            Input::Shutdown(reason) => Transition::to(match state {
                Stubborn => Stubborn,
                Careful => Recording,
                _ => Stopped(reason),
            })
            .then(Note("shutdown")),
            Input::Nonsense => return Err(event),
        })
    }

    fn failure(error: SharedError) -> Input {
        Input::Failure(error.to_string())
    }

    fn shutdown(reason: StopReason) -> Input {
        Input::Shutdown(reason)
    }

    fn inbox(state: &Mode) -> Inbox {
        match state {
            Warming | Blocking | Careful => Inbox::Block,
            Recording => Inbox::CloseAndRecord,
            Draining => Inbox::CloseAndDispatch,
            _ => Inbox::Poll,
        }
    }

    fn is_failed(state: &Mode) -> bool {
        matches!(state, Broken(_))
    }

    fn is_ready(state: &Mode) -> bool {
        !matches!(state, Warming | Broken(_))
    }
}

/// Logs all that it does. With no command it works for 100 ms, or ends if its state is final.
pub(crate) struct Hands {
    pub(crate) log: Log,
    pub(crate) runtime: Runtime,
    pub(crate) hook: Act,
}

impl Hands {
    async fn act(&self, act: Act) -> RunResult {
        match act {
            Note(text) => self.log.push(text),
            Sleep(millis) => self.runtime.sleep(ms(millis)).await,
            Fail(text) => return Err(Boom(text).into()),
            Crash => crash(),
            Hang => std::future::pending().await,
        }
        Ok(())
    }

    async fn obey(&self, order: Order, turn: &Turn<Puppet>) -> Result<Directive<Input>, BoxError> {
        let sleep = |millis| self.runtime.sleep(ms(millis));
        match order {
            Job(number) => {
                sleep(10).await;
                self.log.push(format!("job {number}"));
            }
            Do(act) => self.act(act).await?,
            Raise(event) => return Ok(Directive::Transition(event)),
            Quit => return Ok(Directive::Terminate),
            Order::Suspend(millis) => {
                let end = turn.suspend(Suspend::until(turn.now() + ms(millis))).await;
                self.log.push(format!("{end:?}"));
            }
            Interruptible(millis) => {
                let end = turn.interruptible(sleep(millis)).await;
                self.log.push(format!("{end:?}"));
            }
            Cancellable(millis) => {
                let end = turn.cancellable(sleep(millis)).await;
                self.log.push(format!("{end:?}"));
            }
        }
        Ok(Directive::Continue)
    }
}

impl Handler<Puppet> for Hands {
    async fn dispatch(
        &mut self,
        state: &Mode,
        command: Option<Order>,
        turn: &Turn<Puppet>,
    ) -> Result<Directive<Input>, BoxError> {
        match (command, state) {
            (Some(order), _) => self.obey(order, turn).await,
            (None, Polling | Stubborn) => {
                if turn
                    .cancellable(self.runtime.sleep(ms(100)))
                    .await
                    .is_some()
                {
                    self.log.push("work");
                }
                Ok(Directive::Continue)
            }
            (None, _) => Ok(Directive::Terminate),
        }
    }

    async fn perform(&mut self, action: Act, _: &Turn<Puppet>) -> RunResult {
        self.act(action).await
    }

    async fn complete(&mut self, _: &Mode, completion: &Completion) -> RunResult {
        if let Completion::Poisoned(error) = completion {
            self.log.push(format!("poisoned by {error}"));
        }
        self.act(self.hook).await
    }
}
