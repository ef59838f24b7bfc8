//! The course of a search: look, make sure, shrink, report. Or replay.

use super::explore::{Explorer, Halt};
use super::replay::{Replay, VARIABLE};
use super::report::{Extent, counted};
use super::shrink::shrink;
use super::trial::{Trial, Trials};
use super::{Coverage, Finding, FindingKind, Strategy};
use crate::sim::Plan;

/// A failure must repeat this often before a schedule is blamed, unless its runs are long.
const REPEATS: usize = 16;
const POLLS_FOR_REPEATS: usize = 100_000;

pub(super) fn search(trials: &mut Trials<'_>, id: u32, effort: u32) -> Result<Coverage, Finding> {
    let plain = trials.run(Plan::default(), None);
    if plain.failure.is_some() {
        return Err(blame(trials, id, &plain));
    }
    let again = trials.run(Plan::default(), None);
    if !again.repeats(&plain) {
        return Err(nondeterministic(&plain, &again));
    }
    let settings = trials.settings;
    let mut explorer = Explorer {
        last_run: settings.max_runs.saturating_mul(effort as usize),
        last_poll: usize::MAX,
        like: None,
        trials,
    };
    let explored = match settings.strategy {
        Strategy::Seeds(seeds) => {
            let seeds = seeds.saturating_mul(effort.into());
            explorer.trials.runs = 1;
            let explored = explorer.seeds(seeds, &plain.trace.windows);
            explored.map(|()| Extent::Seeds(seeds))
        }
        Strategy::Exhaustive(bound) => {
            explorer.trials.runs = 0;
            explorer
                .every_plan(0, bound)
                .map(|is_whole| match is_whole {
                    true => Extent::Complete,
                    false => Extent::UpTo(bound),
                })
        }
    };
    let extent = match explored {
        Ok(extent) => extent,
        Err(Halt::OutOfBudget) => Extent::OutOfRuns,
        Err(Halt::Found(failing)) => return Err(blame(trials, id, &failing)),
    };
    let runs = trials.runs;
    Ok(Coverage { runs, extent })
}

fn blame(trials: &mut Trials<'_>, search: u32, failing: &Trial) -> Finding {
    let found_in = trials.runs;
    for _ in 0..(POLLS_FOR_REPEATS / (failing.trace.polls + 1)).clamp(1, REPEATS) {
        let again = trials.run(failing.trace.plan.clone(), None);
        if !again.repeats(failing) {
            return nondeterministic(failing, &again);
        }
    }
    let (plan, is_fewest) = shrink(trials, failing);
    let (small, timeline) = trials.draw(plan);
    if !small.ends_like(failing) {
        return nondeterministic(failing, &small);
    }
    let (before, after) = (
        failing.trace.plan.departures.len(),
        small.trace.plan.departures.len(),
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
        plan: small.trace.plan,
        fingerprint: small.trace.fingerprint as u32,
    };
    let failed = small.failure.expect("it ends like a run that failed");
    Finding::of_run(heading, failed, replay, timeline)
}

fn nondeterministic(first: &Trial, second: &Trial) -> Finding {
    let [first, second] = [first, second].map(|trial| {
        format!(
            "{} after {}",
            trial.ending(),
            counted(trial.trace.polls, "poll")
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

pub(super) fn replay(trials: &mut Trials<'_>, replay: Replay) -> Result<Coverage, Finding> {
    // The one run is what the user came to see, backtrace and all.
    trials.is_quiet = false;
    let (trial, timeline) = trials.draw(replay.plan.clone());
    if trial.trace.fingerprint as u32 != replay.fingerprint {
        let message = format!(
            "{VARIABLE} is outdated: the scenario no longer takes the steps that it took when the \
             value was printed, so the code has changed or is not deterministic. This run {}. Unset \
             it and search again.",
            trial.ending(),
        );
        return Err(Finding::general(FindingKind::BadSetting, message));
    }
    let Some(failed) = trial.failure else {
        let extent = Extent::Replay;
        return Ok(Coverage { runs: 1, extent });
    };
    let heading = "The replayed run failed.".to_owned();
    Err(Finding::of_run(heading, failed, replay, timeline))
}
