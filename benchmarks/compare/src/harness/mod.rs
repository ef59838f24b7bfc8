//! Runs any suite: selects its cases, measures each in processes of its own, and reports.

mod bar;
mod chart;
mod flavour;
mod markdown;
mod measure;
mod memory;
mod options;
mod outcome;
mod plan;
mod samples;
mod schedule;
mod suite;
mod summary;
mod table;

use std::fs::{self, File};
use std::path::Path;

pub use bar::Bar;
pub use flavour::{Flavour, runtime};
pub use options::{Options, name_length};
pub use samples::median;
pub use suite::{Entrant, Role, Row, Suite, Unit};

use bar::Verdict;
use outcome::Outcome;
use plan::Case;
use samples::{Failure, Samples, Spread};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Does what the command line asks for.
pub fn run(options: &Options, suites: Vec<Suite>) -> Result<()> {
    let cases = plan::select(&suites, options)?;
    if options.in_process {
        options.publish();
        return match cases.as_slice() {
            [case] if case.entrants.len() == 1 => {
                println!("{}", measure::in_process(case, case.entrants[0])?);
                Ok(())
            }
            _ => {
                Err("--in-process needs exactly one --row, --entrant, --size and --flavour".into())
            }
        };
    }

    if options.chart.is_some() && !cases.iter().any(chart::shows) {
        return Err("--chart needs a row with a must and an aim, such as attach".into());
    }
    // Opened now, so that a bad path does not waste a run, and emptied only once there is a chart.
    let cannot_write = |path: &Path, error| format!("cannot write {}: {error}", path.display());
    if let Some(path) = &options.chart {
        let opened = File::options().create(true).append(true).open(path);
        opened.map_err(|error| cannot_write(path, error))?;
    }

    let mut all = Vec::new();
    for cases in cases.chunk_by(|a, b| a.suite.name == b.suite.name) {
        let outcomes = schedule::run(cases, options)?;
        print!("{}", table::render(&outcomes));
        all.extend(outcomes);
    }
    print!("{}", summary::render(&all));
    if let Some(path) = &options.chart {
        fs::write(path, chart::render(&all)).map_err(|error| cannot_write(path, error))?;
    }
    if all.iter().any(Outcome::ours_failed) {
        return Err("controls did not finish every measurement".into());
    }
    Ok(())
}
