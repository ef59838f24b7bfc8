//! Chooses which ready task runs next.

use std::collections::VecDeque;

use super::rng::below;
use super::search_scheduler::SearchScheduler;

/// Makes every scheduling choice of a simulation.
pub(super) enum Scheduler {
    /// Picks a ready task at random, in constant time, and records nothing.
    Seeded(fastrand::Rng),
    /// Follows and records the schedule of one run of a search.
    Search(Box<SearchScheduler>),
}

impl Scheduler {
    pub(super) fn seeded(seed: u64) -> Self {
        Self::Seeded(fastrand::Rng::with_seed(seed))
    }

    /// Takes the slot of the task that runs next.
    pub(super) fn take(&mut self, ready: &mut VecDeque<usize>) -> Option<usize> {
        match self {
            Self::Search(search) => search.take(ready),
            Self::Seeded(_) if ready.len() < 2 => ready.pop_front(),
            Self::Seeded(rng) => ready.swap_remove_front(below(rng, ready.len())),
        }
    }

    /// Whether the action of `Sim::anywhere` is called at this step of its window.
    pub(super) fn injects(&mut self, step: usize) -> bool {
        match self {
            Self::Search(search) => search.injects(step),
            // The number of steps is unknown, so the odds fall with each one to give late steps a
            // chance.
            Self::Seeded(rng) => below(rng, step + 8) == 0,
        }
    }

    pub(super) fn search(&mut self) -> Option<&mut SearchScheduler> {
        match self {
            Self::Search(search) => Some(search),
            Self::Seeded(_) => None,
        }
    }
}
