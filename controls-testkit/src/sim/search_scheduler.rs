//! Schedules one run of a search, and records what is needed to repeat or vary it.

use std::collections::{BTreeMap, VecDeque};

use super::rng::{below, mix};

/// The choices of one run, stored as their differences from plain order. In plain order, tasks run
/// in the order in which they became ready, and each injection (the action of `Sim::anywhere`)
/// comes at the end of its window.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Schedule {
    /// The seed for the jitter of backoffs.
    pub(crate) jitter: u64,
    /// Maps the number of a choice between ready tasks to the queue index of the task that runs.
    pub(crate) departures: BTreeMap<usize, usize>,
    /// Maps the number of an injection to the step of its window at which it happens.
    pub(crate) injections: BTreeMap<usize, usize>,
}

/// A point at which a run could have made another choice.
#[derive(Clone, Copy)]
pub(crate) enum ChoicePoint {
    Order { choice: usize, options: usize },
    Injection { window: usize, step: usize },
}

/// What a run did.
#[derive(Clone, Default)]
pub(crate) struct Trace {
    /// The choices that were made, which repeat the run without its seed.
    pub(crate) schedule: Schedule,
    /// The choice points after the last choice that differed from plain order. A search varies only
    /// these, so that it never reaches one schedule twice.
    pub(crate) open_points: Vec<ChoicePoint>,
    /// For each injection, how many steps of its window came before it.
    pub(crate) windows: Vec<usize>,
    pub(crate) polls: usize,
    /// A hash of which task ran at each step and of each move of the clock.
    pub(crate) fingerprint: u64,
}

/// How a seed orders tasks. Each way finds bugs that the others seldom do.
enum RandomOrder {
    Uniform,
    MostlyPlain,
    /// Gives each task a fixed random priority, which delays some tasks for many steps in a row.
    ByPriority(u64),
}

pub(super) struct SearchScheduler {
    schedule: Schedule,
    random: Option<(RandomOrder, fastrand::Rng)>,
    choices: usize,
    pub(super) trace: Trace,
}

impl SearchScheduler {
    /// With a seed, the order of tasks comes from the seed and not from `schedule`.
    pub(super) fn new(schedule: Schedule, seed: Option<u64>) -> Self {
        let random = seed.map(|seed| {
            let mut rng = fastrand::Rng::with_seed(seed);
            let order = match seed % 3 {
                0 => RandomOrder::MostlyPlain,
                1 => RandomOrder::Uniform,
                _ => RandomOrder::ByPriority(rng.u64(..)),
            };
            (order, rng)
        });
        let mut trace = Trace::default();
        trace.schedule.jitter = schedule.jitter;
        Self {
            schedule,
            random,
            choices: 0,
            trace,
        }
    }

    pub(super) fn take(&mut self, ready: &mut VecDeque<usize>) -> Option<usize> {
        let index = if ready.len() > 1 {
            self.choose(ready)
        } else {
            0
        };
        let slot = ready.remove(index)?;
        self.count_poll(slot);
        Some(slot)
    }

    pub(super) fn count_poll(&mut self, slot: usize) {
        self.trace.polls += 1;
        self.hash_step(slot as u64);
    }

    fn choose(&mut self, ready: &VecDeque<usize>) -> usize {
        /// Only this many tasks are compared by priority, which keeps a choice cheap in a big run.
        const MAX_COMPARED: usize = 32;
        let (choice, options) = (self.choices, ready.len());
        self.choices += 1;
        let index = match &mut self.random {
            None => {
                (self.schedule.departures.get(&choice)).map_or(0, |&index| index.min(options - 1))
            }
            // Now and then any task runs, so that one that spins cannot starve the rest.
            Some((order, rng)) => match (order, below(rng, 16)) {
                (RandomOrder::Uniform, _) | (_, 0) | (RandomOrder::MostlyPlain, 1..4) => {
                    below(rng, options)
                }
                (RandomOrder::MostlyPlain, _) => 0,
                (RandomOrder::ByPriority(salt), _) => (0..options.min(MAX_COMPARED))
                    .min_by_key(|&index| mix(*salt, ready[index] as u64))
                    .unwrap_or(0),
            },
        };
        if index == 0 {
            self.trace
                .open_points
                .push(ChoicePoint::Order { choice, options });
        } else {
            self.trace.schedule.departures.insert(choice, index);
            self.trace.open_points.clear();
        }
        index
    }

    pub(super) fn open_window(&mut self) {
        self.trace.windows.push(0);
    }

    pub(super) fn injects(&mut self, step: usize) -> bool {
        let window = self.trace.windows.len() - 1;
        let is_due = self.schedule.injections.get(&window) == Some(&step);
        if is_due {
            self.trace.schedule.injections.insert(window, step);
            self.trace.open_points.clear();
        } else {
            self.trace.windows[window] = step + 1;
            self.trace
                .open_points
                .push(ChoicePoint::Injection { window, step });
        }
        is_due
    }

    pub(super) fn hash_step(&mut self, value: u64) {
        self.trace.fingerprint = mix(self.trace.fingerprint, value);
    }
}
