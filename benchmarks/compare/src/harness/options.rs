//! The command line.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use clap::{Parser, value_parser};

use super::{Entrant, Flavour, memory};

static NAME_LENGTH: OnceLock<u16> = OnceLock::new();

/// The bytes in a child's name, in the measurement that this process takes.
pub fn name_length() -> usize {
    usize::from(*NAME_LENGTH.get().expect("a measurement is under way"))
}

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
    /// Seconds that one measurement may take [default: 15 in the supervision suite, else 60]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    time_limit: Option<u32>,
    /// Megabytes that one measurement may hold, on Linux [default: half of what is available]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    memory_limit: Option<u32>,
    /// Give slow peers every run of every row, which takes far longer
    #[arg(long)]
    pub exhaustive: bool,
    /// Also draw the rows that have a must and an aim, as an SVG chart
    #[arg(long, value_name = "FILE")]
    pub chart: Option<PathBuf>,
    /// Bytes in each child's name, in the supervision suite
    #[arg(long, default_value_t = 12, value_parser = value_parser!(u16).range(6..))]
    pub name_length: u16,
    /// Take one measurement in this process, for a profiler, and print its raw cost
    #[arg(long)]
    pub in_process: bool,
}

impl Options {
    pub fn time_limit(&self, entrant: &Entrant) -> Duration {
        let asked = self.time_limit.map(u64::from).map(Duration::from_secs);
        asked.unwrap_or(entrant.time_limit)
    }

    /// In bytes.
    pub fn memory_limit(&self) -> u64 {
        let asked = self
            .memory_limit
            .map(|megabytes| u64::from(megabytes) * 1_000_000);
        asked
            .or_else(|| Some(memory::available()? / 2))
            .unwrap_or(u64::MAX)
    }

    /// Lets the measurement that this process takes read its settings.
    pub(super) fn publish(&self) {
        NAME_LENGTH.get_or_init(|| self.name_length);
    }
}
