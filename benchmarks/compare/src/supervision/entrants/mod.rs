//! One adaptor for each library.

mod bare;
mod controls;
mod graceful_shutdown;
mod kameo;
mod ractor;
mod supervised;
mod task_supervisor;
mod taskvisor;

pub use bare::Bare;
pub use controls::Controls;
pub use graceful_shutdown::GracefulShutdown;
pub use kameo::{Kameo, KameoRegistered};
pub use ractor::Ractor;
pub use supervised::Supervised;
pub use task_supervisor::{TaskSupervisor, TaskSupervisorPipelined};
pub use taskvisor::Taskvisor;

use crate::harness::Role;

/// How the tables present an adaptor.
pub trait Described {
    const NAME: &str;
    const ROLE: Role = Role::Peer;
    const NOTE: &str;
}
