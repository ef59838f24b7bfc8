//! The servers on tokio's sockets.

use std::net::TcpListener;

use crate::Sockets;

/// A server for an axum router, tonic's routes or any other tower service, whose connections end
/// with its run. Its methods are those of [`controls_host::HttpServer`].
///
/// ```
/// use axum::{Router, routing::get};
/// use controls_tokio::{HttpServer, Listener, Service};
///
/// let router = Router::new().route("/", get(|| async { "hello" }));
/// let api = Service::of("api", HttpServer::new(Listener::bind("127.0.0.1:0")?, router));
/// # std::io::Result::Ok(())
/// ```
pub type HttpServer<K = TcpListener> = controls_host::HttpServer<Sockets, K>;

/// A server that runs a handler for each TCP or Unix connection, as a subtask. Its methods are those
/// of [`controls_host::TcpServer`].
///
/// ```
/// use controls_tokio::{Listener, Service, TcpServer};
/// use std::{pin::pin, time::Duration};
///
/// let echo = TcpServer::new(Listener::bind("127.0.0.1:0")?, |cx, mut stream| async move {
///     let (mut input, mut output) = stream.split();
///     let mut copy = pin!(tokio::io::copy(&mut input, &mut output));
///     if cx.until_cancelled(&mut copy).await.transpose()?.is_none() {
///         // A client from the backlog begins after the cancel, so it needs a moment.
///         cx.timeout(Duration::from_millis(500), copy).await.ok().transpose()?;
///     }
///     Ok(())
/// });
/// let service = Service::of("echo", echo);
/// # std::io::Result::Ok(())
/// ```
pub type TcpServer<K = TcpListener> = controls_host::TcpServer<Sockets, K>;
