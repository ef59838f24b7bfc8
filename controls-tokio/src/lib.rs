//! Runs the long-lived parts of a process on tokio.
//!
//! [`runtime`] gives what a supervisor or controller needs. All of `controls-core` and the entry
//! points of `controls-host` are re-exported, so this is the only dependency that an application adds.
//!
//! ```no_run
//! use controls_tokio::{BoxError, Controller, Outcome, Service};
//!
//! #[tokio::main]
//! async fn main() -> Result<Outcome, BoxError> {
//!     let app = Controller::new(controls_tokio::runtime());
//!     app.register(Service::new("worker", |cx| async move {
//!         cx.cancelled().await; // SIGTERM or Ctrl-C
//!         Ok(())
//!     }))?;
//!     Ok(controls_tokio::run(app).await)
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
//! | `tokio-util` | `ContextExt::cancellation_token`, and `pinned` for futures that are not `Send` |
//! | `grpc` | `grpc_health`, the standard gRPC health service for tonic |

#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(
    unnameable_types,
    clippy::missing_errors_doc,
    clippy::missing_panics_doc
)]

mod clock;
#[cfg(feature = "grpc")]
mod grpc;
mod local;
#[cfg(any(feature = "probe-server", feature = "serve"))]
mod net;
#[cfg(feature = "probe-server")]
mod probe_server;
#[cfg(feature = "serve")]
mod serve;
mod stalls;
#[cfg(feature = "tokio-util")]
mod token;

use controls_host::{HostLogger, simulation};
use tokio::runtime::Handle;

use clock::TokioClock;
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
#[cfg(feature = "grpc")]
pub use grpc::{GrpcHealth, grpc_health};
pub use local::local;
#[cfg(feature = "probe-server")]
pub use probe_server::ProbeServer;
#[cfg(any(feature = "probe-server", feature = "serve"))]
pub use {controls_host::Listener, net::Sockets};
#[cfg(feature = "serve")]
pub use {
    controls_host::{ConnectInfo, RequestBody},
    serve::{HttpServer, TcpServer},
};
#[cfg(feature = "tokio-util")]
pub use {local::pinned, token::ContextExt};

/// The tokio runtime that the caller is in. See [`runtime_on`].
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// let runtime = controls_tokio::runtime();
/// runtime.sleep(std::time::Duration::from_millis(1)).await;
/// # }
/// ```
///
/// # Panics
///
/// Outside a tokio runtime, or in one that was built without `enable_time`.
#[track_caller]
pub fn runtime() -> Runtime {
    runtime_on(Handle::current())
}

/// The tokio runtime behind `handle`.
///
/// The result works from any thread, and its clock follows `tokio::time::pause`. Once tokio has
/// shut down, a spawned task is dropped at once, and polling a sleep panics as tokio's own does.
/// Inside the testkit's `Sim::on_tokio`, the result is that simulation's runtime.
///
/// ```
/// let tokio = tokio::runtime::Runtime::new()?;
/// let runtime = controls_tokio::runtime_on(tokio.handle().clone());
/// runtime.spawn(async { println!("on one of tokio's workers") });
/// # std::io::Result::Ok(())
/// ```
///
/// # Panics
///
/// If the runtime was built without `enable_time`.
#[track_caller]
pub fn runtime_on(handle: Handle) -> Runtime {
    if let Some(simulated) = simulation::current().and_then(|current| current.runtime_for(&handle))
    {
        return simulated;
    }
    let clock = TokioClock::new(handle.clone());
    Runtime::new(TokioSpawner(handle), clock).with_logger(HostLogger)
}

struct TokioSpawner(Handle);

impl Spawner for TokioSpawner {
    fn spawn(&self, task: Task) {
        self.0.spawn(task);
    }

    /// A worker keeps the task that it woke last in a slot that the others cannot steal from. The next
    /// task pushes that one out.
    fn make_stealable(&self) {
        if self.0.runtime_flavor() == tokio::runtime::RuntimeFlavor::MultiThread {
            self.0.spawn(async {});
        }
    }
}
