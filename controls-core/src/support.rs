//! Helpers for code that builds on the driver: a new kind of unit, an adapter or a host.
//!
//! An application needs none of these. The crate's own state-machine runner and `Generational` use
//! nothing else of the driver that is not at the crate's root.

pub use crate::driver::catch::{catch, catch_future};
pub use crate::driver::log::Problem;
pub use crate::driver::runtime::YieldBudget;
pub use crate::driver::sync::{lock, wait_until};
pub use crate::driver::{
    Requirement, Resource, has_panicked, has_unit_ended, on_unit_end, root_of,
    tree_without_children, units_being_polled,
};
pub use crate::local::{LocalRequests, LocalRun, local_channel};
pub use crate::values::chain_text;
