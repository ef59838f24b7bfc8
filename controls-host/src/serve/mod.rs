//! Servers whose connections end with their run.
//!
//! `tcp` accepts connections, `connections` runs and counts them, and `http` is one kind of them.

mod connections;
mod http;
mod tcp;

pub use self::http::{HttpServer, RequestBody};
#[cfg(feature = "metrics")]
pub(crate) use connections::Totals;
pub use tcp::TcpServer;
