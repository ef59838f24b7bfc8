//! HTTP/1 and HTTP/2 on hyper, for any tower service.
//!
//! - `connection` drives hyper, and `timeouts` decides when to close a connection.
//! - `request` calls the service, and `body` ends the streams that would hold a stop up.
//! - `io` keeps control of the socket, even after an upgrade.
//! - `activity` is what those share about one connection.

mod activity;
mod body;
mod connection;
mod io;
mod request;
mod timeouts;

use std::any::Any;
use std::fmt;
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use controls_core::support::lock;
use controls_core::{BoxError, Component, Context, RunResult, async_trait, permanent};
use http::{Request, Response};
use hyper::body::Body;
use tower_service::Service;

use super::connections::Connections;
use super::tcp::{BoxFuture, Server};
use crate::net::{HyperIo, IntoListener, ListenerKind, Network};
pub use body::RequestBody;
use connection::{Accepted, Handshake};
use timeouts::Timeouts;

/// A server for a tower service, such as an axum router or tonic's routes, over HTTP/1 and HTTP/2.
/// Applications use it as their adapter's `HttpServer`, which has an example.
///
/// A request's extensions hold the run's [`Context`]. Over TCP they also hold the peer's
/// address, as axum's `ConnectInfo<SocketAddr>`.
///
/// | When | What happens |
/// |---|---|
/// | The drain begins | It goes on serving, and tells clients not to reuse their connections. |
/// | Its turn comes | It serves the backlog, and refuses later clients. Requests under way finish. |
/// | A [`grace`](Self::grace) later | Connections with no request are closed, and event streams that answer a `GET` end. An upgraded connection reads what has arrived, and then the end of its input. |
/// | Halfway to the deadline | Other event streams end, gRPC streams end with `UNAVAILABLE`, and a request body that has stalled fails. |
/// | The deadline | What is left is dropped, and counted in the outcome. |
///
/// Its listener, limit and failures are as for a [`TcpServer`](crate::TcpServer).
#[must_use = "a server does nothing until it runs as a unit"]
pub struct HttpServer<N: Network<K>, K: ListenerKind = TcpListener> {
    server: Server<K>,
    timeouts: Timeouts,
    handshake: Box<dyn Fn(N::Stream) -> Handshake + Send + Sync>,
    serve: Box<dyn Fn(Accepted) -> BoxFuture<RunResult> + Send + Sync>,
}

impl<N: Network<K> + HyperIo<N::Stream>, K: ListenerKind> HttpServer<N, K> {
    /// Serves a clone of `service` on each connection. An error of the service's is logged, and
    /// answered with status 500.
    pub fn new<S, B>(listener: impl IntoListener<N, Kind = K>, mut service: S) -> Self
    where
        S: Service<Request<RequestBody>, Response = Response<B>> + Clone + Send + 'static,
        S::Future: Send,
        S::Error: Into<BoxError>,
        B: Body + Send + 'static,
        B::Data: Send,
        B::Error: Into<BoxError>,
    {
        // As in `axum::serve`, this builds the handlers' routes now, and not for each request.
        if let Some(router) = (&mut service as &mut dyn Any).downcast_mut::<axum::Router>() {
            *router = std::mem::take(router).with_state(());
        }
        let listener = listener.into_listener();
        if let Ok(listener) = &listener {
            // Connections inherit this, so that the last part of a response is not held back. A Unix
            // socket has no such option.
            _ = listener.socket().set_tcp_nodelay(true);
        }
        // The lock lets a service that is not `Sync` be served.
        let service = Arc::new(Mutex::new(service));
        Self {
            server: Server::new(listener),
            timeouts: Timeouts::default(),
            handshake: Box::new(|stream| Handshake::Done(Box::new(N::wrap(stream)))),
            serve: Box::new(move |accepted| {
                let service = service.clone();
                Box::pin(connection::serve(accepted, move || lock(&service).clone()))
            }),
        }
    }

    /// Passes each new connection through `accept`, such as a TLS acceptor. That runs on the
    /// connection's own task, within the [`header_timeout`](Self::header_timeout).
    pub fn acceptor<A, F, T, E>(mut self, accept: A) -> Self
    where
        A: Fn(N::Stream) -> F + Send + Sync + 'static,
        F: Future<Output = Result<T, E>> + Send + 'static,
        E: Into<BoxError>,
        N: HyperIo<T>,
    {
        let accept = Arc::new(accept);
        self.handshake = Box::new(move |stream| {
            let accept = accept.clone();
            Handshake::Pending(Box::pin(async move {
                let stream = accept(stream).await.map_err(Into::into)?;
                Ok(Box::new(<N as HyperIo<T>>::wrap(stream)) as _)
            }))
        });
        self
    }

    /// Leaves clients in the backlog while this many connections are open. The default is a million.
    /// Zero fails the run. The last stop serves the whole backlog at once, whatever the limit.
    pub fn max_connections(mut self, limit: usize) -> Self {
        self.server.max_connections = limit;
        self
    }

    /// Sets how long a client has to send a request's headers, from its first byte or from when it
    /// connects. The default is 30 s. Zero fails the run.
    pub fn header_timeout(mut self, timeout: Duration) -> Self {
        self.timeouts.header = timeout;
        self
    }

    /// Closes a connection that has had no request for this long, or up to twice as long. The default
    /// is 15 minutes, which is longer than the usual load balancers keep one. Zero fails the run.
    ///
    /// It also closes one on which no body has moved for this long, while the client does not read a
    /// response or does not send the rest of a request. A gRPC client's stream may stay silent.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.timeouts.idle = timeout;
        self
    }

    /// Sets how long a stop waits for a request on a connection that has none, and for upgraded
    /// connections and event streams that answer a `GET` to end by themselves. The default is 500 ms.
    /// It is at most a quarter of the stop's time.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.timeouts.grace = grace;
        self
    }
}

#[async_trait]
impl<N: Network<K>, K: ListenerKind> Component for HttpServer<N, K> {
    async fn run(&self, cx: Context) -> RunResult {
        if self.timeouts.header.is_zero() || self.timeouts.idle.is_zero() {
            return Err(permanent(
                "`header_timeout` or `idle_timeout` is zero, which would close every connection. \
                 For no limit, use `Duration::MAX`",
            ));
        }
        let run = Arc::new(timeouts::Run::new(cx.clone(), self.timeouts));
        let start = |connections: &Arc<Connections>, stream, peer| {
            connections.spawn_connection((self.serve)(Accepted {
                handshake: (self.handshake)(stream),
                peer,
                run: run.clone(),
                connections: connections.clone(),
            }));
        };
        self.server.run::<N>(cx, &start).await
    }
}

impl<N: Network<K>, K: ListenerKind> fmt::Debug for HttpServer<N, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HttpServer").field(&self.server).finish()
    }
}
