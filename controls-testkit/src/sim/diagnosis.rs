//! Panics with the reason that a run cannot go on, and the names of the tasks involved.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::executor::MAIN_LABEL;
use super::livelock::MAX_NAMED;
use super::simulation::Sim;
use crate::FindingKind;

impl Sim {
    #[track_caller]
    pub(super) fn report_left_alive(&self) -> ! {
        let mut what = format!("these never ended:{}", self.list_tasks());
        let units = self.history.iter().flat_map(|history| history.live_units());
        let units: Vec<_> = units.take(MAX_NAMED).collect();
        if !units.is_empty() {
            what += &format!("\nThe units among them: {}", units.join(", "));
        }
        self.diagnose(FindingKind::LeftAlive, &what)
    }

    #[track_caller]
    pub(super) fn report_deadlock(&self) -> ! {
        let why = match self.patience {
            None => "nothing is ready and no timer is set".to_owned(),
            Some(patience) => {
                format!("time moves only by hand, and no thread woke a task in {patience:?}")
            }
        };
        let what = format!("{why}. Waiting:\n  {MAIN_LABEL}{}", self.list_all_tasks());
        self.diagnose(FindingKind::Deadlock, &what)
    }

    #[track_caller]
    pub(super) fn report_blocked(&self, waited: Duration) -> ! {
        self.was_blocked.store(true, Ordering::Relaxed);
        let what = format!(
            "time stands still while `spawn_blocking` work or a `blocking` unit runs, and some has run \
             for {waited:?} of real time with nothing else to do. It cannot wait for a task that \
             sleeps, and a unit should wait in `wait_for_cancel_timeout`. Alive:{}",
            self.list_all_tasks()
        );
        self.diagnose(FindingKind::Deadlock, &what)
    }

    #[track_caller]
    pub(super) fn report_time_limit(&self, limit: Duration) -> ! {
        let tasks = self.list_all_tasks();
        let what = format!("the run would pass its `time_limit` of {limit:?}. Alive:{tasks}");
        self.diagnose(FindingKind::TimeLimit, &what)
    }

    #[track_caller]
    pub(super) fn report_endless_wait(&self, jumps: usize) -> ! {
        self.was_blocked.store(true, Ordering::Relaxed);
        let what = format!(
            "`block_on` still waits after {jumps} jumps of the clock (if that is honest work, set a \
             `time_limit`). Alive:{}",
            self.list_all_tasks()
        );
        self.diagnose(FindingKind::TimeLimit, &what)
    }

    /// `busy` names the tasks that were ready in the last polls.
    #[track_caller]
    pub(super) fn report_livelock(&self, busy: &BTreeSet<String>) -> ! {
        let names = busy.iter().take(MAX_NAMED).cloned().collect();
        let what = format!(
            "time stood still for over {} polls (if that is honest work, raise `livelock_polls`). \
             Always ready:{}",
            self.livelock_polls,
            list(names, busy.len()),
        );
        self.diagnose(FindingKind::Livelock, &what)
    }

    fn list_tasks(&self) -> String {
        let mut labels = self.executor.labels(MAX_NAMED + self.own_tasks());
        labels.drain(..self.own_tasks());
        list(labels, self.live_tasks())
    }

    /// Like `list_tasks`, with a line for tokio's tasks, which have no names.
    fn list_all_tasks(&self) -> String {
        match self.engine.as_ref().map_or(0, |engine| engine.live_tasks()) {
            0 => self.list_tasks(),
            alive => format!("{}\n  {alive} of tokio's tasks", self.list_tasks()),
        }
    }

    #[track_caller]
    fn diagnose(&self, kind: FindingKind, what: &str) -> ! {
        self.diagnosis.get_or_init(|| kind);
        let elapsed = self.elapsed();
        // In a search the seed alone does not repeat the run.
        let seed = (!self.is_in_search).then(|| format!(" with seed {}", self.seed));
        panic!(
            "{kind} after {elapsed:?}{}: {what}",
            seed.unwrap_or_default()
        );
    }
}

fn list(mut names: Vec<String>, total: usize) -> String {
    if let more @ 1.. = total.saturating_sub(MAX_NAMED) {
        names.push(format!("and {more} more"));
    }
    names.iter().flat_map(|name| ["\n  ", name]).collect()
}
