//! A stop at every step, with requests in flight.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use controls_testkit::Search;
use controls_tokio::{HttpServer, Sockets};
use tokio::net::TcpStream;
use tokio::time::sleep;

use crate::clients::{Client, PROTOCOLS, Protocol, text};
use crate::support::{App, MOMENT, SECOND, World};

/// Once it has connected, it must get its first answer. So must any request that a handler saw.
async fn client(address: SocketAddr, protocol: Protocol, delay: Duration) -> usize {
    sleep(delay).await;
    let stream = match TcpStream::connect(address).await {
        Ok(stream) => stream,
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
            return 0;
        }
    };
    let mut client = Client::over(stream, protocol).await;
    assert_eq!(client.get("/").await, "done");
    match client.send("/").await.await.unwrap() {
        Ok(response) => 1 + usize::from(text(response).await.unwrap() == "done"),
        Err(_) => 1,
    }
}

fn routes(world: &World, alive: &Arc<()>, work: Duration) -> Router {
    let alive = Arc::downgrade(alive);
    let handler = async move |State(world): State<World>| {
        let _alive = alive.upgrade();
        world.note("request");
        sleep(work).await;
        "done"
    };
    Router::new()
        .route("/", get(handler))
        .with_state(world.clone())
}

#[test]
fn no_accepted_request_is_left_unanswered() {
    Search::new().on_tokio().seeds(64).run(|sim| {
        let alive = Arc::new(());
        let server =
            |listener, world: &World| HttpServer::new(listener, routes(world, &alive, MOMENT));
        let app = sim.block_on(App::start::<Sockets, _>(8 * SECOND, server));
        let clients = PROTOCOLS.map(|protocol| tokio::spawn(client(app.address, protocol, MOMENT)));

        let outcome = sim.stop_anywhere(4 * MOMENT, &app.controller);

        assert!(outcome.is_clean(), "{outcome}");
        assert_eq!(Arc::strong_count(&alive), 1, "a handler is alive");
        let answers: usize = clients
            .map(|client| sim.block_on(client).unwrap())
            .iter()
            .sum();
        let mut expected = vec!["request"; answers];
        expected.push("database closed");
        assert_eq!(app.world.log(), expected);
    });
}

#[test]
fn no_handler_outlives_the_deadline() {
    Search::new().on_tokio().seeds(32).run(|sim| {
        let alive = Arc::new(());
        let server =
            |listener, world: &World| HttpServer::new(listener, routes(world, &alive, 60 * SECOND));
        let app = sim.block_on(App::start::<Sockets, _>(8 * SECOND, server));
        for protocol in PROTOCOLS {
            tokio::spawn(async move {
                if let Ok(stream) = TcpStream::connect(app.address).await {
                    _ = Client::over(stream, protocol).await.send("/").await.await;
                }
            });
        }

        let outcome = sim.stop_anywhere(MOMENT, &app.controller);

        assert_eq!(Arc::strong_count(&alive), 1, "a handler is alive");
        assert_eq!(
            outcome.to_string().contains("cut off"),
            app.world.log().len() > 1,
            "{outcome}"
        );
    });
}
