//! What a process owes its host, on any executor.

#[cfg(feature = "http")]
mod http;
#[cfg(feature = "metrics")]
mod metrics;

#[cfg(feature = "http")]
pub use crate::http::Probes;
#[cfg(feature = "probe-server")]
pub use crate::http::{ProbeListener, ProbePort};
#[cfg(feature = "metrics")]
pub use crate::metrics::Metrics;
