//! The probe port on tokio's sockets.

use controls_host::ProbePort;

use crate::Sockets;

/// A port of its own for [`Probes`](controls_host::Probes), open until the controller has stopped.
/// Its methods are those of [`ProbePort`].
///
/// ```
/// use controls_tokio::{Controller, Probes, ProbeServer};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> std::io::Result<()> {
/// let app = Controller::new(controls_tokio::runtime());
/// ProbeServer::bind("127.0.0.1:0", Probes::new(&app))?.spawn();
/// # Ok(())
/// # }
/// ```
pub type ProbeServer = ProbePort<Sockets>;
