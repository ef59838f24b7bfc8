//! smol's sockets, for the servers and the probe port.

use std::io;
use std::net::{self, SocketAddr};
#[cfg(unix)]
use std::os::unix::net as unix;
use std::sync::Arc;

use controls_host::Listener;
use controls_host::net::{HyperIo, IntoListener, Network};
use smol::Async;
use smol::io::{AsyncRead, AsyncWrite};
#[cfg(unix)]
use smol::net::unix::{UnixListener, UnixStream};
use smol::net::{TcpListener, TcpStream};
use smol_hyper::rt::FuturesIo;

/// Stands for smol's sockets in the types of the servers and the probe port.
#[derive(Debug)]
pub struct Sockets;

impl Network<net::TcpListener> for Sockets {
    type Listener = TcpListener;
    type Stream = TcpStream;

    fn register(listener: net::TcpListener) -> io::Result<TcpListener> {
        listener.try_into()
    }

    fn adopt(stream: net::TcpStream) -> io::Result<TcpStream> {
        stream.try_into()
    }

    async fn accept(listener: &TcpListener) -> io::Result<(TcpStream, Option<SocketAddr>)> {
        let (stream, peer) = listener.accept().await?;
        Ok((stream, Some(peer)))
    }
}

#[cfg(unix)]
impl Network<unix::UnixListener> for Sockets {
    type Listener = UnixListener;
    type Stream = UnixStream;

    fn register(listener: unix::UnixListener) -> io::Result<UnixListener> {
        listener.try_into()
    }

    fn adopt(stream: unix::UnixStream) -> io::Result<UnixStream> {
        stream.try_into()
    }

    async fn accept(listener: &UnixListener) -> io::Result<(UnixStream, Option<SocketAddr>)> {
        Ok((listener.accept().await?.0, None))
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> HyperIo<T> for Sockets {
    type Io = FuturesIo<T>;

    fn wrap(stream: T) -> Self::Io {
        FuturesIo::new(stream)
    }
}

impl IntoListener<Sockets> for TcpListener {
    type Kind = net::TcpListener;

    fn into_listener(self) -> io::Result<Listener> {
        Ok(Arc::<Async<Self::Kind>>::from(self)
            .get_ref()
            .try_clone()?
            .into())
    }
}

#[cfg(unix)]
impl IntoListener<Sockets> for UnixListener {
    type Kind = unix::UnixListener;

    fn into_listener(self) -> io::Result<Listener<Self::Kind>> {
        Ok(Arc::<Async<Self::Kind>>::from(self)
            .get_ref()
            .try_clone()?
            .into())
    }
}
