//! Tests supervised code in virtual time.
//!
//! [`Sim`] is an executor on which an hour of backoff takes no real time, and one seed always
//! gives one run. [`conformance`] checks an adapter for another executor. All of `controls-core` is
//! re-exported.

pub mod conformance;
mod history;
mod lone_context;
mod script;
mod search;
mod sim;
mod timeline;

pub use controls_core::*;
pub use history::History;
pub use lone_context::LoneContext;
pub use script::{Script, Trigger};
pub use search::{Coverage, Fault, Finding, FindingKind, Search, search};
pub use sim::Sim;
pub use timeline::Timeline;
