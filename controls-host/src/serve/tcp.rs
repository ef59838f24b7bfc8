//! A server for any protocol: it accepts, and runs each connection as a subtask.

use std::fmt;
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener};
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use controls_core::support::{Problem, lock};
use controls_core::{Component, Context, RunResult, StopReason, async_trait, permanent};
use futures_lite::future::or;
use socket2::Socket;
use tracing::Level;

use super::connections::Connections;
use crate::net::{Acceptor, Failures, IntoListener, Listener, ListenerKind, Network};

const DEFAULT_MAX_CONNECTIONS: usize = 1_000_000;
/// No backlog is longer, so this many accepts in a row mean that new clients keep arriving.
const LONGEST_BACKLOG: usize = 65_535;

pub(super) type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Starts a subtask for an accepted connection.
pub(super) type Start<'a, S> = &'a (dyn Fn(&Arc<Connections>, S, Option<SocketAddr>) + Sync);

/// A server that runs `handler` for each TCP or Unix connection. Applications use it as their
/// adapter's `TcpServer`, which has an example.
///
/// Each connection is a subtask. Its error or panic ends it alone, and is logged and counted. A stop
/// waits for the handlers until its deadline, so they should watch the [`Context`].
///
/// Across a restart the server keeps its listener, and clients wait in the backlog. When it is shut
/// down, detached or replaced, it serves those in the backlog and refuses later ones. Their
/// context is cancelled from the start, so a handler should go on reading for a moment after the cancel.
#[must_use = "a server does nothing until it runs as a unit"]
pub struct TcpServer<N: Network<K>, K: ListenerKind = TcpListener> {
    server: Server<K>,
    handler: Arc<dyn Fn(Context, N::Stream) -> BoxFuture<RunResult> + Send + Sync>,
}

impl<N: Network<K>, K: ListenerKind> TcpServer<N, K> {
    /// `handler` gets the run's context and the executor's own type of stream.
    pub fn new<H, F>(listener: impl IntoListener<N, Kind = K>, handler: H) -> Self
    where
        H: Fn(Context, N::Stream) -> F + Send + Sync + 'static,
        F: Future<Output = RunResult> + Send + 'static,
    {
        Self {
            server: Server::new(listener.into_listener()),
            handler: Arc::new(move |cx, stream| Box::pin(handler(cx, stream))),
        }
    }

    /// Leaves clients in the backlog while this many connections are open. The default is a million.
    /// Zero fails the run. The last stop serves the whole backlog at once, whatever the limit.
    pub fn max_connections(mut self, limit: usize) -> Self {
        self.server.max_connections = limit;
        self
    }
}

#[async_trait]
impl<N: Network<K>, K: ListenerKind> Component for TcpServer<N, K> {
    async fn run(&self, cx: Context) -> RunResult {
        let start = |connections: &Arc<Connections>, stream, _| {
            let (handler, cx) = (self.handler.clone(), connections.cx.clone());
            // The call is inside the subtask, so that its panic is caught.
            connections.spawn_connection(async move { handler(cx, stream).await });
        };
        self.server.run::<N>(cx, &start).await
    }
}

impl<N: Network<K>, K: ListenerKind> fmt::Debug for TcpServer<N, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TcpServer").field(&self.server).finish()
    }
}

/// All of a server but its handler.
pub(super) struct Server<K> {
    /// The error says why there is no listener.
    listener: Mutex<Result<Listener<K>, String>>,
    pub(super) max_connections: usize,
}

impl<K: ListenerKind> Server<K> {
    pub(super) fn new(listener: io::Result<Listener<K>>) -> Self {
        let listener = listener.map_err(|error| format!("cannot use the listener: {error}"));
        Self {
            listener: Mutex::new(listener),
            max_connections: DEFAULT_MAX_CONNECTIONS,
        }
    }

    pub(super) async fn run<N: Network<K>>(
        &self,
        cx: Context,
        start: Start<'_, N::Stream>,
    ) -> RunResult {
        if self.max_connections == 0 {
            return Err(permanent(
                "`max_connections` is 0, so no client could be served",
            ));
        }
        let listener = lock(&self.listener).clone().map_err(permanent)?;
        let acceptor = Acceptor::<N, K>::new(&listener)?;
        drop(listener);
        let connections = Connections::new(cx.clone());
        let serve = async {
            cx.until_cancelled(self.accept_loop(acceptor, &connections, start))
                .await;
            let mut listener = self.take_if_last_stop(&cx);
            if listener.is_none() {
                connections.fewer_than(1).await;
                // A shutdown may have overtaken a restart meanwhile.
                listener = self.take_if_last_stop(&cx);
            }
            if let Some(listener) = listener {
                serve_backlog::<N, K>(listener, &connections, start).await;
                connections.fewer_than(1).await;
            }
            Ok(())
        };
        or(serve, connections.keep_reporting()).await
    }

    async fn accept_loop<N: Network<K>>(
        &self,
        mut acceptor: Acceptor<N, K>,
        connections: &Arc<Connections>,
        start: Start<'_, N::Stream>,
    ) {
        let (runtime, mut has_been_full) = (connections.cx.runtime(), false);
        loop {
            if connections.open() >= self.max_connections {
                if !std::mem::replace(&mut has_been_full, true) {
                    connections.log(Problem::new(
                        Level::WARN,
                        "`max_connections` is reached, so new clients wait",
                    ));
                }
                connections.fewer_than(self.max_connections).await;
            }
            let on_error = |error, is_first| connections.accept_failed(error, is_first);
            let (stream, peer) = acceptor.accept(runtime, on_error).await;
            start(connections, stream, peer);
        }
    }

    /// Gives the listener up unless another run is to follow, and returns it if nobody else has it.
    fn take_if_last_stop(&self, cx: &Context) -> Option<Socket> {
        if !matches!(
            cx.stop_reason()?,
            StopReason::Shutdown | StopReason::Detach | StopReason::Replace
        ) {
            return None;
        }
        let closed = "the server has been stopped and has closed its listener. To serve again, give \
                      a new server a clone of the `Listener`";
        let listener = std::mem::replace(&mut *lock(&self.listener), Err(closed.to_owned()));
        listener.ok()?.into_last_owner()
    }
}

/// Closing a listener resets the clients in its backlog, so this accepts them first.
async fn serve_backlog<N: Network<K>, K: ListenerKind>(
    listener: Socket,
    connections: &Arc<Connections>,
    start: Start<'_, N::Stream>,
) {
    let start_all = |clients: &mut Vec<(Socket, socket2::SockAddr)>| {
        for (socket, peer) in clients.drain(..) {
            match socket
                .set_nonblocking(true)
                .and_then(|()| N::adopt(socket.into()))
            {
                Ok(stream) => start(connections, stream, peer.as_socket()),
                Err(error) => connections.accept_failed(error, true),
            }
        }
    };
    let (mut clients, mut failures) = (Vec::new(), Failures::default());
    for _ in 0..LONGEST_BACKLOG {
        // The executor may not have noticed the latest arrival, so this asks the system.
        match listener.accept() {
            Ok(client) => clients.push(client),
            Err(error) if error.kind() == ErrorKind::WouldBlock => break,
            Err(error) => {
                // Serving those that have been accepted gives their descriptors back.
                start_all(&mut clients);
                let on_error = |error, is_first| connections.accept_failed(error, is_first);
                failures
                    .wait_out(connections.cx.runtime(), error, on_error)
                    .await;
            }
        }
    }
    // A client that arrives before this is reset, so nothing comes between it and the last accept.
    drop(listener);
    start_all(&mut clients);
}

impl<K> fmt::Debug for Server<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        lock(&self.listener).fmt(f)
    }
}
