//! One worker for each tenant polls a billing server on loopback, and each meets its own trouble:
//!
//! - `acme` loses its connection, and reconnects after a backoff.
//! - `globex` gets a reply that makes it panic, and is restarted.
//! - `initech` has a closed account. It fails permanently, and its owner detaches it.
//!
//! Then the process stops in order: first the workers, and then the server that they use.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::time::Duration;

use controls_tokio::{
    BoxError, Child, Context, Controller, Failure, Listener, Outcome, RestartPolicy, RunResult,
    Service, Supervisor, TcpServer, permanent,
};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::mpsc::{self, UnboundedSender};

const TENANTS: [&str; 3] = ["acme", "globex", "initech"];

/// Takes the name of each tenant whose trouble has been dealt with.
type Settled = UnboundedSender<String>;

#[tokio::main]
async fn main() -> Result<Outcome, BoxError> {
    let runtime = controls_tokio::runtime();
    let listener = Listener::bind("127.0.0.1:0")?;
    let server = listener.local_addr()?;
    let (settled, mut settled_names) = mpsc::unbounded_channel();

    let owner_settled = settled.clone();
    let tenants = Supervisor::builder(runtime.clone())
        .on_failure_with(move |tenants, failure| evict(tenants, failure, owner_settled.clone()))
        .build();
    for name in TENANTS {
        tenants.attach(worker(name, server, settled.clone()))?;
    }

    let app = Controller::new(runtime);
    app.register(Service::of(
        "billing",
        TcpServer::new(listener, |_, stream| answer(stream)),
    ))?;
    app.register(Service::of("tenants", tenants.clone()))?;
    app.start()?;

    let mut waiting = HashSet::from(TENANTS);
    while !waiting.is_empty() {
        let name = settled_names.recv().await.ok_or("every worker is gone")?;
        waiting.remove(name.as_str());
    }
    for child in tenants.health().iter() {
        let error = child.last_error.map(|error| error.to_string());
        println!(
            "owner: {} is {:?} (restarts: {}, panics: {}, last error: {})",
            child.name,
            child.state,
            child.restarts,
            child.panics,
            error.as_deref().unwrap_or("none"),
        );
    }

    println!("owner: shutting down");
    app.stop();
    let outcome = app.wait().await;
    println!("owner: {outcome}");
    Ok(outcome)
}

fn worker(name: &str, server: SocketAddr, settled: Settled) -> Child {
    let policy = RestartPolicy::on_failure()
        .backoff(Duration::from_millis(200), Duration::from_secs(2))
        .max_restarts(5);
    let child = Child::new(name, move |cx| {
        let settled = settled.clone();
        async move {
            let polling = poll_balance(&cx, server, settled);
            cx.until_cancelled(polling).await.transpose()?;
            println!("{}: stopped", cx.name());
            Ok(())
        }
    });
    child.restart(policy)
}

async fn poll_balance(cx: &Context, server: SocketAddr, settled: Settled) -> RunResult {
    let name = cx.name();
    let (reader, mut writer) = TcpStream::connect(server).await?.into_split();
    let mut replies = BufReader::new(reader).lines();
    println!("{name}: connected on attempt {}", cx.attempt());
    let request = format!("{name} {}\n", cx.attempt());
    loop {
        writer.write_all(request.as_bytes()).await?;
        let Some(reply) = replies.next_line().await? else {
            println!("{name}: lost its connection");
            return Err("the server hung up".into());
        };
        if reply == "closed" {
            return Err(permanent("the account is closed"));
        }
        // A bug on purpose: the server is not to be trusted this far.
        let balance: u32 = reply.parse().expect("a balance is a number");
        println!("{name}: balance {balance}");
        if cx.attempt() > 1 {
            settled.send(name.to_owned())?;
        }
        cx.sleep(Duration::from_millis(300)).await;
    }
}

async fn evict(tenants: Supervisor, failure: Failure, settled: Settled) {
    println!("owner: {} failed for good: {}", failure.name, failure.error);
    match tenants.detach(&failure, Duration::from_secs(1)).await {
        Ok(()) => println!("owner: detached {}", failure.name),
        Err(error) => println!("owner: {error}"),
    }
    let _ = settled.send(failure.name.to_string());
}

/// Answers a tenant, and makes trouble at the second request of its first attempt.
async fn answer(stream: TcpStream) -> RunResult {
    let (reader, mut writer) = stream.into_split();
    let mut requests = BufReader::new(reader).lines();
    let mut answered = 0;
    while let Some(request) = requests.next_line().await? {
        let reply = match (request.as_str(), answered) {
            ("acme 1", 1) => break,
            ("globex 1", 1) => "n/a".to_owned(),
            ("initech 1", 1) => "closed".to_owned(),
            _ => (100 + answered).to_string(),
        };
        writer.write_all(format!("{reply}\n").as_bytes()).await?;
        answered += 1;
    }
    Ok(())
}
