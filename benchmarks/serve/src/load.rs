//! Clients that keep a server busy from one thread. Each returns how many requests it made.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use axum::http::Request;

const CONNECTIONS: usize = 32;
const KEPT: &[u8] = b"GET / HTTP/1.1\r\nHost: bench\r\n\r\n";
const CLOSED: &[u8] = b"GET / HTTP/1.1\r\nHost: bench\r\nConnection: close\r\n\r\n";

pub(crate) fn connect(address: SocketAddr, count: usize) -> Vec<TcpStream> {
    (0..count)
        .map(|_| TcpStream::connect(address).unwrap())
        .collect()
}

/// Has one request in flight on each stream.
fn ask(streams: &[TcpStream], request: &[u8]) -> usize {
    for mut stream in streams {
        stream.write_all(request).unwrap();
    }
    let mut buffer = [0; 65_536];
    for mut stream in streams {
        loop {
            let length = stream.read(&mut buffer).unwrap();
            assert!(length > 0);
            if buffer[length - 1] == b'$' {
                break;
            }
        }
    }
    streams.len()
}

pub(crate) fn idle(address: SocketAddr, count: usize) -> Vec<TcpStream> {
    let batch = |_| {
        let streams = connect(address, 100);
        ask(&streams, KEPT);
        streams
    };
    (0..count / 100).flat_map(batch).collect()
}

pub(crate) fn kept_alive(address: SocketAddr) -> usize {
    let streams = connect(address, CONNECTIONS);
    (0..300).map(|_| ask(&streams, KEPT)).sum()
}

pub(crate) fn new_connections(address: SocketAddr) -> usize {
    (0..30)
        .map(|_| ask(&connect(address, CONNECTIONS), CLOSED))
        .sum()
}

pub(crate) fn http2(address: SocketAddr) -> usize {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()
        .unwrap();
    runtime.block_on(async {
        let stream = tokio::net::TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let mut builder = h2::client::Builder::new();
        builder
            .initial_window_size(1 << 24)
            .initial_connection_window_size(1 << 28);
        let (mut client, connection) = builder.handshake::<_, &[u8]>(stream).await.unwrap();
        tokio::spawn(connection);
        for _ in 0..300 {
            let send = |_| {
                client
                    .send_request(Request::get("http://bench/").body(()).unwrap(), true)
                    .unwrap()
                    .0
            };
            for response in (0..CONNECTIONS).map(send).collect::<Vec<_>>() {
                let mut body = response.await.unwrap().into_body();
                while let Some(data) = body.data().await {
                    body.flow_control()
                        .release_capacity(data.unwrap().len())
                        .unwrap();
                }
            }
        }
        300 * CONNECTIONS
    })
}
