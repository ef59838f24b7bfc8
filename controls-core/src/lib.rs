//! Runs the long-lived parts of a process on any executor: starts them, restarts them, reports on
//! them and stops them in order.
//!
//! - A [`Controller`] runs a fixed set of required [`Service`]s.
//! - A [`Supervisor`] runs [`Child`]ren that come and go.
//! - A [`Generational`] holds a resource that is built afresh for each restart.
//! - [`fsm`] runs a state machine as either kind of unit.
//!
//! This crate does no I/O, starts no thread and reads no system clock. It gets tasks and time from
//! a [`Runtime`]. Applications use it through `controls-tokio` or `controls-smol`, which re-export
//! it, and tests through `controls-testkit`.
//!
//! ```
//! use controls_core::{BoxError, Child, RestartPolicy, Runtime, Supervisor};
//! use std::time::Duration;
//!
//! async fn supervise(runtime: Runtime) -> Result<(), BoxError> {
//!     let workers = Supervisor::new(runtime);
//!     let worker = Child::new("worker", |cx| async move {
//!         cx.cancelled().await;
//!         Ok(())
//!     });
//!     workers.attach(worker.restart(RestartPolicy::on_failure()))?;
//!     workers.start()?;
//!     assert!(workers.stop(Duration::from_secs(5)).await.is_clean());
//!     Ok(())
//! }
//! ```
//!
//! # Layers
//!
//! [`policy`] makes decisions from plain values, and [`machines`] keeps the state. Both take the
//! time as an argument, so a framework can drive them from its own event loop. The items at the top
//! of this crate are the driver, which puts a lock around a machine and runs users' code.
//!
//! # Panics in supervised code
//!
//! They are caught by unwinding. Under `panic = "abort"` nothing can be caught, and any panic ends
//! the process.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `serde` | `Deserialize` for [`RestartPolicy`], [`ControllerSettings`], [`SupervisorSettings`] and `UnitSettings`, and `Serialize` for a [`HealthReport`], names and states. Off by default. |

#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(
    unnameable_types,
    clippy::missing_errors_doc,
    clippy::missing_panics_doc
)]

mod driver;
pub mod fsm;
mod generational;
pub mod machines;
pub mod policy;
#[cfg(feature = "serde")]
mod settings;
pub mod support;
mod values;

pub use async_trait::async_trait;
pub use driver::*;
pub use generational::{Generational, GenerationalBuilder, GenerationalError, Lease};
pub use machines::reports::*;
#[doc(inline)]
pub use machines::{ControllerSettings, StopOrder, SupervisorSettings, Target};
#[doc(inline)]
pub use policy::RestartPolicy;
#[cfg(feature = "serde")]
pub use settings::UnitSettings;
pub use values::*;
