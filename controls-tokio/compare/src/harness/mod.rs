//! Runs any suite: selects its cases, measures each in processes of its own, and reports.

mod bar;
mod flavour;
mod measure;
mod options;
mod plan;
mod samples;
mod suite;
mod table;

pub use bar::Bar;
pub use flavour::{Flavour, runtime};
pub use options::{Options, name_length};
pub use samples::median;
pub use suite::{Entrant, Role, Row, Suite, Unit};

use plan::Case;
use samples::{Failure, Samples};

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

    let mut ours_failed = false;
    for cases in cases.chunk_by(|a, b| a.suite.name == b.suite.name) {
        let mut results = Vec::new();
        for (index, case) in cases.iter().enumerate() {
            eprintln!("[{}/{}] {case}", index + 1, cases.len());
            results.push((case, alternate(case, options)?));
        }
        print!("{}", table::render(&results, options.runs));
        let mut all = results.iter().flat_map(|(_, samples)| samples);
        ours_failed |= all.any(|each| each.entrant.role == Role::Ours && each.median().is_none());
    }
    if ours_failed {
        return Err("controls did not finish every measurement".into());
    }
    Ok(())
}

/// Takes turns, so that a slow spell of the machine falls on every entrant alike.
fn alternate<'a>(case: &Case<'a>, options: &Options) -> Result<Vec<Samples<'a>>> {
    let mut all: Vec<_> = case.entrants.iter().copied().map(Samples::new).collect();
    let count = all.len();
    for run in 0..usize::from(options.runs) {
        eprint!("  run {}:", run + 1);
        for turn in 0..count {
            let samples = &mut all[(run + turn) % count];
            if samples.has_failed() {
                continue;
            }
            let cost = measure::in_child(case, samples.entrant, options)?;
            let shown = cost.map_or_else(Failure::describe, |cost| case.row.unit.show(cost));
            eprint!(" {} {shown};", samples.entrant.name);
            samples.record(cost);
        }
        eprintln!();
    }
    Ok(all)
}
