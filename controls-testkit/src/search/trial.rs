//! One run of a scenario.

use super::quiet::{self, Caught};
use super::{FindingKind, Search};
use crate::sim::{Plan, Trace};
use crate::{Sim, Timeline};

pub(super) struct Trial {
    pub(super) trace: Trace,
    pub(super) failure: Option<Failed>,
}

pub(super) struct Failed {
    pub(super) kind: FindingKind,
    pub(super) panic: Caught,
}

impl Trial {
    /// Messages are not compared, since one assertion shows different values in different runs.
    pub(super) fn ends_like(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|trial| {
            let failure = trial.failure.as_ref();
            failure.map(|failed| (failed.kind, &failed.panic.place))
        });
        ours == theirs
    }

    pub(super) fn repeats(&self, other: &Self) -> bool {
        self.trace.fingerprint == other.trace.fingerprint && self.ends_like(other)
    }

    pub(super) fn ending(&self) -> String {
        let failure = self.failure.as_ref();
        failure.map_or("passed".to_owned(), |failed| {
            format!("failed ({})", failed.panic.message)
        })
    }
}

/// Runs a scenario, and counts the work.
pub(super) struct Trials<'a> {
    pub(super) settings: &'a Search,
    pub(super) scenario: &'a mut dyn FnMut(&Sim),
    pub(super) is_quiet: bool,
    pub(super) runs: usize,
    pub(super) polls: usize,
}

impl Trials<'_> {
    pub(super) fn run(&mut self, plan: Plan, seed: Option<u64>) -> Trial {
        self.run_and(plan, seed, |_| ()).0
    }

    pub(super) fn draw(&mut self, plan: Plan) -> (Trial, Timeline) {
        self.run_and(plan, None, |sim| sim.history().timeline())
    }

    /// `look` sees the simulation before its tasks are dropped.
    fn run_and<T>(&mut self, plan: Plan, seed: Option<u64>, look: fn(&Sim) -> T) -> (Trial, T) {
        let sim = Sim::guided(plan, seed)
            .time_limit(self.settings.time_limit)
            .livelock_polls(self.settings.livelock_polls);
        let counts_caught = !self.settings.allows_panics;
        let ended = quiet::catch(self.is_quiet, counts_caught, || {
            (self.scenario)(&sim);
            if !self.settings.allows_leftovers {
                sim.assert_nothing_left();
            }
        });
        let (trace, seen) = (sim.take_trace(), look(&sim));
        // A unit's panic may well end in a deadlock, and is then the better explanation.
        let diagnosis = sim
            .diagnosis()
            .filter(|_| ended.as_ref().is_err_and(|panic| panic.is_last));
        let kind = diagnosis.unwrap_or(FindingKind::Panic);
        let dropped = quiet::catch(self.is_quiet, counts_caught, || drop(sim));
        self.runs += 1;
        self.polls += trace.polls;
        let failure = ended.and(dropped).err().map(|panic| Failed { kind, panic });
        (Trial { trace, failure }, seen)
    }
}
