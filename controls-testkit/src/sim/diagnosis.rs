//! Says by name why a run cannot go on.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Sim;
use super::executor::{Runner, Turn};
use crate::FindingKind;

pub(crate) const LIVELOCK_POLLS: usize = 1_000_000;
/// The limit grows by a thousandth for each live task, so that a big fleet has room.
const TASKS_TO_DOUBLE: usize = 1_000;
/// Tasks that end are a sign of progress, but no proof: each may have spawned the next.
const ALLOWANCE_FOR_ENDINGS: usize = 16;
const MOST_NAMED: usize = 32;
pub(super) const MAIN: &str = "the future in block_on";

/// Counts the polls for which time has stood still.
#[derive(Default)]
pub(super) struct Standstill {
    polls: usize,
    last_ending: usize,
    most_tasks: usize,
}

impl Standstill {
    /// Counts one poll, and says whether it is one too many.
    #[inline]
    pub(super) fn is_livelock(&mut self, turn: Turn, sim: &Sim) -> bool {
        self.polls += 1;
        if turn == Turn::Ended {
            self.last_ending = self.polls;
        }
        self.polls > sim.livelock_polls && self.is_past_allowance(sim)
    }

    #[cold]
    fn is_past_allowance(&mut self, sim: &Sim) -> bool {
        self.most_tasks = self.most_tasks.max(sim.live_tasks());
        let for_tasks = sim.livelock_polls.saturating_mul(self.most_tasks) / TASKS_TO_DOUBLE;
        let limit = sim.livelock_polls.saturating_add(for_tasks);
        self.polls - self.last_ending > limit || self.polls / ALLOWANCE_FOR_ENDINGS > limit
    }
}

impl Sim {
    /// Runs what is ready, and checks that every task has ended. A search does this after each run.
    ///
    /// # Panics
    ///
    /// If a task or a unit is left alive. The message names them.
    #[track_caller]
    pub fn assert_nothing_left(&self) {
        self.run_until_idle();
        if self.live_tasks() > 0 {
            let mut what = format!("these never ended:{}", self.list_tasks());
            let units = self.history.iter().flat_map(|history| history.live_units());
            let units: Vec<_> = units.take(MOST_NAMED).collect();
            if !units.is_empty() {
                what += &format!("\nThe units among them: {}", units.join(", "));
            }
            self.diagnose(FindingKind::LeftAlive, &what);
        }
    }

    #[track_caller]
    pub(super) fn report_deadlock(&self) -> ! {
        let why = match self.patience {
            None => "nothing is ready and no timer is set".to_owned(),
            Some(patience) => {
                format!("time moves only by hand, and no thread woke a task in {patience:?}")
            }
        };
        let what = format!("{why}. Waiting:\n  {MAIN}{}", self.list_tasks());
        self.diagnose(FindingKind::Deadlock, &what)
    }

    #[track_caller]
    pub(super) fn report_time_limit(&self, limit: Duration) -> ! {
        let tasks = self.list_tasks();
        let what = format!("the run would pass its `time_limit` of {limit:?}. Alive:{tasks}");
        self.diagnose(FindingKind::TimeLimit, &what)
    }

    /// `busy` names the tasks that were ready in the last polls.
    #[track_caller]
    pub(super) fn report_livelock(&self, busy: &BTreeSet<String>) -> ! {
        let names = busy.iter().take(MOST_NAMED).cloned().collect();
        let what = format!(
            "time stood still for over {} polls (if that is honest work, raise `livelock_polls`). \
             Always ready:{}",
            self.livelock_polls,
            list(names, busy.len()),
        );
        self.diagnose(FindingKind::Livelock, &what)
    }

    fn list_tasks(&self) -> String {
        list(self.executor.labels(MOST_NAMED), self.live_tasks())
    }

    #[track_caller]
    fn diagnose(&self, kind: FindingKind, what: &str) -> ! {
        self.diagnosis.get_or_init(|| kind);
        let elapsed = self.elapsed();
        // In a search the seed alone does not repeat the run.
        let seed = (!self.is_guided).then(|| format!(" with seed {}", self.seed));
        panic!(
            "{kind} after {elapsed:?}{}: {what}",
            seed.unwrap_or_default()
        );
    }
}

/// Watches the last polls of a livelock, since tasks that wake each other are not ready together.
#[derive(Default)]
pub(super) struct Suspects {
    pub(super) names: BTreeSet<String>,
    polls: usize,
}

impl Suspects {
    /// Says whether enough polls have been seen.
    #[cold]
    pub(super) fn watch(&mut self, runner: &Runner<'_>) -> bool {
        self.names.extend(runner.ready_labels(MOST_NAMED));
        self.polls += 1;
        self.polls > 2 * MOST_NAMED
    }
}

fn list(mut names: Vec<String>, total: usize) -> String {
    if let more @ 1.. = total.saturating_sub(MOST_NAMED) {
        names.push(format!("and {more} more"));
    }
    names.iter().flat_map(|name| ["\n  ", name]).collect()
}
