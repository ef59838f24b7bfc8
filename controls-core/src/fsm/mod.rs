//! Supervised state machines.

mod lock;
mod publication;
mod setting;
mod signal;
mod suspend;

pub use publication::{PublishError, Publisher, Receipt, Refused, Settlement, Writer};
pub use signal::{SignalDecision, SignalGate, pass_signal};
pub use suspend::{Notifier, Resumed, Suspend};
