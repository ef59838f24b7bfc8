//! Cuts a failing run down to the fewest departures that fail the same way.

use super::explore::{Explorer, Halt};
use super::trial::{Trial, Trials};
use crate::sim::Plan;

/// What each of the two stages may spend. It is counted in work, so that the result repeats.
const RUNS: usize = 10_000;
const POLLS: usize = 3_000_000;

/// Returns the smallest run found, and whether every run with fewer departures was tried.
pub(super) fn shrink(trials: &mut Trials<'_>, failing: &Trial) -> (Plan, bool) {
    let mut best = failing.trace.plan.clone();
    cut(&mut explorer(trials, failing), &mut best);
    let Some(fewer) = best.departures.len().checked_sub(1) else {
        return (best, true);
    };
    // Cutting stops at a run that needs all its departures, but other ones may do with fewer.
    match explorer(trials, failing).every_plan(best.jitter, fewer) {
        Ok(_) => (best, true),
        Err(Halt::Found(trial)) => (trial.trace.plan, true),
        Err(Halt::OutOfBudget) => (best, false),
    }
}

fn explorer<'a, 'b>(trials: &'a mut Trials<'b>, like: &'a Trial) -> Explorer<'a, 'b> {
    Explorer {
        last_run: trials.runs + RUNS,
        last_poll: trials.polls + POLLS,
        like: Some(like),
        trials,
    }
}

/// Keeps a short prefix of the departures, and then drops ever smaller stretches of it. `None` if
/// the budget ran out.
fn cut(explorer: &mut Explorer<'_, '_>, best: &mut Plan) -> Option<()> {
    let mut adopt = |best: &mut Plan, plan| match explorer.attempt(plan, None) {
        Ok(_) => Some(false),
        Err(Halt::OutOfBudget) => None,
        Err(Halt::Found(trial)) => {
            *best = trial.trace.plan;
            Some(true)
        }
    };
    let mut kept = 0;
    while kept < best.departures.len() && !adopt(best, without(best, kept, usize::MAX))? {
        kept = 2 * kept + 1;
    }
    let mut stretch = best.departures.len().div_ceil(2);
    while stretch > 0 {
        let (mut start, before) = (0, best.departures.len());
        while start < best.departures.len() {
            if !adopt(best, without(best, start, start + stretch))? {
                start += stretch;
            }
        }
        if best.departures.len() == before {
            stretch /= 2;
        }
    }
    let mut plain_jitter = best.clone();
    plain_jitter.jitter = 0;
    adopt(best, plain_jitter).map(drop)
}

fn without(plan: &Plan, start: usize, end: usize) -> Plan {
    let departures = plan.departures.iter().enumerate();
    let kept = departures.filter(|(nth, _)| !(start..end).contains(nth));
    Plan {
        jitter: plan.jitter,
        departures: kept.map(|(_, (&choice, &place))| (choice, place)).collect(),
        injections: plan.injections.clone(),
    }
}
