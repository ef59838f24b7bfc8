//! Measures how often a schedule fails. A scenario may have randomness that the search does not
//! own, as in `tokio::select!`, and then one schedule gives different runs.

use std::fmt;

use super::runner::{Execution, Runner};

/// A failure that repeats exactly this often is taken to be caused by its schedule alone.
const EXACT_RUNS: usize = 16;
/// Otherwise the schedule is run this often, and on until the failure has shown a few times.
const SAMPLE_RUNS: usize = 100;
const FEW_FAILURES: usize = 4;
pub(super) const MAX_RUNS: usize = 2_000;
/// Long runs are repeated less often, so that the repeats take about this many polls at most.
const EXACT_POLLS: usize = 100_000;
pub(super) const MAX_POLLS: usize = 3_000_000;

#[derive(Clone, Copy)]
pub(super) struct Rate {
    pub(super) failures: usize,
    pub(super) runs: usize,
    /// Whether every run took the same steps and failed.
    pub(super) is_exact: bool,
}

impl Rate {
    /// Repeats the schedule of `failing`.
    pub(super) fn measure(runner: &mut Runner<'_>, failing: &Execution) -> Self {
        let mut rate = Self {
            failures: 0,
            runs: 0,
            is_exact: true,
        };
        let first_poll = runner.polls;
        loop {
            let again = runner.run(failing.trace.schedule.clone(), None);
            rate.runs += 1;
            rate.failures += usize::from(again.ends_like(failing));
            rate.is_exact &= again.repeats(failing);
            let polls = runner.polls - first_poll;
            let is_enough = match rate.is_exact {
                true => rate.runs >= EXACT_RUNS || polls >= EXACT_POLLS,
                false => rate.runs >= SAMPLE_RUNS && rate.failures >= FEW_FAILURES,
            };
            if is_enough || rate.runs >= MAX_RUNS || polls >= MAX_POLLS {
                return rate;
            }
        }
    }

    /// How many runs it takes to see the failure, 49 times in 50.
    pub(super) fn runs_to_show(self) -> usize {
        match self.is_exact {
            true => 1,
            false => (4 * self.runs).div_ceil(self.failures.max(1)),
        }
    }
}

/// A sentence for a report, which is empty if the failure repeats exactly.
impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            failures,
            runs,
            is_exact,
        } = *self;
        if is_exact {
            return Ok(());
        }
        write!(
            f,
            "\nThis schedule fails in {failures} of {runs} runs. They differ through randomness \
             that the search does not own, as in a `select!`."
        )
    }
}
