//! A test case as plain data: an owner's settings, and the calls made on it.

use std::time::Duration;

pub(crate) const NEVER: Duration = Duration::MAX;

/// Tells apart the units of a case, namesakes included.
pub(crate) type Tag = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Supervisor,
    Controller,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    /// Everything comes to rest after each call, and no two timers are due together, so there is
    /// one right answer.
    Predicted,
    /// No rest, many ties, jitter, bound services and nested owners. Only the invariants apply.
    Racing,
}

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub(crate) seed: u64,
    pub(crate) mode: Mode,
    pub(crate) settings: Settings,
    pub(crate) calls: Vec<Call>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) kind: Kind,
    pub(crate) shutdown_timeout: Duration,
    pub(crate) drain_delay: Duration,
    pub(crate) start_timeout: Duration,
    pub(crate) stop_on_failure: bool,
    pub(crate) by_dependencies: bool,
    pub(crate) start_limit: Option<(u32, Duration)>,
    pub(crate) restart_limit: Option<(u32, Duration)>,
    pub(crate) max_running: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) enum Call {
    /// `attach` or `register`.
    Add(Box<Unit>),
    Start,
    Detach(Target, Wait),
    Replace(Box<Unit>, Wait),
    Reconcile(Vec<Unit>, Wait),
    RetryNow(Target),
    RetryAllNow,
    /// A controller takes no budget.
    Stop(Wait),
    StopWhen(Duration),
    /// Through the context of the latest run that is still alive.
    RequestShutdown,
    Restart(&'static str),
    Pause(&'static str, Duration),
    Resume(&'static str),
    DropHandle,
    /// Empties `failures()`, and subscribes the first time.
    ReadFailures,
    Reports,
    Pass(Duration),
    /// Lets some tasks run, but perhaps not all.
    Yield(u8),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    Name(&'static str),
    Id(Tag),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Wait {
    pub(crate) budget: Duration,
    /// If not, the future is dropped unpolled.
    pub(crate) awaited: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Unit {
    pub(crate) tag: Tag,
    pub(crate) name: &'static str,
    /// Repeated for as long as the unit is restarted.
    pub(crate) runs: Vec<Run>,
    pub(crate) traits: Vec<Trait>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub(crate) lasts: Duration,
    pub(crate) ending: Ending,
    /// How long it takes to return `Ok` once cancelled.
    pub(crate) winds_down: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ending {
    Ok,
    Error,
    ValidError,
    Permanent,
    Panic,
}

/// A list of these, in place of fields, keeps a shrunk unit short to read.
#[derive(Clone, Debug)]
pub(crate) enum Trait {
    Once,
    Setup,
    /// Each of its runs is a job of that period.
    Every(Duration),
    /// Each run spawns a subtask that lasts so long.
    Spawns(Duration),
    /// The same, with `spawn_background`.
    SpawnsInBackground(Duration),
    /// Each run starts a thread that cannot be stopped, and lasts so long.
    Holds(Duration),
    Policy(Policy),
    Hook(Duration),
    StopTimeout(Duration),
    ReadyAfter(Duration),
    RunTimeout(Duration),
    /// It runs under a condition that flips with that period, a few times.
    RunWhile(Duration),
    DetachWhenDone,
    Revision(u64),
    RecoverPanics,
    DependsOn(&'static str),
    BoundTo(&'static str),
    Nests(Settings, Vec<Unit>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    pub(crate) always: bool,
    pub(crate) max_restarts: u32,
    pub(crate) backoff: (Duration, Duration),
    pub(crate) jitter: f64,
    pub(crate) reset_after: Duration,
    pub(crate) at_most: Option<(u32, Duration)>,
}

/// `find!(unit, Hook(d) => *d)` is the value of a unit's trait, and `find!(unit, Once)` whether it has one.
macro_rules! find {
    ($unit:expr, $pattern:pat => $value:expr) => {
        $unit.traits.iter().find_map(|found| {
            use $crate::case::Trait::*;
            match found {
                $pattern => Some($value),
                _ => None,
            }
        })
    };
    ($unit:expr, $pattern:pat) => {
        $crate::case::find!($unit, $pattern => ()).is_some()
    };
}
pub(crate) use find;

impl Unit {
    /// `index` counts from 0.
    pub(crate) fn run(&self, index: usize) -> Run {
        self.runs[index % self.runs.len()]
    }

    pub(crate) fn revision(&self) -> u64 {
        find!(self, Revision(revision) => *revision).unwrap_or_default()
    }

    pub(crate) fn members(&self) -> &[Unit] {
        find!(self, Nests(_, units) => units.as_slice()).unwrap_or_default()
    }

    /// This unit and all beneath it.
    pub(crate) fn family(&self) -> Vec<&Unit> {
        let beneath = self.members().iter().flat_map(Unit::family);
        std::iter::once(self).chain(beneath).collect()
    }
}
