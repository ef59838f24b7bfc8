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
//! | `driver` | [`Controller`], [`Supervisor`] and all else that runs on an executor. Without it the crate is `no_std` with `alloc`, and holds [`policy`] and [`machines`]. |
//! | `fsm` | The state-machine runner, [`fsm`]. |
//! | `generational` | [`Generational`]. |
//! | `serde` | `Deserialize` for [`RestartPolicy`], [`ControllerSettings`], [`SupervisorSettings`] and `UnitSettings`, and `Serialize` for a [`HealthReport`], names and states. It is off by default. |
//! | `calendar` | `Schedule` and `scheduled`, for jobs on a cron expression, with a bundled zone database. It needs `driver`, and is off by default. |

#![cfg_attr(not(feature = "driver"), no_std)]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(
    unnameable_types,
    clippy::missing_errors_doc,
    clippy::missing_panics_doc
)]

extern crate alloc;

#[cfg(feature = "driver")]
mod driver;
#[cfg(feature = "fsm")]
pub mod fsm;
#[cfg(feature = "generational")]
mod generational;
#[cfg(feature = "driver")]
mod local;
pub mod machines;
pub mod policy;
#[cfg(feature = "serde")]
mod settings;
#[cfg(feature = "driver")]
pub mod support;
mod values;

#[cfg(feature = "driver")]
pub use async_trait::async_trait;
#[cfg(feature = "driver")]
pub use driver::{
    Child, Clock, Component, Context, Controller, Elapsed, Events, Failures, HealthCheck, Logger,
    Monitor, Runtime, Service, Spawner, Subtask, Supervisor, Task, Timer,
};
#[cfg(feature = "generational")]
pub use generational::{Generational, GenerationalError, Lease};
pub use machines::reports::{
    Cause, CheckKind, CheckResult, ChildStatus, Event, EventKind, Failure, Health, HealthReport,
    Outcome, Reconciled, StopReport, Tree, UnitError,
};
#[doc(inline)]
pub use machines::{ControllerSettings, StopOrder, SupervisorSettings, Target};
#[doc(inline)]
pub use policy::RestartPolicy;
#[cfg(feature = "calendar")]
#[doc(inline)]
pub use policy::{Schedule, ScheduleError};
#[cfg(all(feature = "serde", feature = "driver"))]
pub use settings::UnitSettings;
pub use values::{
    BoxError, CancelledError, ChildState, Error, HealthStatus, Instant, Name, Panic, Path,
    Permanent, RunResult, SharedError, State, StopKind, StopReason, UnitId, WaitReason, permanent,
};

/// The builders of the types at the crate's root.
#[cfg(feature = "driver")]
pub mod builder {
    pub use crate::driver::{ControllerBuilder, SupervisorBuilder};
    #[cfg(feature = "generational")]
    pub use crate::generational::GenerationalBuilder;
}

/// The futures that methods return, for code that has to name them.
#[cfg(feature = "driver")]
pub mod future {
    pub use crate::driver::{Cancelled, Detach, Draining, Pause, Reconcile, Sleep, UnitWait};
}

/// Handles that keep nothing running, and the guard that does.
#[cfg(feature = "driver")]
pub mod handle {
    pub use crate::driver::{RunGuard, WeakController, WeakSupervisor};
}

/// The parts of snapshots and reports.
pub mod report {
    pub use crate::machines::reports::{Branch, Counts, HealthEntry, Statuses, TreeUnit, UnitStop};
    pub use crate::values::OwnerKind;
}
