//! Cuts a failing run down to the fewest departures that fail the same way.

use super::explore::{EarlyExit, Explorer};
use super::repeat::Rate;
use super::runner::{Execution, Runner};
use crate::sim::Schedule;

/// The budget of each of the two stages. It counts runs and polls, not time, so that the result is
/// deterministic.
const RUNS: usize = 10_000;
const POLLS: usize = 3_000_000;
/// A run on tokio may open sockets, which are slow and keep their ports for a minute.
const RUNS_ON_TOKIO: usize = 2_000;

/// Returns a smaller run than `failing` if there is one, and whether every run with fewer departures
/// was tried.
pub(super) fn shrink(
    runner: &mut Runner<'_>,
    failing: &Execution,
    rate: Rate,
) -> (Option<Execution>, bool) {
    let mut best = Best {
        schedule: failing.trace.schedule.clone(),
        run: None,
    };
    remove_departures(&mut explorer(runner, failing, rate), &mut best);
    let Some(fewer) = best.schedule.departures.len().checked_sub(1) else {
        return (best.run, true);
    };
    // This run needs all its departures, but a different run may fail with fewer.
    match explorer(runner, failing, rate).every_schedule(best.schedule.jitter, fewer) {
        Ok(_) => (best.run, true),
        Err(EarlyExit::Found(execution)) => (Some(*execution), true),
        Err(EarlyExit::OutOfBudget) => (best.run, false),
    }
}

struct Best {
    schedule: Schedule,
    /// `None` until a smaller schedule has failed.
    run: Option<Execution>,
}

fn explorer<'a, 'b>(
    runner: &'a mut Runner<'b>,
    same_failure_as: &'a Execution,
    rate: Rate,
) -> Explorer<'a, 'b> {
    let runs = if runner.settings.is_on_tokio {
        RUNS_ON_TOKIO
    } else {
        RUNS
    };
    Explorer {
        max_runs: runner.runs + runs,
        max_polls: runner.polls + POLLS,
        same_failure_as: Some(same_failure_as),
        runs_each: rate.runs_to_show(),
        runner,
    }
}

/// Finds a short prefix of the departures that still fails, and then removes ever smaller chunks of
/// it. Returns `None` if the budget ran out.
fn remove_departures(explorer: &mut Explorer<'_, '_>, best: &mut Best) -> Option<()> {
    let mut keep_if_failing = |best: &mut Best, schedule| match explorer.attempt(schedule, None) {
        Ok(_) => Some(false),
        Err(EarlyExit::OutOfBudget) => None,
        Err(EarlyExit::Found(execution)) => {
            best.schedule = execution.trace.schedule.clone();
            best.run = Some(*execution);
            Some(true)
        }
    };
    let mut kept = 0;
    while kept < best.schedule.departures.len()
        && !keep_if_failing(best, without(&best.schedule, kept, usize::MAX))?
    {
        kept = 2 * kept + 1;
    }
    let mut chunk = best.schedule.departures.len().div_ceil(2);
    while chunk > 0 {
        let (mut start, before) = (0, best.schedule.departures.len());
        while start < best.schedule.departures.len() {
            if !keep_if_failing(best, without(&best.schedule, start, start + chunk))? {
                start += chunk;
            }
        }
        if best.schedule.departures.len() == before {
            chunk /= 2;
        }
    }
    let mut plain_jitter = best.schedule.clone();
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
