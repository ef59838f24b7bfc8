//! Cuts a failing run down to the fewest departures that fail the same way.

use super::explore::{EarlyExit, Explorer};
use super::runner::{Execution, Runner};
use crate::sim::Schedule;

/// The budget of each of the two stages. It counts runs and polls, not time, so that the result is
/// deterministic.
const RUNS: usize = 10_000;
const POLLS: usize = 3_000_000;

/// Returns the smallest run found, and whether every run with fewer departures was tried.
pub(super) fn shrink(runner: &mut Runner<'_>, failing: &Execution) -> (Schedule, bool) {
    let mut best = failing.trace.schedule.clone();
    remove_departures(&mut explorer(runner, failing), &mut best);
    let Some(fewer) = best.departures.len().checked_sub(1) else {
        return (best, true);
    };
    // This run needs all its departures, but a different run may fail with fewer.
    match explorer(runner, failing).every_schedule(best.jitter, fewer) {
        Ok(_) => (best, true),
        Err(EarlyExit::Found(execution)) => (execution.trace.schedule, true),
        Err(EarlyExit::OutOfBudget) => (best, false),
    }
}

fn explorer<'a, 'b>(
    runner: &'a mut Runner<'b>,
    same_failure_as: &'a Execution,
) -> Explorer<'a, 'b> {
    Explorer {
        max_runs: runner.runs + RUNS,
        max_polls: runner.polls + POLLS,
        same_failure_as: Some(same_failure_as),
        runner,
    }
}

/// Finds a short prefix of the departures that still fails, and then removes ever smaller chunks of
/// it. Returns `None` if the budget ran out.
fn remove_departures(explorer: &mut Explorer<'_, '_>, best: &mut Schedule) -> Option<()> {
    let mut keep_if_failing = |best: &mut Schedule, schedule| match explorer.attempt(schedule, None)
    {
        Ok(_) => Some(false),
        Err(EarlyExit::OutOfBudget) => None,
        Err(EarlyExit::Found(execution)) => {
            *best = execution.trace.schedule;
            Some(true)
        }
    };
    let mut kept = 0;
    while kept < best.departures.len() && !keep_if_failing(best, without(best, kept, usize::MAX))? {
        kept = 2 * kept + 1;
    }
    let mut chunk = best.departures.len().div_ceil(2);
    while chunk > 0 {
        let (mut start, before) = (0, best.departures.len());
        while start < best.departures.len() {
            if !keep_if_failing(best, without(best, start, start + chunk))? {
                start += chunk;
            }
        }
        if best.departures.len() == before {
            chunk /= 2;
        }
    }
    let mut plain_jitter = best.clone();
    plain_jitter.jitter = 0;
    keep_if_failing(best, plain_jitter).map(drop)
}

fn without(schedule: &Schedule, start: usize, end: usize) -> Schedule {
    let departures = schedule.departures.iter().enumerate();
    let kept = departures.filter(|(nth, _)| !(start..end).contains(nth));
    Schedule {
        jitter: schedule.jitter,
        departures: kept.map(|(_, (&choice, &index))| (choice, index)).collect(),
        injections: schedule.injections.clone(),
    }
}
