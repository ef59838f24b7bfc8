//! Tests supervised code in virtual time.
//!
//! [`Sim`] is an executor on which an hour of backoff takes no real time, and one seed always
//! gives one run. All of `controls-core` is re-exported.

mod sim;

pub use controls_core::*;
pub use sim::Sim;
