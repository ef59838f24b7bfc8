//! The probe port beside a bare hyper handler over loopback, and the status page's cost.

use std::convert::Infallible;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::pin::pin;
use std::time::{Duration, Instant};

use controls_tokio::{
    Child, Context, Controller, ProbeServer, Probes, RunResult, Service, Supervisor,
};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tower::ServiceExt;

const ROUNDS: usize = 21;
const CONNECTIONS: usize = 16;

async fn idle(cx: Context) -> RunResult {
    cx.cancelled().await;
    Ok(())
}

async fn bare_hyper(listener: TcpListener) {
    let ok = |_| async { Ok::<_, Infallible>(Response::new(Full::new(Bytes::from("ok")))) };
    while let Ok((stream, _)) = listener.accept().await {
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(ok)));
    }
}

/// Requests a second from one thread that keeps a request in flight on each connection.
fn load(address: SocketAddr, keep_alive: bool) -> f64 {
    let (batches, request) = if keep_alive {
        (600, "GET /readyz HTTP/1.1\r\nHost: bench\r\n\r\n")
    } else {
        (
            60,
            "GET /readyz HTTP/1.1\r\nHost: bench\r\nConnection: close\r\n\r\n",
        )
    };
    let mut streams = Vec::new();
    let mut buffer = [0; 512];
    let began = Instant::now();
    for _ in 0..batches {
        streams.resize_with(CONNECTIONS, || TcpStream::connect(address).unwrap());
        for stream in &mut streams {
            stream.write_all(request.as_bytes()).unwrap();
        }
        for stream in &mut streams {
            let length = stream.read(&mut buffer).unwrap();
            assert!(buffer.starts_with(b"HTTP/1.1 200") && buffer[..length].ends_with(b"ok"));
        }
        if !keep_alive {
            streams.clear();
        }
    }
    (batches * CONNECTIONS) as f64 / began.elapsed().as_secs_f64()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn compare(bare: SocketAddr, probes: SocketAddr) {
    for (label, keep_alive) in [("keep-alive", true), ("a connection a request", false)] {
        // Rounds alternate, so that both servers meet the same noise.
        let round = |_| (load(bare, keep_alive), load(probes, keep_alive));
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
        println!(
            "{label}: bare hyper {:.0}/s, /readyz {:.0}/s, median ratio {:.2}",
            median(rounds.iter().map(|round| round.0)),
            median(rounds.iter().map(|round| round.1)),
            median(rounds.iter().map(|round| round.1 / round.0)),
        );
    }
}

/// The worst case: the one child in trouble is the last.
async fn time_page(children: usize, nested: bool) -> RunResult {
    let pool = Supervisor::new(controls_tokio::runtime());
    for n in 0..children {
        let name = format!("worker-{n}");
        pool.attach(if nested {
            Child::of(name, Supervisor::new(controls_tokio::runtime()))
        } else {
            Child::new(name, idle)
        })?;
    }
    pool.attach(Child::new("last", |_| async { Err("broken".into()) }))?;
    let failures = pool.failures();
    pool.start()?;
    failures.recv().await;
    let kind = if nested { "supervisors" } else { "children" };
    for uri in ["/statusz", "/statusz?q=worker-77"] {
        let mut answer = pin!(Probes::new(&pool).oneshot(Request::get(uri).body(())?));
        let (mut total, mut longest) = (Duration::ZERO, Duration::ZERO);
        let timed = std::future::poll_fn(|cx| {
            let began = Instant::now();
            let poll = answer.as_mut().poll(cx);
            total += began.elapsed();
            longest = longest.max(began.elapsed());
            poll
        });
        timed.await?;
        println!("{uri} with {children} {kind}: {total:.1?} of work, longest poll {longest:.1?}");
    }
    pool.stop(Duration::MAX).await;
    Ok(())
}

#[tokio::main(flavor = "multi_thread", worker_threads = 1)]
async fn main() -> RunResult {
    let app = Controller::new(controls_tokio::runtime());
    for n in 0..10 {
        app.register(Service::new(format!("service-{n}"), idle))?;
    }
    app.start()?;
    app.ready().await?;
    let port = ProbeServer::bind("127.0.0.1:0", Probes::new(&app))?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let (bare, probes) = (listener.local_addr()?, port.local_addr());
    port.spawn();
    tokio::spawn(bare_hyper(listener));
    tokio::task::spawn_blocking(move || compare(bare, probes)).await?;

    time_page(100_000, false).await?;
    time_page(100_000, true).await?;
    time_page(1_000_000, false).await
}
