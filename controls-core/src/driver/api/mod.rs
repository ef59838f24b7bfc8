//! The handles and builders that applications call.

mod check;
mod child;
mod component;
mod controller;
mod detach;
mod events;
mod failures;
mod monitor;
mod owner;
mod reconcile;
mod service;
mod steering;
mod supervisor;
mod unit_builder;

pub use check::HealthCheck;
pub use component::Component;
pub use controller::{Controller, ControllerBuilder, WeakController};
pub use detach::Detach;
pub use events::Events;
pub use failures::Failures;
pub use monitor::{Monitor, has_panicked, root_of, tree_without_children, units_being_polled};
pub use reconcile::Reconcile;
pub use steering::{Pause, UnitWait, has_unit_ended, on_unit_end};
pub use supervisor::{Supervisor, SupervisorBuilder, WeakSupervisor};
pub use unit_builder::{Child, Service};
