//! Clients for HTTP/1 and HTTP/2 that keep to one connection.

use std::convert::Infallible;
use std::net::SocketAddr;

use axum::body::Body;
use futures::StreamExt;
use futures::channel::mpsc::UnboundedSender;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::{http1, http2};
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Protocol {
    Http1,
    Http2,
}

pub(crate) const PROTOCOLS: [Protocol; 2] = [Protocol::Http1, Protocol::Http2];

enum Sender {
    Http1(http1::SendRequest<Body>),
    Http2(http2::SendRequest<Body>),
}

pub(crate) struct Client {
    sender: Sender,
    /// It ends when the connection has closed.
    pub(crate) connection: JoinHandle<hyper::Result<()>>,
}

impl Client {
    pub(crate) async fn connect(address: SocketAddr, protocol: Protocol) -> Self {
        Self::over(TcpStream::connect(address).await.unwrap(), protocol).await
    }

    pub(crate) async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        protocol: Protocol,
    ) -> Self {
        let io = TokioIo::new(stream);
        let (sender, connection) = if protocol == Protocol::Http1 {
            let (sender, connection) = http1::handshake(io).await.unwrap();
            (Sender::Http1(sender), tokio::spawn(connection))
        } else {
            let (sender, connection) = http2::handshake(TokioExecutor::new(), io).await.unwrap();
            (Sender::Http2(sender), tokio::spawn(connection))
        };
        Self { sender, connection }
    }

    /// Sends a request now, and gives its response later.
    pub(crate) async fn send(
        &mut self,
        path: &str,
    ) -> JoinHandle<hyper::Result<Response<Incoming>>> {
        let request = Request::get(format!("http://test{path}"));
        self.request(request.body(Body::empty()).unwrap()).await
    }

    pub(crate) async fn post(
        &mut self,
        path: &str,
        body: Body,
    ) -> JoinHandle<hyper::Result<Response<Incoming>>> {
        let request = Request::post(format!("http://test{path}"));
        self.request(request.body(body).unwrap()).await
    }

    pub(crate) async fn request(
        &mut self,
        request: Request<Body>,
    ) -> JoinHandle<hyper::Result<Response<Incoming>>> {
        match &mut self.sender {
            Sender::Http1(sender) => {
                _ = sender.ready().await;
                tokio::spawn(sender.send_request(request))
            }
            Sender::Http2(sender) => tokio::spawn(sender.send_request(request)),
        }
    }

    pub(crate) async fn open(&mut self, path: &str) -> Response<Incoming> {
        self.send(path).await.await.unwrap().unwrap()
    }

    pub(crate) async fn get(&mut self, path: &str) -> String {
        text(self.open(path).await).await.unwrap()
    }
}

/// A request's body, which ends when its sender is dropped.
pub(crate) fn upload() -> (UnboundedSender<&'static str>, Body) {
    let (sender, pieces) = futures::channel::mpsc::unbounded();
    (sender, Body::from_stream(pieces.map(Ok::<_, Infallible>)))
}

/// Fails if the body is cut off.
pub(crate) async fn text(response: Response<Incoming>) -> hyper::Result<String> {
    let bytes = response.into_body().collect().await?.to_bytes();
    Ok(String::from_utf8(bytes.into()).unwrap())
}

pub(crate) const GET: &str = "GET / HTTP/1.1\r\nHost: test\r\n\r\n";

pub(crate) async fn raw(address: SocketAddr, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(bytes.as_bytes()).await.unwrap();
    stream
}

/// All that the server sends until it closes or resets the connection.
pub(crate) async fn rest(mut stream: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    _ = stream.read_to_end(&mut bytes).await;
    String::from_utf8_lossy(&bytes).into_owned()
}
