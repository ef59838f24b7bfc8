//! The limits on slow and idle clients. Those with their real lengths run in virtual time.

use std::time::Duration;

use controls_testkit::Sim;
use controls_tokio::{Controller, HttpServer, Service, Sockets};
use http_body_util::BodyExt;
use hyper::Request;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep};

use crate::clients::{Client, GET, PROTOCOLS, Protocol, raw, rest, text, upload};
use crate::support::{AMPLE, App, LARGE, MOMENT, Net, SECOND, World, listen};

const MINUTE: Duration = Duration::from_secs(60);

on_both!(
    a_client_that_never_finishes_its_headers_is_closed,
    a_client_that_stops_reading_or_sending_is_closed,
);

async fn a_client_that_never_finishes_its_headers_is_closed<N: Net>() {
    let strict = |listener, world: &World| {
        controls_host::HttpServer::<N>::new(listener, world.routes()).header_timeout(10 * MOMENT)
    };
    let app = App::start::<N, _>(AMPLE, strict).await;
    for sent in ["", "GET / HT", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"] {
        rest(raw(app.address, sent).await).await;
    }
    app.stops_cleanly().await;
}

async fn a_client_that_stops_reading_or_sending_is_closed<N: Net>() {
    let strict = |listener, world: &World| {
        controls_host::HttpServer::<N>::new(listener, world.routes()).idle_timeout(SECOND)
    };
    let app = App::start::<N, _>(AMPLE, strict).await;
    let (mut readers, mut senders) = (Vec::new(), Vec::new());
    for protocol in PROTOCOLS {
        for path in ["/large", "/flood"] {
            let mut client = Client::connect(app.address, protocol).await;
            readers.push((client.open(path).await, client));
        }
        let mut client = Client::connect(app.address, protocol).await;
        let (pieces, body) = upload();
        pieces.unbounded_send("a").unwrap();
        senders.push((client.post("/echo", body).await, pieces, client));
    }
    // The start of another request must not hide that its client does not read.
    let _pipelined = raw(app.address, "GET /large HTTP/1.1\r\nHost: test\r\n\r\nGET").await;
    for (response, _pieces, _client) in senders {
        assert!(response.await.unwrap().is_err());
    }
    app.shows("0 connections").await;
    app.stops_cleanly().await;
}

fn simulate(test: impl AsyncFnOnce(App)) {
    Sim::on_tokio(1).block_on(async { test(App::http::<Sockets>(8 * SECOND).await).await });
}

#[test]
fn headers_have_thirty_seconds_however_they_trickle() {
    for earlier in [None, Some(SECOND), Some(5 * MINUTE)] {
        simulate(async |app| {
            let mut stream = raw(app.address, earlier.map_or("", |_| GET)).await;
            sleep(earlier.unwrap_or_default()).await;
            let start = Instant::now();
            stream.write_all(b"GET / HTTP/1.1\r\n").await.unwrap();
            let (input, mut output) = stream.into_split();
            tokio::spawn(async move {
                while output.write_all(b"a: b\r\n").await.is_ok() {
                    sleep(7 * SECOND).await;
                }
            });
            rest(input).await;
            assert_eq!(start.elapsed(), 30 * SECOND, "{earlier:?}");
        });
    }
}

#[test]
fn an_idle_connection_outlasts_a_load_balancers_and_is_then_closed() {
    for protocol in PROTOCOLS {
        simulate(async |app| {
            let mut client = Client::connect(app.address, protocol).await;
            for _ in 0..5 {
                assert_eq!(client.get("/").await, "hello");
                sleep(14 * MINUTE).await;
            }
            let start = Instant::now();
            client.connection.await.unwrap().unwrap();
            assert!(start.elapsed() <= 16 * MINUTE);
        });
    }
}

#[test]
fn a_long_request_is_never_timed_out() {
    for protocol in PROTOCOLS {
        simulate(async |app| {
            let mut client = Client::connect(app.address, protocol).await;
            let response = client.send("/held").await;
            sleep(600 * MINUTE).await;
            app.world.open_gate();
            assert_eq!(
                text(response.await.unwrap().unwrap()).await.unwrap(),
                "let go"
            );
        });
    }
}

#[test]
fn a_slow_upload_is_never_timed_out_even_once_it_is_answered() {
    for protocol in PROTOCOLS {
        simulate(async |app| {
            let mut client = Client::connect(app.address, protocol).await;
            let (pieces, body) = upload();
            let _response = client.post("/store", body).await;
            for _ in 0..6 {
                pieces.unbounded_send("a").unwrap();
                sleep(10 * MINUTE).await;
            }
            drop(pieces);
            sleep(SECOND).await;
            assert_eq!(app.world.log(), ["stored"], "{protocol:?}");
        });
    }
}

#[test]
fn a_slow_download_is_never_timed_out() {
    for protocol in PROTOCOLS {
        simulate(async |app| {
            let mut client = Client::connect(app.address, protocol).await;
            let (mut body, mut length) = (client.open("/large").await.into_body(), 0);
            while let Some(frame) = body.frame().await {
                let bytes = frame.unwrap().into_data().unwrap().len();
                length += bytes;
                sleep(SECOND * bytes as u32 / 5000).await;
            }
            assert_eq!(length, LARGE, "{protocol:?}");
        });
    }
}

#[test]
fn a_silent_event_stream_or_grpc_client_is_never_timed_out() {
    simulate(async |app| {
        let mut listening = Client::connect(app.address, Protocol::Http2).await;
        let events = listening.open("/events").await;
        let mut calling = Client::connect(app.address, Protocol::Http2).await;
        let (pieces, body) = upload();
        let call = Request::post("http://test/echo").header("content-type", "application/grpc");
        let response = calling.request(call.body(body).unwrap()).await;
        sleep(600 * MINUTE).await;
        drop(pieces);
        assert_eq!(response.await.unwrap().unwrap().status(), 200);
        app.stops_cleanly().await;
        assert_eq!(text(events).await.unwrap(), "data: first\n\n");
    });
}

#[test]
fn a_stop_takes_no_time_with_no_client_and_one_grace_with_an_idle_one() {
    for (sent, took) in [
        (None, Duration::ZERO),
        (Some(GET), SECOND / 2),
        (Some(""), SECOND / 2),
    ] {
        simulate(async |app| {
            let _client =
                futures::future::OptionFuture::from(sent.map(|sent| raw(app.address, sent))).await;
            sleep(SECOND).await;
            assert_eq!(app.stop().await.stops()[0].took, took);
        });
    }
}

#[test]
fn a_limit_of_zero_is_refused_and_the_largest_works() {
    type Setting = fn(HttpServer) -> HttpServer;
    let settings: [(Setting, _); 4] = [
        (
            |server| server.max_connections(0),
            Some("`max_connections` is 0"),
        ),
        (
            |server| server.header_timeout(Duration::ZERO),
            Some("is zero"),
        ),
        (
            |server| server.idle_timeout(Duration::ZERO),
            Some("is zero"),
        ),
        (
            |server| {
                server
                    .header_timeout(Duration::MAX)
                    .idle_timeout(Duration::MAX)
                    .grace(Duration::MAX)
            },
            None,
        ),
    ];
    for (set, refusal) in settings {
        let (sim, (listener, address)) = (Sim::on_tokio(1), listen());
        let app = Controller::new(sim.runtime());
        app.register(Service::of(
            "api",
            set(HttpServer::new(listener, World::new().routes())),
        ))
        .unwrap();
        app.start().unwrap();
        let _client = sim.block_on(tokio::net::TcpStream::connect(address));
        sim.advance(SECOND);
        app.stop();
        let outcome = sim.block_on(app.wait()).to_string();
        assert!(
            outcome.contains(refusal.unwrap_or("stopped cleanly")),
            "{outcome}"
        );
    }
}
