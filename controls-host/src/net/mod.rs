//! Listening sockets, and the traits by which an adapter lends its executor's sockets to a server.
//!
//! An adapter implements [`Network`] and [`HyperIo`] for a type of its own that holds nothing.

mod accept;
#[cfg(target_os = "linux")]
mod activation;
mod address;
mod listener;

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
#[cfg(unix)]
use std::os::unix::net::{UnixListener, UnixStream};

use socket2::Socket;

pub(crate) use accept::Acceptor;
#[cfg(feature = "serve")]
pub(crate) use accept::Failures;
pub use listener::Listener;

/// A kind of listening socket: std's `TcpListener` or `UnixListener`.
pub trait ListenerKind: From<Socket> + Into<Socket> + Send + Sync + 'static {
    /// std's type for one of its connections.
    type Stream: From<Socket>;
}

impl ListenerKind for TcpListener {
    type Stream = TcpStream;
}

#[cfg(unix)]
impl ListenerKind for UnixListener {
    type Stream = UnixStream;
}

/// An executor's sockets of the kind `K`.
pub trait Network<K: ListenerKind>: 'static {
    /// Its listener.
    type Listener: Send + Sync;
    /// Its connection.
    type Stream: Send + 'static;

    /// Registers a non-blocking listener with the executor.
    ///
    /// # Errors
    ///
    /// If the executor refuses the socket.
    fn register(listener: K) -> io::Result<Self::Listener>;

    /// Registers a non-blocking connection with the executor.
    ///
    /// # Errors
    ///
    /// If the executor refuses the socket.
    fn adopt(stream: K::Stream) -> io::Result<Self::Stream>;

    /// Waits for the next connection, and gives its peer's address if that is an IP address. It
    /// must be cancel safe.
    ///
    /// # Errors
    ///
    /// If no connection could be accepted. The server tries again after a pause.
    fn accept(
        listener: &Self::Listener,
    ) -> impl Future<Output = io::Result<(Self::Stream, Option<SocketAddr>)>> + Send;
}

/// Turns a stream with an executor's I/O traits into one with hyper's.
pub trait HyperIo<T> {
    /// The result.
    type Io: hyper::rt::Read + hyper::rt::Write + Unpin + Send + 'static;

    /// Wraps `stream`.
    fn wrap(stream: T) -> Self::Io;
}

/// What a server on the executor `N` can listen on: a [`Listener`], or a TCP or Unix listener of
/// std's or of that executor's.
pub trait IntoListener<N> {
    /// std's listener of the same kind.
    type Kind: ListenerKind;

    /// Converts it.
    ///
    /// # Errors
    ///
    /// If the executor does not give the socket up.
    fn into_listener(self) -> io::Result<Listener<Self::Kind>>;
}

impl<N, K: ListenerKind> IntoListener<N> for Listener<K> {
    type Kind = K;

    fn into_listener(self) -> io::Result<Self> {
        Ok(self)
    }
}

impl<N> IntoListener<N> for TcpListener {
    type Kind = Self;

    fn into_listener(self) -> io::Result<Listener> {
        Ok(self.into())
    }
}

#[cfg(unix)]
impl<N> IntoListener<N> for UnixListener {
    type Kind = Self;

    fn into_listener(self) -> io::Result<Listener<Self>> {
        Ok(self.into())
    }
}
