//! The two ways of choosing which runs to try.

use std::collections::VecDeque;

use super::trial::{Trial, Trials};
use crate::sim::{Fork, Plan, below};

/// One seed in this many is run with the injections at every step.
const SEEDS_PER_SWEEP: u64 = 16;

/// Why an exploration ended early.
pub(super) enum Halt {
    Found(Box<Trial>),
    OutOfBudget,
}

pub(super) struct Explorer<'a, 'b> {
    pub(super) trials: &'a mut Trials<'b>,
    /// The counts of `trials` at which to give up.
    pub(super) last_run: usize,
    pub(super) last_poll: usize,
    /// Only a failure like this one counts.
    pub(super) like: Option<&'a Trial>,
}

impl Explorer<'_, '_> {
    pub(super) fn attempt(&mut self, plan: Plan, seed: Option<u64>) -> Result<Trial, Halt> {
        if self.trials.runs >= self.last_run || self.trials.polls >= self.last_poll {
            return Err(Halt::OutOfBudget);
        }
        let trial = self.trials.run(plan, seed);
        if trial.failure.is_some() && self.like.is_none_or(|like| trial.ends_like(like)) {
            return Err(Halt::Found(Box::new(trial)));
        }
        Ok(trial)
    }

    /// Tries each seed with the injections at random steps. Then, in plain order and under some of
    /// the seeds, moves each injection through every step of its window.
    pub(super) fn seeds(&mut self, seeds: u64, plain_windows: &[usize]) -> Result<(), Halt> {
        let plan_for = |seed: u64| {
            let mut rng = fastrand::Rng::with_seed(!seed);
            let steps = plain_windows.iter().map(|steps| below(&mut rng, steps + 1));
            Plan {
                jitter: seed,
                injections: steps.enumerate().collect(),
                ..Plan::default()
            }
        };
        for seed in 1..=seeds {
            self.attempt(plan_for(seed), Some(seed))?;
        }
        if !plain_windows.is_empty() {
            self.sweep(&Plan::default(), None, plain_windows.len())?;
            for seed in 1..=seeds.div_ceil(SEEDS_PER_SWEEP) {
                self.sweep(&plan_for(seed), Some(seed), plain_windows.len())?;
            }
        }
        Ok(())
    }

    fn sweep(&mut self, base: &Plan, seed: Option<u64>, windows: usize) -> Result<(), Halt> {
        for window in 0..windows {
            for step in 0.. {
                let mut plan = base.clone();
                plan.injections.insert(window, step);
                let taken = self.attempt(plan, seed)?.trace.plan;
                if !taken.injections.contains_key(&window) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Tries every plan of up to `bound` departures, fewest first, with the injections at every
    /// combination of steps. Says whether the bound left none out.
    pub(super) fn every_plan(&mut self, jitter: u64, bound: usize) -> Result<bool, Halt> {
        let root = Plan {
            jitter,
            ..Plan::default()
        };
        let mut frontier = Frontier {
            parents: VecDeque::new(),
            bound,
            is_whole: true,
        };
        self.with_every_injection(root, &mut frontier)?;
        while let Some(parent) = frontier.parents.pop_front() {
            // Running a parent again costs less than keeping the forks of them all.
            let forks = self.attempt(parent.clone(), None)?.trace.open_forks;
            self.trials.runs -= 1;
            for fork in forks {
                let Fork::Order { choice, options } = fork else {
                    continue;
                };
                for place in 1..options {
                    let mut plan = parent.clone();
                    plan.departures.insert(choice, place);
                    self.with_every_injection(plan, &mut frontier)?;
                }
            }
        }
        Ok(frontier.is_whole)
    }

    fn with_every_injection(&mut self, plan: Plan, frontier: &mut Frontier) -> Result<(), Halt> {
        let forks = self.attempt(plan.clone(), None)?.trace.open_forks;
        if forks.iter().any(|fork| matches!(fork, Fork::Order { .. })) {
            if plan.departures.len() < frontier.bound {
                frontier.parents.push_back(plan.clone());
            } else {
                frontier.is_whole = false;
            }
        }
        for fork in forks {
            if let Fork::Injection { window, step } = fork {
                let mut plan = plan.clone();
                plan.injections.insert(window, step);
                self.with_every_injection(plan, frontier)?;
            }
        }
        Ok(())
    }
}

struct Frontier {
    /// Plans that have been run, and can take one more departure.
    parents: VecDeque<Plan>,
    bound: usize,
    is_whole: bool,
}
