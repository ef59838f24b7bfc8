//! The manual's table: the same stops under `HttpServer` and under `axum::serve`, in virtual time.

use std::io::Write;

use axum::Router;
use axum::extract::WebSocketUpgrade;
use axum::routing::get;
use controls_testkit::Sim;
use controls_tokio::{Controller, HttpServer, Service};
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::clients::{Client, GET, Protocol, raw, rest, text};
use crate::support::{App, MOMENT, SECOND, World};

fn routes(world: &World) -> Router {
    let (for_session, for_write) = (world.clone(), world.clone());
    let session = async move |upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async move |mut socket| {
            while let Some(Ok(_)) = socket.recv().await {}
            sleep(MOMENT).await;
            for_session.note("session saved");
        })
    };
    let write = async move || {
        sleep(20 * SECOND).await;
        for_write.note("written");
    };
    world
        .routes()
        .route("/session", get(session))
        .route("/write", get(write))
}

async fn start(is_axum: bool) -> App {
    let (controller, world) = (Controller::new(controls_tokio::runtime()), World::new());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, routes) = (listener.local_addr().unwrap(), routes(&world));
    let api = match is_axum {
        true => Service::once("api", async |cx| {
            Ok(axum::serve(listener, routes)
                .with_graceful_shutdown(cx.cancelled())
                .await?)
        }),
        false => Service::of("api", HttpServer::new(listener, routes)),
    };
    controller.register(world.database()).unwrap();
    controller.register(api).unwrap();
    controller.start().unwrap();
    sleep(MOMENT).await;
    App {
        controller,
        address,
        world,
    }
}

async fn stop(app: &App) -> String {
    sleep(MOMENT).await;
    let outcome = app.stop().await;
    format!(
        "exit code {} after {:.1} s",
        outcome.exit_code(),
        outcome.stops()[0].took.as_secs_f64()
    )
}

async fn slow_handler(app: App) -> String {
    let _client = raw(app.address, &GET.replace(" / ", " /write ")).await;
    let stop = stop(&app).await;
    sleep(60 * SECOND).await;
    let is_late = app.world.log() == ["database closed", "written"];
    format!(
        "{}; {stop}",
        if is_late {
            "writes after the database has closed"
        } else {
            "is dropped"
        }
    )
}

async fn websocket(app: App) -> String {
    let stream = TcpStream::connect(app.address).await.unwrap();
    let _client = tokio_tungstenite::client_async("ws://test/session", stream)
        .await
        .unwrap();
    let stop = stop(&app).await;
    let is_saved = app.world.log() == ["session saved", "database closed"];
    format!(
        "its session is {}; {stop}",
        if is_saved { "saved" } else { "not saved" }
    )
}

async fn event_stream(app: App) -> String {
    let mut client = Client::connect(app.address, Protocol::Http1).await;
    let events = tokio::spawn(text(client.open("/events").await));
    let stop = stop(&app).await;
    sleep(MOMENT).await;
    let has_ended = events.is_finished() && events.await.unwrap().is_ok();
    format!(
        "{}; {stop}",
        if has_ended {
            "ends properly"
        } else {
            "stays open"
        }
    )
}

async fn half_sent(app: App) -> String {
    let _client = raw(app.address, "GET / HT").await;
    stop(&app).await
}

async fn backlog(app: App) -> String {
    app.controller.stop();
    // No task runs while these connect.
    let clients = [(); 20].map(|()| {
        let mut stream = std::net::TcpStream::connect(app.address).unwrap();
        stream.write_all(GET.as_bytes()).unwrap();
        stream.set_nonblocking(true).unwrap();
        TcpStream::from_std(stream).unwrap()
    });
    let answers = futures::future::join_all(clients.map(rest)).await;
    let are_served = answers.iter().all(|answer| answer.ends_with("hello"));
    (if are_served {
        "all are served"
    } else {
        "they get no answer"
    })
    .to_owned()
}

fn row(case: &str, run: impl AsyncFn(App) -> String) -> String {
    let [axum, ours] = [true, false]
        .map(|is_axum| Sim::on_tokio(1).block_on(async { run(start(is_axum).await).await }));
    format!("| {case} | {axum} | {ours} |\n")
}

#[test]
fn the_manuals_table_is_what_happens() {
    let table = [
        row("A handler that outlasts the deadline", slow_handler),
        row("An open WebSocket", websocket),
        row("An open event stream", event_stream),
        row("A client that has sent half its headers", half_sent),
        row("Clients in the backlog", backlog),
    ]
    .concat();
    let manual = std::fs::read_to_string("../docs/servers.md").unwrap();
    assert!(manual.contains(&table), "{table}");
}
