/// Makes every scheduling choice of a simulation.
pub(super) struct Schedule(fastrand::Rng);

impl Schedule {
    pub(super) fn seeded(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// Picks one of `options`, which is at least 1. Always picking 0 is first in, first out.
    pub(super) fn choose(&mut self, options: usize) -> usize {
        if options == 1 {
            return 0;
        }
        // Drawn as a u64, so that a seed gives the same run on 32-bit targets.
        self.0.u64(..options as u64) as usize
    }
}
