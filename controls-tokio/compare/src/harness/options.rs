//! The command line.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::{Parser, value_parser};

use super::Flavour;

/// Measures controls beside its peers and bare tokio. Lists take commas; the default is all.
#[derive(Parser)]
pub struct Options {
    /// Suites to run
    #[arg(long, value_delimiter = ',')]
    pub suite: Vec<String>,
    /// Rows to run
    #[arg(long, value_delimiter = ',')]
    pub row: Vec<String>,
    /// Entrants to run
    #[arg(long, value_delimiter = ',')]
    pub entrant: Vec<String>,
    /// Sizes to run in place of each row's own
    #[arg(long, value_delimiter = ',')]
    pub size: Vec<NonZeroUsize>,
    /// Runtimes to run on, of those that a suite allows
    #[arg(long, value_delimiter = ',')]
    pub flavour: Vec<Flavour>,
    /// Measurements to take of each entrant; a bar is judged only on 5 or more
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u16).range(1..))]
    pub runs: u16,
    /// Seconds that one measurement may take
    #[arg(long, default_value_t = 60, value_parser = value_parser!(u32).range(1..))]
    time_limit: u32,
    /// Take one measurement in this process, for a profiler, and print its raw cost
    #[arg(long)]
    pub in_process: bool,
}

impl Options {
    pub fn time_limit(&self) -> Duration {
        Duration::from_secs(self.time_limit.into())
    }
}
