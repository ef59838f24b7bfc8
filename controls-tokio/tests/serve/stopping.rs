//! The drain, the server's turn and its deadline.

use std::io::{ErrorKind, Write};

use axum::Extension;
use axum::routing::get;
use controls_host::HttpServer;
use controls_tokio::{Component, Context, Controller, Service, StopReason};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::clients::{Client, GET, PROTOCOLS, Protocol, raw, rest, text, upload};
use crate::support::{AMPLE, App, LARGE, MOMENT, Net, SECOND, World};

on_both!(
    the_drain_goes_on_serving_and_asks_clients_to_leave,
    requests_under_way_finish_and_new_clients_are_refused,
    the_backlog_is_served,
    the_backlog_is_served_when_a_shutdown_overtakes_a_restart,
    a_request_that_comes_within_the_grace_is_served,
    idle_silent_and_half_sent_connections_are_closed_cleanly,
    a_slow_reader_gets_the_whole_response,
    a_slow_upload_finishes_and_a_stalled_one_fails,
    an_upload_that_has_been_answered_finishes,
    the_deadline_drops_handlers_before_the_next_turn,
);

async fn the_drain_goes_on_serving_and_asks_clients_to_leave<N: Net>() {
    let controller = Controller::builder(N::runtime()).drain_delay(AMPLE).build();
    let api = |listener, world: &World| {
        Service::of("api", HttpServer::<N>::new(listener, world.routes()))
    };
    let app = App::start_on(controller, api).await;
    for protocol in PROTOCOLS {
        assert!(
            !Client::connect(app.address, protocol)
                .await
                .open("/")
                .await
                .headers()
                .contains_key("connection")
        );
    }
    let mut kept = Client::connect(app.address, Protocol::Http1).await;
    let mut multiplexed = Client::connect(app.address, Protocol::Http2).await;
    assert_eq!(
        (kept.get("/").await, multiplexed.get("/").await),
        ("hello".into(), "hello".into())
    );

    app.controller.stop();
    multiplexed.connection.await.unwrap().unwrap();
    app.shows("draining, 1 connection").await;
    assert_eq!(kept.open("/").await.headers()["connection"], "close");
    for protocol in PROTOCOLS {
        let mut late = Client::connect(app.address, protocol).await;
        assert_eq!(late.get("/").await, "hello");
        late.connection.await.unwrap().unwrap();
    }
}

async fn requests_under_way_finish_and_new_clients_are_refused<N: Net>() {
    let app = App::http::<N>(AMPLE).await;
    let mut waiting = Vec::new();
    for protocol in PROTOCOLS {
        let mut client = Client::connect(app.address, protocol).await;
        waiting.push((client.send("/held").await, client));
    }
    app.world.noted("held", 2).await;
    app.begin_stop().await;
    assert_eq!(
        TcpStream::connect(app.address).await.unwrap_err().kind(),
        ErrorKind::ConnectionRefused
    );
    sleep(SECOND + 10 * MOMENT).await;
    app.world.open_gate();
    for (response, _client) in waiting {
        assert_eq!(
            text(response.await.unwrap().unwrap()).await.unwrap(),
            "let go"
        );
    }
    app.stops_cleanly().await;
    assert_eq!(app.world.log().last(), Some(&"database closed"));
}

async fn the_backlog_is_served<N: Net>() {
    // The server gets its first poll only after its cancel, so it has accepted nobody.
    let late = |listener, world: &World| {
        let server = HttpServer::<N>::new(listener, world.routes());
        Service::once("api", async move |cx: Context| {
            cx.cancelled().await;
            server.run(cx).await
        })
    };
    let app = App::start_on(Controller::new(N::runtime()), late).await;
    let connect = |_| {
        let mut stream = std::net::TcpStream::connect(app.address).unwrap();
        stream.write_all(GET.as_bytes()).unwrap();
        stream
    };
    let clients: Vec<_> = (0..200).map(connect).collect();
    app.stops_cleanly().await;
    for client in clients {
        assert!(std::io::read_to_string(client).unwrap().ends_with("hello"));
    }
}

async fn the_backlog_is_served_when_a_shutdown_overtakes_a_restart<N: Net>() {
    let app = App::start::<N, _>(AMPLE, |listener, world| {
        let noting = world.clone();
        let until_shutdown = async move |Extension(cx): Extension<Context>| {
            noting.note("held");
            while cx.stop_reason() != Some(StopReason::Shutdown) {
                cx.sleep(MOMENT).await;
            }
        };
        HttpServer::<N>::new(listener, world.routes().route("/last", get(until_shutdown)))
    })
    .await;
    let _held = raw(app.address, &GET.replacen('/', "/last", 1)).await;
    app.world.noted("held", 1).await;
    app.controller.restart("api").unwrap();
    app.shows("stopping").await;
    let waiting = raw(app.address, GET).await;
    app.stops_cleanly().await;
    assert!(rest(waiting).await.ends_with("hello"));
}

async fn a_request_that_comes_within_the_grace_is_served<N: Net>() {
    let patient =
        |listener, world: &World| HttpServer::<N>::new(listener, world.routes()).grace(AMPLE);
    let app = App::start::<N, _>(AMPLE, patient).await;
    let (mut silent, mut kept) = (
        raw(app.address, "").await,
        Client::connect(app.address, Protocol::Http1).await,
    );
    kept.get("/").await;
    app.begin_stop().await;
    silent.write_all(GET.as_bytes()).await.unwrap();
    assert!(rest(silent).await.ends_with("hello"));
    assert_eq!(kept.get("/").await, "hello");
    app.stops_cleanly().await;
}

async fn idle_silent_and_half_sent_connections_are_closed_cleanly<N: Net>() {
    const PREFACE: &str = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    const SETTINGS: &str = "\0\0\0\x04\0\0\0\0\0";
    let app = App::http::<N>(AMPLE).await;
    // A request for `/`, from an HTTP/2 client that then answers nothing, not even a ping.
    let request = b"\0\0\x03\x01\x05\0\0\0\x01\x82\x86\x84";
    let mut frozen = raw(app.address, &format!("{PREFACE}{SETTINGS}")).await;
    frozen.write_all(request).await.unwrap();
    let mut streams = vec![frozen];
    for sent in [
        "",
        "GET / HT",
        "PRI * ",
        PREFACE,
        GET,
        &format!("{GET}GET / HT"),
    ] {
        streams.push(raw(app.address, sent).await);
    }
    app.shows("7 connections").await;
    app.stops_cleanly().await;
    assert!(rest(streams.remove(0)).await.contains("hello"));
    for stream in streams {
        rest(stream).await;
    }
}

async fn a_slow_reader_gets_the_whole_response<N: Net>() {
    let hasty =
        |listener, world: &World| HttpServer::<N>::new(listener, world.routes()).grace(5 * MOMENT);
    for protocol in PROTOCOLS {
        let app = App::start::<N, _>(AMPLE, hasty).await;
        let mut client = Client::connect(app.address, protocol).await;
        let response = client.open("/large").await;
        app.begin_stop().await;
        sleep(25 * MOMENT).await;
        assert_eq!(text(response).await.unwrap().len(), LARGE, "{protocol:?}");
        app.stops_cleanly().await;
    }
}

async fn a_slow_upload_finishes_and_a_stalled_one_fails<N: Net>() {
    const HALF: &str = "POST /echo HTTP/1.1\r\nHost: test\r\nContent-Length: 4\r\n\r\nab";
    let app = App::http::<N>(8 * SECOND).await;
    let (mut slow, stalled) = (raw(app.address, HALF).await, raw(app.address, HALF).await);
    app.begin_stop().await;
    sleep(SECOND + 10 * MOMENT).await;
    slow.write_all(b"cd").await.unwrap();
    assert!(rest(slow).await.ends_with("abcd"));
    assert!(rest(stalled).await.contains("the server is stopping"));
    app.stops_cleanly().await;
}

async fn an_upload_that_has_been_answered_finishes<N: Net>() {
    for protocol in PROTOCOLS {
        let app = App::http::<N>(AMPLE).await;
        let mut client = Client::connect(app.address, protocol).await;
        let (pieces, body) = upload();
        pieces.unbounded_send("a").unwrap();
        let response = client.post("/store", body).await.await.unwrap().unwrap();
        assert_eq!(text(response).await.unwrap(), "accepted");
        app.begin_stop().await;
        sleep(2 * SECOND).await;
        drop(pieces);
        app.stops_cleanly().await;
        assert_eq!(
            app.world.log(),
            ["stored", "database closed"],
            "{protocol:?}"
        );
    }
}

async fn the_deadline_drops_handlers_before_the_next_turn<N: Net>() {
    let app = App::http::<N>(SECOND).await;
    let mut first = Client::connect(app.address, Protocol::Http1).await;
    let mut second = Client::connect(app.address, Protocol::Http2).await;
    let responses = [
        first.send("/held").await,
        second.send("/held").await,
        second.send("/held").await,
    ];
    app.world.noted("held", 3).await;
    let outcome = app.stop().await.to_string();
    assert!(
        outcome.contains("cut off 2 connections and 2 HTTP/2 streams"),
        "{outcome}"
    );
    assert_eq!(
        app.world.log()[3..],
        [
            "handler ended",
            "handler ended",
            "handler ended",
            "database closed"
        ]
    );
    for response in responses {
        assert!(response.await.unwrap().is_err());
    }
}
