//! Detects tasks that keep running while virtual time stands still.

use std::collections::BTreeSet;

use super::executor::{Executor, Polled, Poller};

pub(crate) const LIVELOCK_POLLS: usize = 1_000_000;
/// The limit grows by a thousandth for each live task, so that a big fleet has room.
const TASKS_TO_DOUBLE: usize = 1_000;
/// The limit is this many times as high while tasks keep ending. There is still a limit, since each
/// task that ends may have spawned the next.
const FACTOR_WHILE_TASKS_END: usize = 16;
/// The most tasks or units that a report names.
pub(super) const MAX_NAMED: usize = 32;

/// Counts the polls for which time has stood still.
#[derive(Default)]
pub(super) struct PollCounter {
    polls: usize,
    last_ending: usize,
    most_tasks: usize,
}

impl PollCounter {
    /// Counts one poll, and returns whether the count is now over the limit.
    pub(super) fn is_livelock(
        &mut self,
        polled: Polled,
        base_limit: usize,
        executor: &Executor,
    ) -> bool {
        self.polls += 1;
        if polled == Polled::Ended {
            self.last_ending = self.polls;
        }
        self.polls > base_limit && self.is_past_limit(base_limit, executor)
    }

    #[cold]
    fn is_past_limit(&mut self, base_limit: usize, executor: &Executor) -> bool {
        self.most_tasks = self.most_tasks.max(executor.live_tasks());
        let for_tasks = base_limit.saturating_mul(self.most_tasks) / TASKS_TO_DOUBLE;
        let limit = base_limit.saturating_add(for_tasks);
        self.polls - self.last_ending > limit || self.polls / FACTOR_WHILE_TASKS_END > limit
    }
}

/// The tasks that take part in a livelock. They are collected over several polls, since tasks that
/// wake each other are never ready at the same time.
#[derive(Default)]
pub(super) struct BusyTasks {
    pub(super) names: BTreeSet<String>,
    polls: usize,
}

impl BusyTasks {
    /// Adds the tasks that are ready now, and returns whether enough polls have been sampled.
    #[cold]
    pub(super) fn sample(&mut self, poller: &Poller<'_>) -> bool {
        self.names.extend(poller.ready_labels(MAX_NAMED));
        self.polls += 1;
        self.polls > 2 * MAX_NAMED
    }
}
