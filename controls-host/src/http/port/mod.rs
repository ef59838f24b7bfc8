//! A port that serves the probes, on any executor's sockets.

mod limiter;

use std::convert::Infallible;
use std::fmt::{self, Display};
use std::io;
use std::net::{SocketAddr, TcpListener};

use futures_lite::future::or;
use http::header::CONNECTION;
use http::{HeaderValue, Request};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use tracing::Level;

use super::probes::Probes;
use crate::log;
use crate::net::{Acceptor, HyperIo, IntoListener, Listener, Network};
use limiter::{ConnectionLimiter, ConnectionPermit};

/// The most that a request's line and headers may take.
const HEAD_LIMIT: usize = 32 * 1024;

/// An HTTP/1 server for [`Probes`]. Applications use it as their adapter's `ProbeServer`, which
/// has an example.
///
/// It is no service of the controller's, so it answers before the first one starts and until the
/// last one has gone, and no client can delay the stop.
#[must_use = "nothing is answered until `spawn` or `serve` is called"]
pub struct ProbePort<N: Network<TcpListener>> {
    acceptor: Acceptor<N, TcpListener>,
    address: SocketAddr,
    probes: Probes,
}

impl<N: Network<TcpListener> + HyperIo<N::Stream>> ProbePort<N> {
    /// Opens the port. `address` is a `SocketAddr`, `"host:port"`, or a port alone (`8081`,
    /// `"8081"`, `":8081"`), which means every IPv4 interface. Looking up a host's name blocks.
    ///
    /// # Errors
    ///
    /// If the address is malformed, in use or not this machine's. The message names it.
    ///
    /// # Panics
    ///
    /// On tokio: outside a runtime, or in one that was built without `enable_io`.
    pub fn bind(address: impl Display, probes: Probes) -> io::Result<Self> {
        let listener = Listener::bind(address).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot open the probe port: {error}"))
        })?;
        Self::new(listener, probes)
    }

    /// Uses a socket that is open already, such as one from [`Listener::named`].
    ///
    /// # Errors
    ///
    /// If the executor refuses the socket.
    ///
    /// # Panics
    ///
    /// As [`bind`](Self::bind) does.
    pub fn new(
        listener: impl IntoListener<N, Kind = TcpListener>,
        probes: Probes,
    ) -> io::Result<Self> {
        let listener = listener.into_listener()?;
        Ok(Self {
            acceptor: Acceptor::new(&listener)?,
            address: listener.local_addr()?,
            probes,
        })
    }

    /// The address that was bound, with the port that the system chose for port 0.
    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Serves in the background, on the controller's runtime, until the controller has stopped.
    pub fn spawn(self) {
        let runtime = self.probes.monitor().runtime().clone();
        runtime.spawn(self.serve());
    }

    /// Serves until the controller has stopped, and returns once every socket is closed.
    ///
    /// Dropping the future closes the port and its connections too.
    pub async fn serve(self) {
        let monitor = self.probes.monitor().clone();
        let mut limiter = ConnectionLimiter::new(monitor.runtime().clone());
        or(monitor.stopped(), self.accept_loop(&mut limiter)).await;
        limiter.close_all().await;
    }

    async fn accept_loop(mut self, limiter: &mut ConnectionLimiter) {
        let runtime = self.probes.monitor().runtime();
        loop {
            let on_error = |error, is_first| {
                if is_first {
                    let text = format!("the probe port at {} cannot accept: {error}", self.address);
                    log::problem(Level::WARN, text);
                }
                limiter.evict_idle();
            };
            let (stream, _) = self.acceptor.accept(runtime, on_error).await;
            let permit = limiter.acquire().await;
            runtime.spawn(serve_connection(
                N::wrap(stream),
                self.probes.clone(),
                permit,
            ));
        }
    }
}

impl<N: Network<TcpListener>> fmt::Debug for ProbePort<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ProbePort").field(&self.address).finish()
    }
}

async fn serve_connection(
    stream: impl hyper::rt::Read + hyper::rt::Write + Unpin,
    probes: Probes,
    permit: ConnectionPermit,
) {
    let (probes, permit) = (&probes, &permit);
    let service = service_fn(|request: Request<Incoming>| async move {
        let mut reply = permit
            .answering(probes.answer(request.into_parts().0))
            .await;
        if permit.has_waiter() {
            let close = HeaderValue::from_static("close");
            reply.headers_mut().insert(CONNECTION, close);
        }
        Ok::<_, Infallible>(reply)
    });
    let connection = http1::Builder::new()
        .max_buf_size(HEAD_LIMIT)
        .half_close(true)
        .serve_connection(stream, service);
    // An error is dropped, since hyper has already answered the client where that was possible.
    or(async { drop(connection.await) }, permit.revoked()).await;
}
