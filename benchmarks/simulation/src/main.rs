//! Measures the testkit. The argument picks the table: `plain`, `tokio` or `bugs [SEARCHES]`.

mod bugs;
#[path = "../../../controls-testkit/tests/tokio/corpus/mod.rs"]
mod corpus;
mod on_tokio;
mod plain;

use std::process::ExitCode;
use std::time::Duration;

const ROUNDS: usize = 7;

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// The runtime of `#[tokio::test(start_paused = true)]`.
fn paused_tokio() -> tokio::runtime::Runtime {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().start_paused(true).build().unwrap()
}

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let table = arguments.next();
    match (
        table.as_deref(),
        arguments.next().map_or(Ok(100), |count| count.parse()),
    ) {
        (Some("plain"), _) => plain::report(),
        (Some("tokio"), _) => on_tokio::report(),
        (Some("bugs"), Ok(searches)) => bugs::report(searches),
        _ => {
            eprintln!("usage: controls-simulation plain | tokio | bugs [SEARCHES]");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
