//! The stages of a search: explore schedules, confirm that a failure repeats, shrink it and report
//! it. A replay runs one schedule instead.

use super::explore::{EarlyExit, Explorer};
use super::replay::{Replay, VARIABLE};
use super::report::{Coverage, Extent, Finding, counted};
use super::runner::{Execution, Runner};
use super::settings::Strategy;
use super::shrink::shrink;
use crate::FindingKind;
use crate::sim::Schedule;

/// A failure must repeat this often to count as caused by its schedule.
const REPEATS: usize = 16;
/// Long runs are repeated less often, so that the repeats take about this many polls at most.
const POLLS_FOR_REPEATS: usize = 100_000;

pub(super) fn search(
    runner: &mut Runner<'_>,
    id: u32,
    multiplier: u32,
) -> Result<Coverage, Finding> {
    let plain = runner.run(Schedule::default(), None);
    if plain.failure.is_some() {
        return Err(confirm_and_shrink(runner, id, &plain));
    }
    let again = runner.run(Schedule::default(), None);
    if !again.repeats(&plain) {
        return Err(nondeterministic(&plain, &again));
    }
    let settings = runner.settings;
    let mut explorer = Explorer {
        max_runs: settings.max_runs.saturating_mul(multiplier as usize),
        max_polls: usize::MAX,
        same_failure_as: None,
        runner,
    };
    let explored = match settings.strategy {
        Strategy::Seeds(seeds) => {
            let seeds = seeds.saturating_mul(multiplier.into());
            explorer.runner.runs = 1;
            let explored = explorer.seeds(seeds, &plain.trace.windows);
            explored.map(|()| Extent::Seeds(seeds))
        }
        Strategy::Exhaustive(bound) => {
            explorer.runner.runs = 0;
            explorer
                .every_schedule(0, bound)
                .map(|is_complete| match is_complete {
                    true => Extent::Complete,
                    false => Extent::UpTo(bound),
                })
        }
    };
    let extent = match explored {
        Ok(extent) => extent,
        Err(EarlyExit::OutOfBudget) => Extent::OutOfRuns,
        Err(EarlyExit::Found(failing)) => return Err(confirm_and_shrink(runner, id, &failing)),
    };
    let runs = runner.runs;
    Ok(Coverage { runs, extent })
}

fn confirm_and_shrink(runner: &mut Runner<'_>, search: u32, failing: &Execution) -> Finding {
    let found_in = runner.runs;
    for _ in 0..(POLLS_FOR_REPEATS / (failing.trace.polls + 1)).clamp(1, REPEATS) {
        let again = runner.run(failing.trace.schedule.clone(), None);
        if !again.repeats(failing) {
            return nondeterministic(failing, &again);
        }
    }
    let (schedule, is_fewest) = shrink(runner, failing);
    let (small, timeline) = runner.run_with_timeline(schedule);
    if !small.ends_like(failing) {
        return nondeterministic(failing, &small);
    }
    let (before, after) = (
        failing.trace.schedule.departures.len(),
        small.trace.schedule.departures.len(),
    );
    let size = match (after, is_fewest) {
        (0, _) => "It fails with tasks in plain order".to_owned(),
        (_, true) => format!(
            "It needs {} from plain order (first seen with {before})",
            counted(after, "departure")
        ),
        (_, false) => {
            format!("It shrank from {before} departures from plain order to {after}; fewer may do")
        }
    };
    let heading = format!("Run {found_in} of the search failed. {size}.");
    let replay = Replay {
        search,
        schedule: small.trace.schedule,
        fingerprint: small.trace.fingerprint as u32,
    };
    let failed = small.failure.expect("it ends like a run that failed");
    Finding::of_run(heading, failed, replay, timeline)
}

fn nondeterministic(first: &Execution, second: &Execution) -> Finding {
    let [first, second] = [first, second].map(|execution| {
        format!(
            "{} after {}",
            execution.describe_result(),
            counted(execution.trace.polls, "poll")
        )
    });
    let message = format!(
        "The scenario is not deterministic: under one schedule, its tasks, its timers or its result \
         differed.\n  One run {first}.\n  Another {second}.\nLook for the real clock, a thread, \
         random numbers, the order of a HashMap, a select! that picks at random, or state that is \
         kept from one run to the next."
    );
    Finding::general(FindingKind::Nondeterministic, message)
}

pub(super) fn replay(runner: &mut Runner<'_>, replay: Replay) -> Result<Coverage, Finding> {
    // The user replays a run to debug it, so its panic and backtrace are printed.
    runner.hides_panics = false;
    let (execution, timeline) = runner.run_with_timeline(replay.schedule.clone());
    if execution.trace.fingerprint as u32 != replay.fingerprint {
        let message = format!(
            "{VARIABLE} is outdated: the scenario no longer takes the steps that it took when the \
             value was printed, so the code has changed or is not deterministic. This run {}. Unset \
             it and search again.",
            execution.describe_result(),
        );
        return Err(Finding::general(FindingKind::BadSetting, message));
    }
    let Some(failed) = execution.failure else {
        let extent = Extent::Replay;
        return Ok(Coverage { runs: 1, extent });
    };
    let heading = "The replayed run failed.".to_owned();
    Err(Finding::of_run(heading, failed, replay, timeline))
}
