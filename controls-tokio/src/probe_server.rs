//! The probe port on tokio's sockets.

use std::io;

use controls_host::{ProbeListener, ProbePort};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};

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
pub type ProbeServer = ProbePort<ProbeSocket>;

/// tokio's listening socket, as a [`ProbeServer`] holds it.
#[derive(Debug)]
pub struct ProbeSocket(TcpListener);

impl ProbeListener for ProbeSocket {
    type Stream = TokioIo<TcpStream>;

    fn adopt(socket: std::net::TcpListener) -> io::Result<Self> {
        TcpListener::try_from(socket).map(Self)
    }

    async fn accept(&self) -> io::Result<Self::Stream> {
        let (stream, _) = self.0.accept().await?;
        Ok(TokioIo::new(stream))
    }
}
