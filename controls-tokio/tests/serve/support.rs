//! A server under a controller, with routes that a test can hold up.

use std::convert::Infallible;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Extension, State};
use axum::response::sse::{Event, Sse};
use axum::routing::{any, get, post};
use controls_host::HttpServer;
use controls_host::net::{HyperIo, Network};
use controls_tokio::{Component, Context, Controller, Listener, Outcome, Runtime, Service};
use futures::{StreamExt, stream};
use tokio::sync::Semaphore;

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const MOMENT: Duration = Duration::from_millis(20);
/// A stop's time, in tests that expect it to be clean.
pub(crate) const AMPLE: Duration = Duration::from_secs(40);
pub(crate) const LARGE: usize = 16 << 20;

pub(crate) trait Net: Network<TcpListener> + HyperIo<Self::Stream> + Sized {
    fn runtime() -> Runtime;
}

impl Net for controls_tokio::Sockets {
    fn runtime() -> Runtime {
        controls_tokio::runtime()
    }
}

impl Net for controls_smol::Sockets {
    fn runtime() -> Runtime {
        controls_smol::runtime()
    }
}

pub(crate) async fn in_time<T>(test: impl Future<Output = T>) -> T {
    tokio::time::timeout(30 * SECOND, test)
        .await
        .expect("the test hangs")
}

pub(crate) async fn until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::time::sleep(MOMENT / 4).await;
    }
}

pub(crate) fn listen() -> (Listener, SocketAddr) {
    let listener = Listener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// What the handlers and the database have done, and a gate that `/held` waits at.
#[derive(Clone)]
pub(crate) struct World {
    log: Arc<Mutex<Vec<&'static str>>>,
    gate: Arc<Semaphore>,
}

struct NoteOnDrop(World, &'static str);

impl Drop for NoteOnDrop {
    fn drop(&mut self) {
        self.0.note(self.1);
    }
}

impl World {
    pub(crate) fn new() -> Self {
        Self {
            log: Arc::default(),
            gate: Arc::new(Semaphore::new(0)),
        }
    }

    pub(crate) fn note(&self, line: &'static str) {
        self.log.lock().unwrap().push(line);
    }

    pub(crate) fn log(&self) -> Vec<&'static str> {
        self.log.lock().unwrap().clone()
    }

    pub(crate) async fn noted(&self, line: &str, times: usize) {
        until(|| self.log().iter().filter(|noted| **noted == line).count() >= times).await;
    }

    pub(crate) fn open_gate(&self) {
        self.gate.close();
    }

    pub(crate) fn routes(&self) -> Router {
        let held = async |State(world): State<World>| {
            world.note("held");
            let _guard = NoteOnDrop(world.clone(), "handler ended");
            _ = world.gate.acquire().await;
            "let go"
        };
        let who = async |Extension(cx): Extension<Context>,
                         ConnectInfo(peer): ConnectInfo<SocketAddr>| {
            format!("{} {peer}", cx.name())
        };
        let events = async || {
            let first = Ok::<_, Infallible>(Event::default().data("first"));
            Sse::new(stream::iter([first]).chain(stream::pending()))
        };
        let flood = async || {
            let event = Event::default().data("x".repeat(1 << 16));
            Sse::new(stream::repeat(Ok::<_, Infallible>(event)))
        };
        let completion = async |State(world): State<World>| {
            Sse::new(stream::once(async move {
                _ = world.gate.acquire().await;
                Ok::<_, Infallible>(Event::default().data("last"))
            }))
        };
        // It answers at once, and reads the body afterwards.
        let store =
            async |Extension(cx): Extension<Context>, State(world): State<World>, body: Body| {
                cx.spawn(async move {
                    let read = axum::body::to_bytes(body, LARGE).await;
                    world.note(if read.is_ok() { "stored" } else { "lost" });
                });
                "accepted"
            };
        Router::new()
            .route("/", get(async || "hello"))
            .route("/held", get(held))
            .route("/who", get(who))
            .route("/large", get(async || vec![b'x'; LARGE]))
            .route("/echo", post(async |body: String| body))
            .route("/panic", any(async || -> () { panic!("in a handler") }))
            .route("/events", get(events))
            .route("/flood", any(flood))
            .route("/completion", post(completion))
            .route("/store", post(store))
            .with_state(self.clone())
    }

    pub(crate) fn database(&self) -> Service {
        let world = self.clone();
        Service::cleanup("database", async move |_| {
            world.note("database closed");
            Ok(())
        })
    }
}

pub(crate) struct App {
    pub(crate) controller: Controller,
    pub(crate) address: SocketAddr,
    pub(crate) world: World,
}

impl App {
    pub(crate) async fn http<N: Net>(stop_time: Duration) -> Self {
        Self::start::<N, _>(stop_time, |listener, world| {
            HttpServer::<N>::new(listener, world.routes())
        })
        .await
    }

    /// Runs a server as `api`, after a database.
    pub(crate) async fn start<N: Net, C: Component>(
        stop_time: Duration,
        server: impl FnOnce(Listener, &World) -> C,
    ) -> Self {
        let controller = Controller::builder(N::runtime())
            .shutdown_timeout(stop_time)
            .build();
        Self::start_on(controller, |listener, world| {
            Service::of("api", server(listener, world))
        })
        .await
    }

    pub(crate) async fn start_on(
        controller: Controller,
        api: impl FnOnce(Listener, &World) -> Service,
    ) -> Self {
        let ((listener, address), world) = (listen(), World::new());
        controller.register(world.database()).unwrap();
        controller.register(api(listener, &world)).unwrap();
        controller.start().unwrap();
        controller.ready().await.unwrap();
        Self {
            controller,
            address,
            world,
        }
    }

    pub(crate) async fn shows(&self, detail: &str) {
        let shown = || self.controller.service("api").unwrap().detail;
        until(|| shown().is_some_and(|shown| shown.as_str().starts_with(detail))).await;
    }

    /// Stops it, and waits until the server's turn has come.
    pub(crate) async fn begin_stop(&self) {
        self.controller.stop();
        self.shows("stopping").await;
    }

    pub(crate) async fn stop(&self) -> Outcome {
        self.controller.stop();
        self.controller.wait().await
    }

    pub(crate) async fn stops_cleanly(&self) {
        let outcome = self.stop().await;
        assert!(outcome.is_clean(), "{outcome}");
    }
}

/// A command that runs the calling test again, alone in a process, with `ROLE` set.
pub(crate) fn this_test_again(
    mut command: std::process::Command,
    role: &str,
) -> std::process::Command {
    let test = std::thread::current().name().unwrap().to_owned();
    command
        .args(["--exact", &test, "--nocapture"])
        .env("ROLE", role);
    command
}
