//! Runs a scenario under one schedule at a time.

#[cfg(feature = "tokio")]
use super::io_driver::IoDriver;
use super::settings::Search;
use crate::panic_hook::{self, CaughtPanic};
use crate::sim::{Schedule, Trace};
use crate::{FindingKind, Sim, Timeline};

const DEFAULT_TIME_LIMIT: std::time::Duration = std::time::Duration::from_secs(7 * 86_400);

/// The result of one run of a scenario.
pub(super) struct Execution {
    pub(super) trace: Trace,
    pub(super) failure: Option<ExecutionFailure>,
}

pub(super) struct ExecutionFailure {
    pub(super) kind: FindingKind,
    pub(super) panic: CaughtPanic,
    pub(super) timeline: Timeline,
    /// How many of tokio's tasks were alive at the stop. `None` on a plain `Sim`.
    pub(super) tokio_tasks: Option<usize>,
    /// Whether the diagnosis took a long wait in real time.
    pub(super) was_blocked: bool,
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
    scenario: &'a mut dyn FnMut(&Sim),
    pub(super) hides_panics: bool,
    pub(super) runs: usize,
    pub(super) polls: usize,
    /// The most of tokio's tasks that any run had alive at its stop.
    pub(super) most_tokio_tasks: usize,
    #[cfg(feature = "tokio")]
    io: IoDriver,
}

impl<'a> Runner<'a> {
    pub(super) fn new(settings: &'a Search, scenario: &'a mut dyn FnMut(&Sim)) -> Self {
        Self {
            settings,
            scenario,
            hides_panics: true,
            runs: 0,
            polls: 0,
            most_tokio_tasks: 0,
            #[cfg(feature = "tokio")]
            io: IoDriver::default(),
        }
    }

    pub(super) fn run(&mut self, schedule: Schedule, seed: Option<u64>) -> Execution {
        let mut lacked_io = false;
        #[cfg(feature = "tokio")]
        if self.io.is_off() {
            let execution = self.run_once(schedule.clone(), seed, &mut lacked_io);
            if !lacked_io {
                return execution;
            }
            self.runs -= 1;
            self.io.turn_on();
        }
        self.run_once(schedule, seed, &mut lacked_io)
    }

    fn run_once(
        &mut self,
        schedule: Schedule,
        seed: Option<u64>,
        lacked_io: &mut bool,
    ) -> Execution {
        let sim = self.new_sim(schedule, seed);
        let counts_caught = !self.settings.allows_panics;
        let ended = panic_hook::catch(self.hides_panics, counts_caught, lacked_io, || {
            (self.scenario)(&sim);
            sim.tokio_tasks_at_stop();
            if !self.settings.allows_leftovers {
                sim.assert_nothing_left();
            }
        });
        #[cfg(feature = "tokio")]
        if self.settings.is_on_tokio {
            self.io.learn_from(&sim);
        }
        let (trace, history) = (sim.take_trace(), sim.history());
        let (tokio_tasks, was_blocked) = (sim.tokio_tasks_at_stop(), sim.was_blocked());
        // A unit's panic often leads to a deadlock. The panic is then reported, since it is the
        // cause.
        let diagnosis = sim
            .diagnosis()
            .filter(|_| ended.as_ref().is_err_and(|panic| panic.is_last));
        let describe = |panic| ExecutionFailure {
            kind: diagnosis.unwrap_or(FindingKind::Panic),
            panic,
            timeline: history.timeline(),
            tokio_tasks,
            was_blocked,
        };
        // The timeline is taken before the simulation's tasks are dropped, unless that is what fails.
        let failure = ended.err().map(describe);
        let dropped = panic_hook::catch(self.hides_panics, counts_caught, lacked_io, || drop(sim));
        let failure = failure.or_else(|| dropped.err().map(describe));
        self.runs += 1;
        self.polls += trace.polls;
        self.most_tokio_tasks = self.most_tokio_tasks.max(tokio_tasks.unwrap_or(0));
        Execution { trace, failure }
    }

    fn new_sim(&mut self, schedule: Schedule, seed: Option<u64>) -> Sim {
        let sim = Sim::for_search(schedule, seed)
            .time_limit(self.settings.time_limit.unwrap_or(DEFAULT_TIME_LIMIT))
            .livelock_polls(self.settings.livelock_polls);
        #[cfg(feature = "tokio")]
        if self.settings.is_on_tokio {
            // Applications have tickers, beside which a deadlock would take minutes to last a week.
            const DEFAULT_JUMP_LIMIT: usize = 100_000;
            let mut sim = sim.with_tokio(self.io.for_next_run());
            sim.jump_limit = self
                .settings
                .time_limit
                .is_none()
                .then_some(DEFAULT_JUMP_LIMIT);
            return sim;
        }
        sim
    }
}
