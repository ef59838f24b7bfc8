//! The HTTP probes, the status page, the probe port on both adapters, and gRPC health.

mod browser;
mod endpoints;
#[cfg(feature = "grpc")]
mod grpc;
mod page;
mod patience;
mod port;
mod selection;
mod support;
