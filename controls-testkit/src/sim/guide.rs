//! Steers one run of a search, and keeps what is needed to repeat or vary it.

use std::collections::{BTreeMap, VecDeque};

use super::schedule::below;

/// One run, told by how it differs from the plain one: tasks run in the order in which they became
/// ready, and each injection comes at the end of its window.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Plan {
    pub(crate) jitter: u64,
    /// For the nth choice between ready tasks, the place in the queue of the one that runs.
    pub(crate) departures: BTreeMap<usize, usize>,
    /// For the nth injection, its step in its window.
    pub(crate) injections: BTreeMap<usize, usize>,
}

/// A place where a run could have gone another way.
#[derive(Clone, Copy)]
pub(crate) enum Fork {
    Order { choice: usize, options: usize },
    Injection { window: usize, step: usize },
}

/// What a run did.
#[derive(Clone, Default)]
pub(crate) struct Trace {
    /// Repeats the run with no help from a seed.
    pub(crate) plan: Plan,
    /// The forks after the last one that was taken, so that no two runs lead to the same plan.
    pub(crate) open_forks: Vec<Fork>,
    /// The steps of each injection's window that came before the injection.
    pub(crate) windows: Vec<usize>,
    pub(crate) polls: usize,
    /// A hash of which task ran at each step and of each move of the clock.
    pub(crate) fingerprint: u64,
}

/// How a seed orders tasks. Each style reaches bugs that the others seldom do.
enum Style {
    Uniform,
    MostlyPlain,
    /// Holds some tasks back for many steps in a row.
    Ranked(u64),
}

pub(crate) struct Guide {
    plan: Plan,
    shuffle: Option<(Style, fastrand::Rng)>,
    choices: usize,
    pub(super) trace: Trace,
}

impl Guide {
    /// With a seed, the order of tasks comes from it and not from the plan.
    pub(crate) fn new(plan: Plan, seed: Option<u64>) -> Self {
        let shuffle = seed.map(|seed| {
            let mut rng = fastrand::Rng::with_seed(seed);
            let style = match seed % 3 {
                0 => Style::MostlyPlain,
                1 => Style::Uniform,
                _ => Style::Ranked(rng.u64(..)),
            };
            (style, rng)
        });
        let mut trace = Trace::default();
        trace.plan.jitter = plan.jitter;
        Self {
            plan,
            shuffle,
            choices: 0,
            trace,
        }
    }

    pub(super) fn take(&mut self, ready: &mut VecDeque<usize>) -> Option<usize> {
        let place = if ready.len() > 1 {
            self.choose(ready)
        } else {
            0
        };
        let slot = ready.remove(place)?;
        self.trace.polls += 1;
        self.witness(slot as u64);
        Some(slot)
    }

    fn choose(&mut self, ready: &VecDeque<usize>) -> usize {
        /// How far down the queue ranks are compared, which keeps a choice cheap in a big run.
        const RANKED: usize = 32;
        let (choice, options) = (self.choices, ready.len());
        self.choices += 1;
        let place = match &mut self.shuffle {
            None => (self.plan.departures.get(&choice)).map_or(0, |&place| place.min(options - 1)),
            // Now and then any task runs, so that one that spins cannot starve the rest.
            Some((style, rng)) => match (style, below(rng, 16)) {
                (Style::Uniform, _) | (_, 0) | (Style::MostlyPlain, 1..4) => below(rng, options),
                (Style::MostlyPlain, _) => 0,
                (Style::Ranked(salt), _) => (0..options.min(RANKED))
                    .min_by_key(|&place| mix(*salt, ready[place] as u64))
                    .unwrap_or(0),
            },
        };
        if place == 0 {
            self.trace.open_forks.push(Fork::Order { choice, options });
        } else {
            self.trace.plan.departures.insert(choice, place);
            self.trace.open_forks.clear();
        }
        place
    }

    pub(super) fn open_window(&mut self) {
        self.trace.windows.push(0);
    }

    pub(super) fn injects(&mut self, step: usize) -> bool {
        let window = self.trace.windows.len() - 1;
        let is_due = self.plan.injections.get(&window) == Some(&step);
        if is_due {
            self.trace.plan.injections.insert(window, step);
            self.trace.open_forks.clear();
        } else {
            self.trace.windows[window] = step + 1;
            self.trace.open_forks.push(Fork::Injection { window, step });
        }
        is_due
    }

    pub(super) fn witness(&mut self, value: u64) {
        self.trace.fingerprint = mix(self.trace.fingerprint, value);
    }
}

/// A hash that is the same on every target and Rust version, as a replay line must be.
pub(crate) fn mix(hash: u64, value: u64) -> u64 {
    fastrand::Rng::with_seed(hash.rotate_left(5) ^ value).u64(..)
}
