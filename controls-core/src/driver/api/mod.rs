//! The handles and builders that applications call.

mod component;
mod controller;
mod detach;
mod failures;
mod owner;
mod supervisor;
mod units;

pub use component::Component;
pub use controller::{Controller, ControllerBuilder, WeakController};
pub use detach::Detach;
pub use failures::Failures;
pub use supervisor::{Supervisor, SupervisorBuilder, WeakSupervisor};
pub use units::{Child, Service};
