//! Measures `controls` beside its peers and bare tokio, and prints the ratios as Markdown.

mod harness;
mod machines;
mod reconcile;
mod supervision;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    match harness::run(
        &harness::Options::parse(),
        vec![supervision::suite(), machines::suite(), reconcile::suite()],
    ) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
