//! Decides who is measured when, and keeps slow peers from stretching a run to hours.

use std::collections::HashSet;
use std::time::Instant;

use super::{Case, Entrant, Failure, Options, Outcome, Result, Role, Samples, measure};

/// A peer is slow at a size once a process has taken this share of its time limit.
const SLOW: f64 = 0.4;
/// A peer this near the best at a smaller size might set the bar at a larger one.
const NEAR: f64 = 1.5;

/// Measures the cases of one suite, in order.
pub fn run<'a>(cases: &'a [Case<'a>], options: &Options) -> Result<Vec<Outcome<'a>>> {
    let mut slow = HashSet::new();
    let mut outcomes = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        eprintln!("[{}/{}] {case}", index + 1, cases.len());
        let mut samples: Vec<_> = case.entrants.iter().copied().map(Samples::new).collect();
        for each in &mut samples {
            if slow.contains(&(each.entrant.name, case.size))
                && trails(each.entrant, case, &outcomes)
            {
                each.record(Err(Failure::Skipped));
            }
        }
        let found_slow = alternate(case, &mut samples, options)?;
        slow.extend(found_slow.into_iter().map(|name| (name, case.size)));
        let runs = options.runs;
        outcomes.push(Outcome {
            case,
            samples,
            runs,
        });
    }
    Ok(outcomes)
}

/// Takes turns, so that a slow spell of the machine falls on every entrant alike. Returns the peers
/// that proved slow, which are not repeated.
fn alternate(case: &Case, all: &mut [Samples], options: &Options) -> Result<Vec<&'static str>> {
    let mut slow = Vec::new();
    let count = all.len();
    for run in 0..usize::from(options.runs) {
        eprint!("  run {}:", run + 1);
        for offset in 0..count {
            let samples = &mut all[(run + offset) % count];
            let entrant = samples.entrant;
            if samples.has_failed() || slow.contains(&entrant.name) {
                continue;
            }
            let began = Instant::now();
            let cost = measure::in_child(case, entrant, options)?;
            let is_slow = began.elapsed() > options.time_limit(entrant).mul_f64(SLOW)
                || matches!(cost, Err(Failure::TooLarge(_)));
            if is_slow && entrant.role == Role::Peer && !options.exhaustive {
                slow.push(entrant.name);
            }
            let shown = cost.map_or_else(Failure::describe, |cost| case.row.unit.show(cost));
            eprint!(" {} {shown};", entrant.name);
            samples.record(cost);
        }
        eprintln!();
    }
    Ok(slow)
}

/// Whether `peer` was well behind the best peer in this row, at the last smaller size.
fn trails(peer: &Entrant, case: &Case, earlier: &[Outcome]) -> bool {
    let smaller = earlier
        .iter()
        .rfind(|each| each.case.is_like(case) && each.case.size < case.size);
    let behind = || Some(smaller?.of(peer.name)?.median()? / smaller?.cost(Role::Peer)?);
    behind().is_some_and(|behind| behind > NEAR)
}
