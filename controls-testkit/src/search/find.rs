//! The stages of a search: explore schedules, confirm that a failure repeats, shrink it and report
//! it. A replay runs one schedule instead.

use super::explore::{EarlyExit, Explorer};
use super::repeat::{self, Rate};
use super::replay::{Replay, VARIABLE};
use super::report::{Coverage, Extent, Finding, counted};
use super::runner::{Execution, Runner};
use super::settings::Strategy;
use super::shrink::shrink;
use crate::FindingKind;
use crate::sim::Schedule;

pub(super) fn search(
    runner: &mut Runner<'_>,
    id: u32,
    multiplier: u32,
) -> Result<Coverage, Finding> {
    let plain = runner.run(Schedule::default(), None);
    if plain.failure.is_some() {
        return Err(confirm_and_shrink(runner, id, plain));
    }
    let again = runner.run(Schedule::default(), None);
    if again.failure.is_some() {
        return Err(confirm_and_shrink(runner, id, again));
    }
    let runs_differ = !again.repeats(&plain);
    let settings = runner.settings;
    let mut explorer = Explorer {
        max_runs: settings.max_runs.saturating_mul(multiplier as usize),
        max_polls: usize::MAX,
        same_failure_as: None,
        runs_each: 1,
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
                .map(|is_complete| match is_complete && !runs_differ {
                    true => Extent::Complete,
                    false => Extent::UpTo(bound),
                })
        }
    };
    let extent = match explored {
        Ok(extent) => extent,
        Err(EarlyExit::OutOfBudget) => Extent::OutOfRuns,
        Err(EarlyExit::Found(failing)) => return Err(confirm_and_shrink(runner, id, *failing)),
    };
    Ok(Coverage {
        runs: runner.runs,
        extent,
        runs_differ,
        tokio_tasks: runner.most_tokio_tasks,
    })
}

fn confirm_and_shrink(runner: &mut Runner<'_>, search: u32, mut failing: Execution) -> Finding {
    let found = format!("Run {} of the search failed.", runner.runs);
    if failing
        .failure
        .as_ref()
        .is_some_and(|failed| failed.was_blocked)
    {
        return Finding::of_run(found, Replay::of(search, &failing.trace, false), failing);
    }
    let rate = Rate::measure(runner, &failing);
    if rate.failures == 0 {
        failing
            .failure
            .iter_mut()
            .for_each(|failed| failed.kind = FindingKind::Nondeterministic);
        let heading = format!(
            "{found} The scenario is not deterministic, and the failure did not show again in {} \
             of that schedule. Look for the real clock, a thread, random numbers, or state that is \
             kept from one run to the next.",
            counted(rate.runs, "run")
        );
        return Finding::of_run(heading, Replay::of(search, &failing.trace, false), failing);
    }
    let before = failing.trace.schedule.departures.len();
    let (smaller, is_fewest) = shrink(runner, &failing, rate);
    let smaller = smaller.map(|smaller| (Rate::measure(runner, &smaller), smaller));
    // A smaller schedule that failed once by luck would be of no use for a replay.
    let (rate, small, is_fewest) = match smaller {
        Some((rate, smaller)) if rate.failures > 0 => (rate, smaller, is_fewest),
        lucky => (rate, failing, is_fewest && lucky.is_none()),
    };
    let after = small.trace.schedule.departures.len();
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
    let replay = Replay::of(search, &small.trace, rate.is_exact);
    Finding::of_run(format!("{found} {size}.{rate}"), replay, small)
}

/// Runs the schedule until it fails. One run will do if it is known to repeat exactly.
pub(super) fn replay(runner: &mut Runner<'_>, replay: Replay) -> Result<Coverage, Finding> {
    // The user replays a run to debug it, so its panic and backtrace are printed.
    runner.hides_panics = false;
    let mut was_recognised = false;
    let (execution, is_recognised) = loop {
        let execution = runner.run(replay.schedule.clone(), None);
        let is_recognised = execution.trace.fingerprint as u32 == replay.fingerprint;
        was_recognised |= is_recognised;
        let is_spent = runner.runs >= repeat::MAX_RUNS || runner.polls >= repeat::MAX_POLLS;
        if replay.is_exact || execution.failure.is_some() || is_spent {
            break (execution, is_recognised);
        }
    };
    runner.hides_panics = true;
    // Runs that differ by chance cannot be told from those of changed code, so any failure counts.
    if execution.failure.is_some() && (is_recognised || !replay.is_exact) {
        let mut heading = "The replayed run failed.".to_owned();
        if !replay.is_exact {
            heading += &Rate::measure(runner, &execution).to_string();
        }
        return Err(Finding::of_run(heading, replay, execution));
    }
    if !was_recognised {
        let message = format!(
            "{VARIABLE} is outdated: the scenario no longer takes the steps that it took when the \
             value was printed, so the code has changed. This run {}. Unset it and search again.",
            execution.describe_result(),
        );
        return Err(Finding::general(FindingKind::BadSetting, message));
    }
    Ok(Coverage {
        runs: runner.runs,
        extent: Extent::Replay,
        runs_differ: !replay.is_exact,
        tokio_tasks: runner.most_tokio_tasks,
    })
}
