//! Runs the long-lived parts of a process on smol, or on async-std with the feature `async-std`.
//!
//! [`runtime`] gives what a supervisor or controller needs. All of `controls-core` and the entry
//! points of `controls-host` are re-exported, so this is the only dependency that an application adds.
//!
//! ```no_run
//! use controls_smol::{BoxError, Controller, Outcome, Service};
//!
//! fn main() -> Result<Outcome, BoxError> {
//!     let app = Controller::new(controls_smol::runtime());
//!     app.register(Service::new("worker", |cx| async move {
//!         cx.cancelled().await; // SIGTERM or Ctrl-C
//!         Ok(())
//!     }))?;
//!     Ok(smol::block_on(controls_smol::run(app)))
//! }
//! ```
//!
//! A [`Controller`] runs a fixed set of required [`Service`]s, and a [`Supervisor`] runs [`Child`]ren
//! that come and go. [`run`] makes a controller the whole process.
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `http` | `Probes`, a tower service for health probes and a status page |
//! | `probe-server` | `ProbeServer`, a port of its own for `Probes`. Implies `http`. |
//! | `serve` | `HttpServer` and `TcpServer`, and a `Listener` that systemd can pass in |
//! | `program` | `Program`, which runs another program as a unit |
//! | `metrics` | `Metrics`, which reports to the `metrics` crate's recorder |
//! | `calendar` | `Schedule` and `scheduled`, for jobs on a cron expression |
//! | `serde` | Settings from a file, `UnitSettings` among them, and `Serialize` for health reports |
//! | `async-std` | `async_std::runtime`, for async-std's global executor |

#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(
    unnameable_types,
    clippy::missing_errors_doc,
    clippy::missing_panics_doc
)]

#[cfg(feature = "async-std")]
pub mod async_std;
mod clock;
mod local;
#[cfg(any(feature = "probe-server", feature = "serve"))]
mod net;
#[cfg(feature = "probe-server")]
mod probe_server;
#[cfg(feature = "serve")]
mod serve;

use std::sync::{Arc, Weak};

use async_executor::Executor;
use async_task as _; // Only for its lower bound in the manifest.
use controls_host::HostLogger;

use clock::ReactorClock;
pub use local::{local, pinned};
// The glob below exports this too, but rustdoc would then not show the feature that it needs.
#[cfg(feature = "serde")]
pub use controls_core::UnitSettings;
pub use controls_core::*;
#[cfg(feature = "calendar")]
pub use controls_core::{Schedule, ScheduleError};
#[cfg(feature = "metrics")]
pub use controls_host::Metrics;
#[cfg(feature = "probe-server")]
pub use controls_host::ProbePort;
#[cfg(feature = "http")]
pub use controls_host::Probes;
#[cfg(all(unix, feature = "program"))]
pub use controls_host::UnixSignal;
pub use controls_host::{
    BlockingContext, Reload, Reloads, blocking, blocking_once, catch_signals, reloads, run,
};
#[cfg(feature = "program")]
pub use controls_host::{Program, ProgramError};
#[cfg(feature = "probe-server")]
pub use probe_server::ProbeServer;
#[cfg(any(feature = "probe-server", feature = "serve"))]
pub use {controls_host::Listener, net::Sockets};
#[cfg(feature = "serve")]
pub use {
    controls_host::{ConnectInfo, RequestBody},
    serve::{HttpServer, TcpServer},
};

/// smol's global executor, which has one thread unless `SMOL_THREADS` asks for more.
///
/// ```
/// let runtime = controls_smol::runtime();
/// smol::block_on(runtime.sleep(std::time::Duration::from_millis(1)));
/// ```
pub fn runtime() -> Runtime {
    Runtime::new(GlobalSpawner, ReactorClock).with_logger(HostLogger)
}

/// An executor that the caller keeps and runs.
///
/// The result does not keep the executor alive: dropping the last `Arc` drops its tasks, and a task
/// spawned after that is dropped at once.
///
/// ```
/// use std::{sync::Arc, time::Duration};
///
/// let executor = Arc::new(smol::Executor::new());
/// let runtime = controls_smol::runtime_on(executor.clone());
/// runtime.spawn(async { println!("on this thread") });
/// smol::block_on(executor.run(runtime.sleep(Duration::from_millis(1))));
/// ```
pub fn runtime_on(executor: Arc<Executor<'static>>) -> Runtime {
    Runtime::new(ExecutorSpawner(Arc::downgrade(&executor)), ReactorClock).with_logger(HostLogger)
}

struct GlobalSpawner;

impl Spawner for GlobalSpawner {
    fn spawn(&self, task: Task) {
        smol::spawn(task).detach();
    }
}

/// The reference is weak to avoid a cycle: tasks hold their runtime, and the executor holds its
/// tasks.
struct ExecutorSpawner(Weak<Executor<'static>>);

impl Spawner for ExecutorSpawner {
    fn spawn(&self, task: Task) {
        if let Some(executor) = self.0.upgrade() {
            executor.spawn(task).detach();
        }
    }
}
