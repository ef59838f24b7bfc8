//! Event streams, gRPC streams and WebSockets at a stop.

use axum::Router;
use axum::body::Body;
use axum::extract::{Extension, Request};
use axum::routing::get;
use controls_host::HttpServer;
use controls_tokio::Context;
use futures::{SinkExt, StreamExt};
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::sleep;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_tungstenite::{WebSocketStream, client_async};
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::clients::{Client, PROTOCOLS, Protocol, text};
use crate::support::{AMPLE, App, MOMENT, Net, SECOND, World};

on_both!(
    an_event_stream_is_ended_properly,
    an_event_stream_that_is_always_ready_is_ended_too,
    an_event_stream_that_answers_a_post_outlasts_the_grace,
    an_event_stream_that_answers_a_post_is_ended_before_the_deadline,
    an_event_stream_that_is_not_read_is_closed_cleanly,
    an_event_stream_that_is_not_read_spares_a_request_beside_it,
    grpc_is_served_and_its_stream_ends_as_unavailable,
    a_websocket_can_say_goodbye,
    a_websocket_reads_its_end_and_is_waited_for,
    a_websocket_reads_what_was_sent_before_its_end,
    a_websocket_that_never_runs_dry_is_ended_too,
    a_guard_covers_a_save_after_the_socket_is_dropped,
    the_deadline_closes_a_websocket_that_is_kept,
);

async fn an_event_stream_is_ended_properly<N: Net>() {
    for protocol in PROTOCOLS {
        let app = App::http::<N>(AMPLE).await;
        let mut client = Client::connect(app.address, protocol).await;
        let events = client.open("/events").await;
        app.stops_cleanly().await;
        assert_eq!(text(events).await.unwrap(), "data: first\n\n");
    }
}

async fn an_event_stream_that_is_always_ready_is_ended_too<N: Net>() {
    for protocol in PROTOCOLS {
        let patient =
            |listener, world: &World| HttpServer::<N>::new(listener, world.routes()).grace(SECOND);
        let app = App::start::<N, _>(AMPLE, patient).await;
        let mut client = Client::connect(app.address, protocol).await;
        let mut events = client.open("/flood").await.into_body();
        app.controller.stop();
        while events.frame().await.transpose().unwrap().is_some() {}
        app.stops_cleanly().await;
    }
}

async fn an_event_stream_that_answers_a_post_outlasts_the_grace<N: Net>() {
    for protocol in PROTOCOLS {
        let app = App::http::<N>(AMPLE).await;
        let mut client = Client::connect(app.address, protocol).await;
        let response = client.post("/completion", "prompt".into()).await;
        let events = response.await.unwrap().unwrap();
        app.begin_stop().await;
        sleep(SECOND + 10 * MOMENT).await;
        app.world.open_gate();
        assert_eq!(text(events).await.unwrap(), "data: last\n\n");
        app.stops_cleanly().await;
    }
}

async fn an_event_stream_that_answers_a_post_is_ended_before_the_deadline<N: Net>() {
    let app = App::http::<N>(8 * SECOND).await;
    let mut open = Vec::new();
    for protocol in PROTOCOLS {
        for path in ["/completion", "/flood"] {
            let mut client = Client::connect(app.address, protocol).await;
            let response = client.post(path, Body::empty()).await;
            open.push((path, response.await.unwrap().unwrap(), client));
        }
    }
    app.stops_cleanly().await;
    for (path, events, _client) in open {
        assert_eq!(text(events).await.is_ok(), path == "/completion");
    }
}

async fn an_event_stream_that_is_not_read_is_closed_cleanly<N: Net>() {
    // Halfway is too late for this test.
    let app = App::http::<N>(2 * AMPLE).await;
    let mut open = Vec::new();
    for protocol in PROTOCOLS {
        let mut client = Client::connect(app.address, protocol).await;
        open.push((client.open("/flood").await, client));
    }
    app.stops_cleanly().await;
}

async fn an_event_stream_that_is_not_read_spares_a_request_beside_it<N: Net>() {
    let app = App::http::<N>(AMPLE).await;
    let mut client = Client::connect(app.address, Protocol::Http2).await;
    let (_events, held) = (client.open("/flood").await, client.send("/held").await);
    app.world.noted("held", 1).await;
    app.begin_stop().await;
    sleep(2 * SECOND).await;
    app.world.open_gate();
    assert_eq!(text(held.await.unwrap().unwrap()).await.unwrap(), "let go");
    app.stops_cleanly().await;
}

async fn grpc_is_served_and_its_stream_ends_as_unavailable<N: Net>() {
    let (_reporter, health) = tonic_health::server::health_reporter();
    let routes = tonic::service::Routes::new(health);
    let app = App::start::<N, _>(5 * SECOND, |listener, _| {
        HttpServer::<N>::new(listener, routes)
    })
    .await;
    let endpoint = tonic::transport::Endpoint::from_shared(format!("http://{}", app.address));
    let mut client = HealthClient::new(endpoint.unwrap().connect().await.unwrap());
    client.check(HealthCheckRequest::default()).await.unwrap();
    let mut watch = client
        .watch(HealthCheckRequest::default())
        .await
        .unwrap()
        .into_inner();
    assert!(watch.message().await.unwrap().is_some());

    app.stops_cleanly().await;
    let status = watch.message().await.unwrap_err();
    assert_eq!(
        (status.code(), status.message()),
        (Code::Unavailable, "the server is stopping")
    );
}

type Socket = WebSocketStream<TokioIo<hyper::upgrade::Upgraded>>;

/// As axum does, this runs `session` on a task that is not the server's.
async fn connect<N: Net, F>(
    stop_time: std::time::Duration,
    session: fn(Context, Socket, World) -> F,
) -> (App, WebSocketStream<TcpStream>)
where
    F: Future<Output = ()> + Send + 'static,
{
    let app = App::start::<N, _>(stop_time, |listener, world| {
        let world = world.clone();
        let upgrade = async move |Extension(cx): Extension<Context>, request: Request| {
            let key = derive_accept_key(request.headers()["sec-websocket-key"].as_bytes());
            cx.runtime().clone().spawn(async move {
                let io = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
                session(
                    cx,
                    WebSocketStream::from_raw_socket(io, Role::Server, None).await,
                    world,
                )
                .await;
            });
            let headers = [("connection", "upgrade"), ("upgrade", "websocket")];
            (
                StatusCode::SWITCHING_PROTOCOLS,
                headers,
                [("sec-websocket-accept", key)],
            )
        };
        HttpServer::<N>::new(listener, Router::new().route("/", get(upgrade)))
    })
    .await;
    let stream = TcpStream::connect(app.address).await.unwrap();
    let socket = client_async("ws://test/", stream).await.unwrap().0;
    (app, socket)
}

async fn a_websocket_can_say_goodbye<N: Net>() {
    let (app, mut socket) = connect::<N, _>(AMPLE, |cx, mut socket, world| async move {
        cx.cancelled().await;
        socket.close(None).await.unwrap();
        assert!(socket.next().await.unwrap().unwrap().is_close());
        world.note("the client agreed");
    })
    .await;
    app.controller.stop();
    assert!(socket.next().await.unwrap().unwrap().is_close());
    _ = socket.flush().await;
    app.stops_cleanly().await;
    assert_eq!(app.world.log(), ["the client agreed", "database closed"]);
}

async fn a_websocket_reads_its_end_and_is_waited_for<N: Net>() {
    let (app, mut socket) = connect::<N, _>(AMPLE, |cx, mut socket, world| async move {
        while let Some(Ok(message)) = socket.next().await {
            socket.send(message).await.unwrap();
        }
        cx.sleep(10 * MOMENT).await;
        world.note("session saved");
    })
    .await;
    socket.send(Message::text("hi")).await.unwrap();
    assert_eq!(socket.next().await.unwrap().unwrap(), Message::text("hi"));
    app.stops_cleanly().await;
    assert_eq!(app.world.log(), ["session saved", "database closed"]);
}

async fn a_websocket_reads_what_was_sent_before_its_end<N: Net>() {
    const SENT: usize = 1000;
    let (app, mut socket) = connect::<N, _>(AMPLE, |cx, mut socket, world| async move {
        cx.cancelled().await;
        cx.sleep(SECOND).await;
        // So many reads in a row make tokio's socket pretend that it is empty.
        let mut count = 0;
        while socket.get_mut().read_u8().await.is_ok() {
            count += 1;
        }
        world.note(if count == SENT {
            "all read"
        } else {
            "some lost"
        });
    })
    .await;
    socket.get_mut().write_all(&[0; SENT]).await.unwrap();
    app.stops_cleanly().await;
    assert_eq!(app.world.log(), ["all read", "database closed"]);
}

async fn a_websocket_that_never_runs_dry_is_ended_too<N: Net>() {
    let (app, mut socket) = connect::<N, _>(6 * SECOND, |cx, mut socket, _| async move {
        while socket.get_mut().read_u8().await.is_ok() {
            cx.sleep(MOMENT).await;
        }
    })
    .await;
    socket.get_mut().write_all(&[0; 10_000]).await.unwrap();
    app.stops_cleanly().await;
}

async fn a_guard_covers_a_save_after_the_socket_is_dropped<N: Net>() {
    let (app, _socket) = connect::<N, _>(AMPLE, |cx, socket, world| async move {
        let _guard = cx.hold();
        socket.for_each(async |_| {}).await;
        cx.sleep(10 * MOMENT).await;
        world.note("session saved");
    })
    .await;
    app.stops_cleanly().await;
    assert_eq!(app.world.log(), ["session saved", "database closed"]);
}

async fn the_deadline_closes_a_websocket_that_is_kept<N: Net>() {
    let (app, mut socket) = connect::<N, _>(SECOND, |cx, mut socket, world| async move {
        while socket.send(Message::text("tick")).await.is_ok() {
            cx.sleep(MOMENT).await;
        }
        world.note("send failed");
    })
    .await;
    let outcome = app.stop().await.to_string();
    assert!(outcome.contains("cut off 1 connection)"), "{outcome}");
    while let Some(Ok(_)) = socket.next().await {}
    app.world.noted("send failed", 1).await;
}
