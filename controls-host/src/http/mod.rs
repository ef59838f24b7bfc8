//! Health and status over HTTP.

mod health;
mod page;
#[cfg(feature = "probe-server")]
mod port;
mod probes;
mod query;
mod response;
mod text;

#[cfg(feature = "probe-server")]
pub use port::ProbePort;
pub use probes::Probes;
