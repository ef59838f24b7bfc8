//! The probe port on smol's sockets.

use std::io;

use controls_host::{ProbeListener, ProbePort};
use smol::net::{TcpListener, TcpStream};
use smol_hyper::rt::FuturesIo;

/// A port of its own for [`Probes`](controls_host::Probes), open until the controller has stopped.
/// Its methods are those of [`ProbePort`].
///
/// ```
/// use controls_smol::{Controller, Probes, ProbeServer};
///
/// # fn main() -> std::io::Result<()> {
/// let app = Controller::new(controls_smol::runtime());
/// ProbeServer::bind("127.0.0.1:0", Probes::new(&app))?.spawn();
/// # Ok(())
/// # }
/// ```
pub type ProbeServer = ProbePort<ProbeSocket>;

/// smol's listening socket, as a [`ProbeServer`] holds it.
#[derive(Debug)]
pub struct ProbeSocket(TcpListener);

impl ProbeListener for ProbeSocket {
    type Stream = FuturesIo<TcpStream>;

    fn adopt(socket: std::net::TcpListener) -> io::Result<Self> {
        TcpListener::try_from(socket).map(Self)
    }

    async fn accept(&self) -> io::Result<Self::Stream> {
        let (stream, _) = self.0.accept().await?;
        Ok(FuturesIo::new(stream))
    }
}
