//! The handles and builders that applications call.

mod check;
mod child;
mod component;
mod controller;
mod detach;
mod events;
mod failures;
mod fleet;
mod monitor;
mod owner;
mod service;
mod supervisor;
mod units;

pub use check::HealthCheck;
pub use component::Component;
pub use controller::{Controller, ControllerBuilder, WeakController};
pub use detach::Detach;
pub use events::Events;
pub use failures::Failures;
pub use fleet::Reconcile;
pub use monitor::Monitor;
pub use supervisor::{Supervisor, SupervisorBuilder, WeakSupervisor};
pub use units::{Child, Service};
