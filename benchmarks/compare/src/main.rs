//! Measures `controls` beside its peers and bare tokio, and prints the ratios as Markdown.

mod calls;
mod harness;
mod machines;
mod reconcile;
mod stalls;
mod steering;
mod supervision;
mod units;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match harness::run(
        &harness::Options::parse(),
        vec![
            supervision::suite(),
            machines::suite(),
            reconcile::suite(),
            steering::suite(),
            calls::suite(),
            stalls::suite(),
        ],
    ) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
