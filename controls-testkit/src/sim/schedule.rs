use std::collections::VecDeque;

use super::guide::Guide;

/// Makes every scheduling choice of a simulation.
pub(super) enum Schedule {
    /// Any ready task, in constant time and with no record.
    Seeded(fastrand::Rng),
    /// One run of a search.
    Guided(Box<Guide>),
}

impl Schedule {
    pub(super) fn seeded(seed: u64) -> Self {
        Self::Seeded(fastrand::Rng::with_seed(seed))
    }

    /// Takes the slot of the task that runs next.
    pub(super) fn take(&mut self, ready: &mut VecDeque<usize>) -> Option<usize> {
        match self {
            Self::Guided(guide) => guide.take(ready),
            Self::Seeded(_) if ready.len() < 2 => ready.pop_front(),
            Self::Seeded(rng) => ready.swap_remove_front(below(rng, ready.len())),
        }
    }

    /// Whether an injection happens at this step of its window.
    pub(super) fn injects(&mut self, step: usize) -> bool {
        match self {
            Self::Guided(guide) => guide.injects(step),
            // The window's length is unknown, so the odds fall as it goes on.
            Self::Seeded(rng) => below(rng, step + 8) == 0,
        }
    }

    pub(super) fn guide(&mut self) -> Option<&mut Guide> {
        match self {
            Self::Guided(guide) => Some(guide),
            Self::Seeded(_) => None,
        }
    }
}

/// Drawn as a u64, so that a seed gives the same run on 32-bit targets.
pub(crate) fn below(rng: &mut fastrand::Rng, end: usize) -> usize {
    rng.u64(..end as u64) as usize
}
