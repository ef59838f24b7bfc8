//! A port that serves the probes, on any executor's sockets.

mod address;
mod limiter;

use std::convert::Infallible;
use std::fmt::Display;
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use futures_lite::future::{or, yield_now};
use http::header::CONNECTION;
use http::{HeaderValue, Request};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use tracing::Level;

use super::probes::Probes;
use crate::log;
use limiter::{ConnectionLimiter, ConnectionPermit};

/// The most that a request's line and headers may take.
const HEAD_LIMIT: usize = 32 * 1024;
/// The pause after a failed accept. Its usual cause, a lack of file descriptors, lasts a while.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// An executor's listening socket, as [`ProbePort`] needs it. Each adapter's `ProbeSocket` is one.
pub trait ProbeListener: Sized + Send + Sync + 'static {
    /// An accepted connection.
    type Stream: hyper::rt::Read + hyper::rt::Write + Unpin + Send + 'static;

    /// Registers a bound, non-blocking socket with the executor.
    ///
    /// # Errors
    ///
    /// If the executor refuses the socket.
    fn adopt(socket: TcpListener) -> io::Result<Self>;

    /// Waits for the next connection. The future may be dropped unfinished, so it must be cancel safe.
    ///
    /// # Errors
    ///
    /// If no connection could be accepted. The port tries again after a pause.
    fn accept(&self) -> impl Future<Output = io::Result<Self::Stream>> + Send;
}

/// An HTTP/1 server for [`Probes`]. Applications use it as their adapter's `ProbeServer`, which
/// has an example.
///
/// It is no service of the controller's, so it answers before the first one starts and until the
/// last one has gone, and no client can delay the stop.
#[derive(Debug)]
#[must_use = "nothing is answered until `spawn` or `serve` is called"]
pub struct ProbePort<L> {
    listener: L,
    address: SocketAddr,
    probes: Probes,
}

impl<L: ProbeListener> ProbePort<L> {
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
        let typed = address.to_string();
        let open = || {
            let socket = TcpListener::bind(address::resolve(&typed)?)?;
            socket.set_nonblocking(true)?;
            Ok(Self {
                address: socket.local_addr()?,
                listener: L::adopt(socket)?,
                probes,
            })
        };
        open().map_err(|error: io::Error| {
            let message = format!("cannot open the probe port at {typed:?}: {error}");
            io::Error::new(error.kind(), message)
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

    async fn accept_loop(self, limiter: &mut ConnectionLimiter) {
        let runtime = self.probes.monitor().runtime();
        let mut failing = false;
        loop {
            match self.listener.accept().await {
                Ok(stream) => {
                    failing = false;
                    let permit = limiter.acquire().await;
                    runtime.spawn(serve_connection(stream, self.probes.clone(), permit));
                    // An accept that is ready at once does not yield on every executor.
                    yield_now().await;
                }
                Err(error) => {
                    if !std::mem::replace(&mut failing, true) {
                        log::problem(
                            Level::WARN,
                            format!("the probe port at {} cannot accept: {error}", self.address),
                        );
                    }
                    limiter.evict_idle();
                    runtime.sleep(ACCEPT_PAUSE).await;
                }
            }
        }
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
