//! Runs a scenario under one schedule at a time.

use super::panic_hook::{self, CaughtPanic};
use super::settings::Search;
use crate::sim::{Schedule, Trace};
use crate::{FindingKind, Sim, Timeline};

/// The result of one run of a scenario.
pub(super) struct Execution {
    pub(super) trace: Trace,
    pub(super) failure: Option<ExecutionFailure>,
}

pub(super) struct ExecutionFailure {
    pub(super) kind: FindingKind,
    pub(super) panic: CaughtPanic,
}

impl Execution {
    /// Whether both passed, or both failed in the same way at the same line. Messages are not
    /// compared, since one assertion shows different values in different runs.
    pub(super) fn ends_like(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|execution| {
            let failure = execution.failure.as_ref();
            failure.map(|failed| (failed.kind, &failed.panic.location))
        });
        ours == theirs
    }

    pub(super) fn repeats(&self, other: &Self) -> bool {
        self.trace.fingerprint == other.trace.fingerprint && self.ends_like(other)
    }

    pub(super) fn describe_result(&self) -> String {
        let failure = self.failure.as_ref();
        failure.map_or("passed".to_owned(), |failed| {
            format!("failed ({})", failed.panic.message)
        })
    }
}

/// Runs a scenario, and counts the runs and polls so that a search can limit them.
pub(super) struct Runner<'a> {
    pub(super) settings: &'a Search,
    pub(super) scenario: &'a mut dyn FnMut(&Sim),
    pub(super) hides_panics: bool,
    pub(super) runs: usize,
    pub(super) polls: usize,
}

impl Runner<'_> {
    pub(super) fn run(&mut self, schedule: Schedule, seed: Option<u64>) -> Execution {
        self.run_and_inspect(schedule, seed, |_| ()).0
    }

    pub(super) fn run_with_timeline(&mut self, schedule: Schedule) -> (Execution, Timeline) {
        self.run_and_inspect(schedule, None, |sim| sim.history().timeline())
    }

    /// `inspect` is called before the simulation's tasks are dropped.
    fn run_and_inspect<T>(
        &mut self,
        schedule: Schedule,
        seed: Option<u64>,
        inspect: fn(&Sim) -> T,
    ) -> (Execution, T) {
        let sim = Sim::for_search(schedule, seed)
            .time_limit(self.settings.time_limit)
            .livelock_polls(self.settings.livelock_polls);
        let counts_caught = !self.settings.allows_panics;
        let ended = panic_hook::catch(self.hides_panics, counts_caught, || {
            (self.scenario)(&sim);
            if !self.settings.allows_leftovers {
                sim.assert_nothing_left();
            }
        });
        let (trace, seen) = (sim.take_trace(), inspect(&sim));
        // A unit's panic often leads to a deadlock. The panic is then reported, since it is the
        // cause.
        let diagnosis = sim
            .diagnosis()
            .filter(|_| ended.as_ref().is_err_and(|panic| panic.is_last));
        let kind = diagnosis.unwrap_or(FindingKind::Panic);
        let dropped = panic_hook::catch(self.hides_panics, counts_caught, || drop(sim));
        self.runs += 1;
        self.polls += trace.polls;
        let failure = ended
            .and(dropped)
            .err()
            .map(|panic| ExecutionFailure { kind, panic });
        (Execution { trace, failure }, seen)
    }
}
