//! HTTP/2 with a client that handles its frames itself, to choose when it reads and writes.

use std::net::SocketAddr;

use axum::Router;
use axum::routing::get;
use controls_host::HttpServer;
use controls_tokio::{Controller, Service};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::clients::raw;
use crate::support::{AMPLE, App, MOMENT, Net, SECOND, World};

on_both!(
    a_client_that_reads_slowly_gets_what_the_system_has_buffered,
    a_client_with_no_request_is_asked_to_leave_at_the_drain,
    a_client_may_open_two_hundred_streams,
);

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;
const ACK: u8 = 1;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

struct Frame {
    flags: u8,
    payload: Vec<u8>,
}

struct Frames(TcpStream);

impl Frames {
    /// Its windows are as large as a browser's.
    async fn connect(address: SocketAddr) -> Self {
        let mut client = Self(raw(address, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await);
        client.0.set_nodelay(true).unwrap();
        client.send(SETTINGS, 0, 0, &[0, 4, 0, 0x60, 0, 0]).await;
        client.widen_window(15 << 20).await;
        client
    }

    async fn send(&mut self, kind: u8, flags: u8, stream: u8, payload: &[u8]) {
        let head = [0, 0, payload.len() as u8, kind, flags, 0, 0, 0, stream];
        _ = self.0.write_all(&[&head, payload].concat()).await;
    }

    async fn widen_window(&mut self, bytes: usize) {
        let bytes = (bytes as u32).to_be_bytes();
        self.send(WINDOW_UPDATE, 0, 0, &bytes).await;
    }

    async fn next(&mut self, wanted: u8) -> Frame {
        loop {
            let mut head = [0; 9];
            self.0.read_exact(&mut head).await.unwrap();
            let [high, middle, low, kind, flags, ..] = head;
            let mut payload = vec![0; u32::from_be_bytes([0, high, middle, low]) as usize];
            self.0.read_exact(&mut payload).await.unwrap();
            match (kind, flags) {
                (SETTINGS, 0) => self.send(SETTINGS, ACK, 0, &[]).await,
                (PING, 0) => self.send(PING, ACK, 0, &payload).await,
                _ => {}
            }
            if kind == wanted {
                return Frame { flags, payload };
            }
        }
    }
}

async fn a_client_that_reads_slowly_gets_what_the_system_has_buffered<N: Net>() {
    const LENGTH: usize = 1_500_000;
    let app = App::start::<N, _>(AMPLE, |listener, _| {
        let routes = Router::new().route("/", get(async || vec![b'x'; LENGTH]));
        HttpServer::<N>::new(listener, routes).grace(SECOND)
    })
    .await;
    let mut client = Frames::connect(app.address).await;
    let get_root = [0x82, 0x86, 0x84];
    client
        .send(HEADERS, END_STREAM | END_HEADERS, 1, &get_root)
        .await;
    client.next(HEADERS).await;
    app.controller.stop();
    let mut length = 0;
    loop {
        let data = client.next(DATA).await;
        length += data.payload.len();
        if data.flags & END_STREAM != 0 {
            break;
        }
        client.widen_window(data.payload.len()).await;
        sleep(2 * MOMENT).await;
    }
    assert_eq!(length, LENGTH);
    app.stops_cleanly().await;
}

async fn a_client_with_no_request_is_asked_to_leave_at_the_drain<N: Net>() {
    let controller = Controller::builder(N::runtime()).drain_delay(AMPLE).build();
    let api = |listener, world: &World| {
        let server = HttpServer::<N>::new(listener, world.routes());
        Service::of("api", server.header_timeout(AMPLE))
    };
    let app = App::start_on(controller, api).await;
    let mut client = Frames::connect(app.address).await;
    client.next(SETTINGS).await;
    app.controller.stop();
    client.next(GOAWAY).await;
    app.shows("draining").await;
}

async fn a_client_may_open_two_hundred_streams<N: Net>() {
    const MAX_CONCURRENT_STREAMS: u8 = 3;
    let app = App::http::<N>(AMPLE).await;
    let settings = Frames::connect(app.address).await.next(SETTINGS).await;
    let limit = [0, MAX_CONCURRENT_STREAMS, 0, 0, 0, 200];
    assert!(settings.payload.chunks(6).any(|setting| setting == limit));
    app.stops_cleanly().await;
}
