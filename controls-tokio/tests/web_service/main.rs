//! The `web_service` example as a real process, with real sockets and signals.
#![cfg(unix)]

mod draining;
mod http;
mod process;
mod rolling_deploy;
mod serving;
