//! `HttpServer` beside `axum::serve`, each as a service, over loopback. It needs 11,000 descriptors.

mod load;

use std::io::Read;
use std::net::SocketAddr;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Bytes;
use axum::routing::get;
use axum::serve::ListenerExt;
use controls_tokio::{Controller, HttpServer, Service};
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

const ROUNDS: usize = 41;
const IDLE: usize = 10_000;

#[derive(Clone, Copy)]
enum Entrant {
    Axum,
    Ours,
    OursWithNoGrace,
}

struct Server {
    app: Controller,
    address: SocketAddr,
    runtime: Runtime,
}

impl Server {
    fn start(entrant: Entrant, workers: usize, body_size: usize) -> Self {
        let runtime = Builder::new_multi_thread()
            .worker_threads(workers)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let body = Bytes::from("x".repeat(body_size - 1) + "$");
        let router = Router::new().route("/", get(async move || body));
        let service = match entrant {
            Entrant::Axum => Service::once("api", async |cx| {
                // HTTP/2 would otherwise wait for delayed acknowledgements. `HttpServer` sets this too.
                let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
                Ok(axum::serve(listener, router)
                    .with_graceful_shutdown(cx.cancelled())
                    .await?)
            }),
            Entrant::Ours => Service::of("api", HttpServer::new(listener, router)),
            Entrant::OursWithNoGrace => Service::of(
                "api",
                HttpServer::new(listener, router).grace(Duration::ZERO),
            ),
        };
        let app = Controller::new(controls_tokio::runtime_on(runtime.handle().clone()));
        app.register(service).unwrap();
        app.start().unwrap();
        Self {
            app,
            address,
            runtime,
        }
    }

    fn rate(&self, load: fn(SocketAddr) -> usize) -> f64 {
        let start = Instant::now();
        load(self.address) as f64 / start.elapsed().as_secs_f64()
    }

    /// Returns the milliseconds that it took.
    fn stop(self) -> f64 {
        let start = Instant::now();
        self.app.stop();
        assert!(self.runtime.block_on(self.app.wait()).is_clean());
        start.elapsed().as_secs_f64() * 1e3
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn compare(name: &str, load: fn(SocketAddr) -> usize, workers: usize, body_size: usize) {
    // Each round has new servers, since where the threads land changes the rate.
    let round = |round: usize| {
        let mut order = [Entrant::Axum, Entrant::Ours];
        order.rotate_left(round % 2);
        let mut rates = order.map(|entrant| {
            let server = Server::start(entrant, workers, body_size);
            let rate = server.rate(load);
            server.stop();
            rate
        });
        rates.rotate_left(round % 2);
        rates
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    let [axum, ours] = [0, 1].map(|entrant| median(rounds.iter().map(|rates| rates[entrant])));
    let ratio = median(rounds.iter().map(|[axum, ours]| ours / axum));
    println!("| {name} | {body_size} | {workers} | {axum:.0} | {ours:.0} | {ratio:.2} |");
}

fn heap() -> usize {
    let info = malloc_info::malloc_info().unwrap();
    let of_system = info
        .system
        .iter()
        .filter(|part| part.r#type == malloc_info::info::SystemType::Current);
    let (mapped, free): (Vec<_>, Vec<_>) = info
        .total
        .iter()
        .partition(|part| part.r#type == malloc_info::info::TotalType::Mmap);
    let held = of_system
        .map(|part| part.size)
        .chain(mapped.iter().map(|part| part.size));
    held.sum::<usize>() - free.iter().map(|part| part.size).sum::<usize>()
}

fn idle_connections(name: &str, entrant: Entrant) {
    let round = |_| {
        let server = Server::start(entrant, 2, 5);
        let before = heap();
        // A process of their own has its own limit on descriptors.
        let mut clients = Command::new(std::env::current_exe().unwrap())
            .arg(server.address.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        clients.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let figures = [(heap() - before) as f64 / IDLE as f64, server.stop()];
        assert!(clients.wait().unwrap().success());
        figures
    };
    let rounds: Vec<_> = (0..5).map(round).collect();
    let [bytes, stop] = [0, 1].map(|figure| median(rounds.iter().map(|round| round[figure])));
    println!("| {name} | {bytes:.0} B | {stop:.0} ms |");
}

fn main() {
    if let Some(address) = std::env::args().nth(1) {
        let _clients = load::idle(address.parse().unwrap(), IDLE);
        println!();
        return drop(std::io::read_to_string(std::io::stdin()));
    }
    println!(
        "| requests a second | body | workers | axum | ours | ratio |\n|---|--:|--:|--:|--:|--:|"
    );
    for (workers, body_size) in [(1, 5), (2, 5), (2, 50_000)] {
        compare("HTTP/1, kept alive", load::kept_alive, workers, body_size);
        compare(
            "HTTP/1, new connections",
            load::new_connections,
            workers,
            body_size,
        );
        compare("HTTP/2", load::http2, workers, body_size);
    }
    println!("\n| {IDLE} idle connections | heap for each | stop |\n|---|--:|--:|");
    idle_connections("axum", Entrant::Axum);
    idle_connections("ours", Entrant::Ours);
    idle_connections("ours, with no grace", Entrant::OursWithNoGrace);
}
