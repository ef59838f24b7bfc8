//! Chooses the schedules to try: at random from seeds, or exhaustively.

use std::collections::VecDeque;

use super::runner::{Execution, Runner};
use crate::sim::{ChoicePoint, Schedule, below};

/// One seed in this many is run with the injections at every step.
const SEEDS_PER_SWEEP: u64 = 16;

/// Why an exploration ended early.
pub(super) enum EarlyExit {
    Found(Box<Execution>),
    OutOfBudget,
}

pub(super) struct Explorer<'a, 'b> {
    pub(super) runner: &'a mut Runner<'b>,
    /// The exploration gives up when the runner's counts reach these.
    pub(super) max_runs: usize,
    pub(super) max_polls: usize,
    /// If set, other failures are ignored, so that shrinking does not switch to another bug.
    pub(super) same_failure_as: Option<&'a Execution>,
    /// How often each schedule is run, for a failure that does not show every time.
    pub(super) runs_each: usize,
}

impl Explorer<'_, '_> {
    pub(super) fn attempt(
        &mut self,
        schedule: Schedule,
        seed: Option<u64>,
    ) -> Result<Execution, EarlyExit> {
        for _ in 1..self.runs_each {
            self.attempt_once(schedule.clone(), seed)?;
        }
        self.attempt_once(schedule, seed)
    }

    fn attempt_once(
        &mut self,
        schedule: Schedule,
        seed: Option<u64>,
    ) -> Result<Execution, EarlyExit> {
        if self.runner.runs >= self.max_runs || self.runner.polls >= self.max_polls {
            return Err(EarlyExit::OutOfBudget);
        }
        let execution = self.runner.run(schedule, seed);
        if execution.failure.is_some()
            && self
                .same_failure_as
                .is_none_or(|other| execution.ends_like(other))
        {
            return Err(EarlyExit::Found(Box::new(execution)));
        }
        Ok(execution)
    }

    /// Tries each seed with the injections at random steps. Then, in plain order and under some of
    /// the seeds, moves each injection through every step of its window.
    pub(super) fn seeds(&mut self, seeds: u64, plain_windows: &[usize]) -> Result<(), EarlyExit> {
        let schedule_for = |seed: u64| {
            let mut rng = fastrand::Rng::with_seed(!seed);
            let steps = plain_windows.iter().map(|steps| below(&mut rng, steps + 1));
            Schedule {
                jitter: seed,
                injections: steps.enumerate().collect(),
                ..Schedule::default()
            }
        };
        for seed in 1..=seeds {
            self.attempt(schedule_for(seed), Some(seed))?;
        }
        if !plain_windows.is_empty() {
            self.sweep(&Schedule::default(), None, plain_windows.len())?;
            for seed in 1..=seeds.div_ceil(SEEDS_PER_SWEEP) {
                self.sweep(&schedule_for(seed), Some(seed), plain_windows.len())?;
            }
        }
        Ok(())
    }

    fn sweep(
        &mut self,
        base: &Schedule,
        seed: Option<u64>,
        windows: usize,
    ) -> Result<(), EarlyExit> {
        for window in 0..windows {
            for step in 0.. {
                let mut schedule = base.clone();
                schedule.injections.insert(window, step);
                let taken = self.attempt(schedule, seed)?.trace.schedule;
                if !taken.injections.contains_key(&window) {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Tries every schedule of up to `bound` departures, fewest first, with the injections at every
    /// combination of steps. Returns whether those were all the schedules there are.
    pub(super) fn every_schedule(&mut self, jitter: u64, bound: usize) -> Result<bool, EarlyExit> {
        let root = Schedule {
            jitter,
            ..Schedule::default()
        };
        let mut frontier = Frontier {
            parents: VecDeque::new(),
            bound,
            is_complete: true,
        };
        self.with_every_injection(root, &mut frontier)?;
        while let Some(parent) = frontier.parents.pop_front() {
            // Running a parent again costs less than storing the choice points of every parent.
            let points = self.attempt(parent.clone(), None)?.trace.open_points;
            self.runner.runs -= 1;
            for point in points {
                let ChoicePoint::Order { choice, options } = point else {
                    continue;
                };
                for index in 1..options {
                    let mut schedule = parent.clone();
                    schedule.departures.insert(choice, index);
                    self.with_every_injection(schedule, &mut frontier)?;
                }
            }
        }
        Ok(frontier.is_complete)
    }

    fn with_every_injection(
        &mut self,
        schedule: Schedule,
        frontier: &mut Frontier,
    ) -> Result<(), EarlyExit> {
        let points = self.attempt(schedule.clone(), None)?.trace.open_points;
        if points
            .iter()
            .any(|point| matches!(point, ChoicePoint::Order { .. }))
        {
            if schedule.departures.len() < frontier.bound {
                frontier.parents.push_back(schedule.clone());
            } else {
                frontier.is_complete = false;
            }
        }
        for point in points {
            if let ChoicePoint::Injection { window, step } = point {
                let mut schedule = schedule.clone();
                schedule.injections.insert(window, step);
                self.with_every_injection(schedule, frontier)?;
            }
        }
        Ok(())
    }
}

/// The queue of a breadth-first search over schedules.
struct Frontier {
    /// Schedules that have been run, and can take one more departure.
    parents: VecDeque<Schedule>,
    bound: usize,
    is_complete: bool,
}
