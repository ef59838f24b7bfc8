//! Connects supervision to the operating system and to monitoring, on any executor.
//!
//! - [`run`] makes a controller the whole process: signals, an exit within a deadline, and systemd.
//!   [`catch_signals`] keeps a signal that comes before it.
//! - [`reloads`] turns SIGHUP into requests to read the configuration again.
//! - [`blocking()`] runs a unit on a plain thread.
//! - [`HostLogger`] keeps logging from holding up supervision, and prints unhandled problems.
//!
//! [`simulation`] is for the testkit. Applications get the rest from `controls-tokio` or `controls-smol`, which re-export them.
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `http` | `Probes`, a tower service for health probes and a status page |
//! | `probe-server` | `ProbePort`, which serves `Probes` on any executor's sockets. Implies `http`. |
//! | `serve` | `HttpServer` and `TcpServer`, on any executor's sockets |
//! | `program` | `Program`, which runs another program as a unit |
//! | `metrics` | `Metrics`, which reports to the `metrics` crate's recorder |

#![cfg_attr(docsrs, feature(doc_cfg))]
#![warn(
    unnameable_types,
    clippy::missing_errors_doc,
    clippy::missing_panics_doc
)]

mod blocking;
#[cfg(feature = "http")]
mod http;
#[cfg(all(
    target_os = "linux",
    any(feature = "probe-server", feature = "program", feature = "serve")
))]
mod inherited;
mod listing;
mod log;
#[cfg(feature = "metrics")]
mod metrics;
#[cfg(any(feature = "probe-server", feature = "serve"))]
pub mod net;
mod process;
#[cfg(feature = "program")]
mod program;
mod reload;
#[cfg(feature = "serve")]
mod serve;
#[cfg(unix)]
mod signals;
mod simulated_thread;
pub mod simulation;
#[cfg(target_os = "linux")]
mod systemd;
mod threads;

#[cfg(feature = "probe-server")]
pub use crate::http::ProbePort;
#[cfg(feature = "http")]
pub use crate::http::Probes;
#[cfg(feature = "metrics")]
pub use crate::metrics::Metrics;
pub use blocking::{BlockingContext, blocking, blocking_once};
pub use log::HostLogger;
#[cfg(any(feature = "probe-server", feature = "serve"))]
pub use net::Listener;
#[cfg(all(unix, feature = "program"))]
pub use nix::sys::signal::Signal as UnixSignal;
pub use process::{catch_signals, run};
#[cfg(feature = "program")]
pub use program::{Program, ProgramError};
pub use reload::{Reload, Reloads, reloads};
#[cfg(feature = "serve")]
pub use {
    axum::extract::ConnectInfo,
    serve::{HttpServer, RequestBody, TcpServer},
};
