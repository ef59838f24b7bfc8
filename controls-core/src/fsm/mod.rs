//! Supervised state machines: one runner for components that are state machines.
//!
//! The author writes a pure [`Machine`] and a [`Handler`] that does its work. A [`Runner`] drives them
//! on its own or as a service or a child, and gives a [`Handle`]. Journals, gates and publishers are
//! each opt-in.
//!
//! ```
//! use controls_core::fsm::{Directive, Handler, Inbox, Machine, Runner, Transition, Turn};
//! use controls_core::{BoxError, Runtime, SharedError, StopReason};
//! use std::time::Duration;
//!
//! #[derive(Clone, Debug, PartialEq)]
//! enum State { Open, Closed, Broken }
//! #[derive(Debug)]
//! enum Event { Close, Break }
//!
//! struct Printer;
//!
//! impl Machine for Printer {
//!     type State = State;
//!     type Event = Event;
//!     type Action = ();
//!     type Command = String;
//!
//!     fn transition(_: &State, event: Event) -> Result<Transition<State, ()>, Event> {
//!         Ok(Transition::to(match event { Event::Close => State::Closed, Event::Break => State::Broken }))
//!     }
//!     fn failure(_: SharedError) -> Event { Event::Break }
//!     fn shutdown(_: StopReason) -> Event { Event::Close }
//!     fn inbox(state: &State) -> Inbox { if *state == State::Open { Inbox::Block } else { Inbox::Poll } }
//!     fn is_failed(state: &State) -> bool { *state == State::Broken }
//! }
//!
//! impl Handler<Self> for Printer {
//!     async fn dispatch(&mut self, _: &State, line: Option<String>, _: &Turn<Self>) -> Result<Directive<Event>, BoxError> {
//!         let Some(line) = line else { return Ok(Directive::Terminate) };
//!         println!("{line}");
//!         Ok(Directive::Continue)
//!     }
//! }
//!
//! async fn print(runtime: &Runtime) -> Result<(), BoxError> {
//!     let printer = Runner::<Printer>::new(State::Open).spawn(runtime, "printer", Printer)?;
//!     printer.send("hello".into()).await?;
//!     assert!(printer.stop(Duration::from_secs(1)).await.is_success());
//!     Ok(())
//! }
//! ```

mod admission;
mod exit;
mod machine;
mod publication;
mod queue;
mod runner;
mod signal;
mod suspend;
mod validate;

pub use admission::{
    Admission, AdmissionGate, Attempt, AttemptOutcome, AttemptReport, BreakerState, CircuitBreaker,
    CircuitOpen, RateLimiter, Ticket, Verdict,
};
pub use exit::{CommandCounts, End, Exit, MachineError};
pub use machine::{Completion, Directive, Inbox, Journal, Machine, Transition};
pub use publication::{PublishError, Publisher, Receipt, Refused, Settlement, Writer};
pub use queue::SendError;
pub use runner::{Handle, Handler, Interrupt, Runner, Spawned, Turn, Watcher};
pub use signal::{SignalDecision, SignalGate, pass_signal};
pub use suspend::{Notifier, Resumed, Suspend};
