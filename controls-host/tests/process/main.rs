//! `run`, reloads and blocking units, with real processes, signals, threads and sockets, on tokio and smol.
#![cfg(unix)]

mod blocking;
mod deadline;
mod logging;
#[cfg(target_os = "linux")]
mod manager;
mod probe_port;
#[cfg(all(target_os = "linux", feature = "program"))]
mod programs;
mod reload;
mod several_runs;
mod signals;
mod support;
#[cfg(target_os = "linux")]
mod systemd;
#[cfg(target_os = "linux")]
mod systemd_reload;
