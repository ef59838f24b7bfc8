//! Sends the rows of a SQLite table to a flaky server on loopback, through a circuit breaker and a
//! rate limiter. It is stopped midway, and then checks the machine's counts against the table and
//! the server: each accepted row was either sent once or deferred.

mod sender;
mod server;
mod table;

use std::time::Duration;

use controls_tokio::fsm::{
    Admission, BreakerState, CircuitBreaker, CommandCounts, Publisher, RateLimiter, Runner,
};
use controls_tokio::{BoxError, Controller, Listener, Outcome, RunResult, Runtime, Service};
use tokio::sync::watch;

use sender::{Sender, State};
use table::{Row, Table};

const ROWS: u32 = 50;
const STOP_AFTER: usize = 20;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<Outcome, BoxError> {
    let runtime = controls_tokio::runtime();
    let folder = tempfile::tempdir()?;
    let table = Table::create(&folder.path().join("outbox.db"), ROWS)?;
    let listener = Listener::bind("127.0.0.1:0")?;
    let server = listener.local_addr()?;
    let (inbox, mut received) = watch::channel(Vec::new());

    let gates = gates(&runtime)?;
    let (journal, marked, executor) = (table.clone(), table.clone(), runtime.clone());
    let (service, sender) = Runner::<Sender>::new(State::Sending)
        .journal(move |row: Row| journal.clone().mark(row.id, "deferred"))
        .service("sender", move || {
            let table = marked.clone();
            let marks = Publisher::new(&executor, move |(id, status)| {
                table.clone().mark(id, status)
            });
            Sender {
                server,
                admission: gates.clone().settling(marks.settlement()),
                marks,
            }
        });

    let app = Controller::new(runtime);
    app.register(Service::of("server", server::flaky(listener, inbox)))?;
    app.register(service)?;
    app.start()?;
    for row in table.rows("new").await? {
        sender
            .send(row)
            .await
            .map_err(|refused| refused.to_string())?;
    }

    received.wait_for(|ids| ids.len() >= STOP_AFTER).await?;
    println!("stopping midway");
    app.stop();
    let outcome = app.wait().await;

    let received = received.borrow().clone();
    account(&sender.completion().await.commands, &table, &received).await?;
    Ok(outcome)
}

fn gates(runtime: &Runtime) -> Result<Admission, BoxError> {
    let breaker = CircuitBreaker::new(3, Duration::from_millis(300))?;
    let watched = breaker.clone();
    // Observing goes in reverse, so this observer sees the breaker after it has heard the outcome.
    Ok(Admission::new(runtime)
        .observer(move |report| {
            if watched.state(report.ended) == BreakerState::Open {
                println!("the breaker has opened");
            }
        })
        .gate(breaker)
        .gate(RateLimiter::new(1, Duration::from_millis(25))?))
}

async fn account(commands: &CommandCounts, table: &Table, received: &[u32]) -> RunResult {
    let sent = table.rows("sent").await?;
    let deferred = table.rows("deferred").await?.len();
    let CommandCounts {
        accepted,
        executed,
        recorded,
        ..
    } = *commands;
    println!("machine: {accepted} accepted, {executed} executed, {recorded} recorded");
    println!("table:   {} sent, {deferred} deferred", sent.len());
    println!("server:  {} received", received.len());

    assert!(recorded > 0, "the stop came midway");
    assert_eq!(accepted, executed + recorded);
    assert_eq!(usize::try_from(accepted)?, sent.len() + deferred);
    assert!(
        sent.iter().map(|row| &row.id).eq(received),
        "each arrived once, in order"
    );
    println!("every accepted row is accounted for");
    Ok(())
}
