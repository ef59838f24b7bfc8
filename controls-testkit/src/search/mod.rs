//! Runs a scenario under many schedules, and makes a failure small and repeatable.

mod course;
mod explore;
mod fault;
mod quiet;
mod replay;
mod report;
mod shrink;
mod trial;

use std::any::type_name_of_val;
use std::num::NonZeroU32;
use std::time::Duration;

use crate::Sim;
use crate::sim::LIVELOCK_POLLS;
pub use fault::Fault;
use replay::Replay;
pub use report::{Coverage, Finding, FindingKind};
use trial::Trials;

const EFFORT: &str = "CONTROLS_SEARCH";

/// Runs `scenario` under many schedules, as [`Search::new().run(scenario)`](Search::run) does.
///
/// ```
/// use controls_testkit::{Controller, Service, search};
/// use std::time::Duration;
///
/// search(|sim| {
///     let app = Controller::new(sim.runtime());
///     let api = Service::new("api", |cx| async move {
///         cx.cancelled().await;
///         Ok(())
///     });
///     app.register(api).unwrap();
///     app.start().unwrap();
///     assert!(sim.stop_anywhere(Duration::from_secs(1), &app).is_clean());
/// });
/// ```
///
/// # Panics
///
/// If a run fails, with its timeline and the line that replays it.
#[track_caller]
pub fn search(scenario: impl FnMut(&Sim)) -> Coverage {
    Search::new().run(scenario)
}

/// The settings of a search.
///
/// A scenario builds all that it needs on the [`Sim`] that it is given, and asserts. *Plain order*
/// runs tasks in the order in which they became ready, and a *departure* is a step at which another
/// goes first. Timers that are due together wake their tasks together, so their order varies too.
///
/// `CONTROLS_SEARCH=n` in the environment makes every search `n` times as long. `CONTROLS_REPLAY`
/// makes the search that printed its value repeat that one run.
///
/// ```
/// use controls_testkit::Search;
///
/// let coverage = Search::new().exhaustive(2).run(|sim| {
///     (0..3).for_each(|_| sim.runtime().spawn(async {}));
/// });
/// assert!(coverage.is_complete());
/// assert_eq!(coverage.runs(), 6);
/// ```
#[derive(Clone, Debug)]
#[must_use = "a search does nothing until it is run"]
pub struct Search {
    strategy: Strategy,
    max_runs: usize,
    time_limit: Duration,
    livelock_polls: usize,
    allows_leftovers: bool,
    allows_panics: bool,
    replay: Option<String>,
}

#[derive(Clone, Copy, Debug)]
enum Strategy {
    Seeds(u64),
    Exhaustive(usize),
}

impl Search {
    /// A search of plain order and 256 seeds.
    pub fn new() -> Self {
        Self {
            strategy: Strategy::Seeds(256),
            max_runs: 100_000,
            time_limit: Duration::from_secs(7 * 86_400),
            livelock_polls: LIVELOCK_POLLS,
            allows_leftovers: false,
            allows_panics: false,
            replay: None,
        }
    }

    /// Tries plain order and this many seeds, which vary the order of tasks and the jitter.
    ///
    /// Each [injection](Sim::anywhere) is tried at every step in plain order and under one seed in
    /// 16, and at a random step under the others.
    pub fn seeds(mut self, seeds: u64) -> Self {
        self.strategy = Strategy::Seeds(seeds);
        self
    }

    /// Instead of seeds, tries every schedule with up to this many departures, with the injections
    /// at every combination of steps. The jitter is the same in all of them.
    pub fn exhaustive(mut self, departures: usize) -> Self {
        self.strategy = Strategy::Exhaustive(departures);
        self
    }

    /// Ends the search after this many runs, 100,000 by default. The [`Coverage`] then says so.
    pub fn max_runs(mut self, runs: usize) -> Self {
        self.max_runs = runs;
        self
    }

    /// Sets each run's [`Sim::time_limit`], which is a week by default.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = limit;
        self
    }

    /// Sets each run's [`Sim::livelock_polls`].
    pub fn livelock_polls(mut self, polls: usize) -> Self {
        self.livelock_polls = polls;
        self
    }

    /// Lets tasks and units outlive the scenario, which is otherwise a failure.
    pub fn allow_leftovers(mut self) -> Self {
        self.allows_leftovers = true;
        self
    }

    /// Lets a run pass with panics that were caught, as a supervisor catches its child's. Otherwise
    /// any panic is a failure, except those of a [`Script`](crate::Script).
    pub fn allow_panics(mut self) -> Self {
        self.allows_panics = true;
        self
    }

    /// Repeats one run, as `CONTROLS_REPLAY` does, whichever search printed `value`.
    pub fn replay(mut self, value: impl Into<String>) -> Self {
        self.replay = Some(value.into());
        self
    }

    /// Searches, and prints how much was covered to standard error.
    ///
    /// # Panics
    ///
    /// With the report, where [`find`](Search::find) returns one.
    #[track_caller]
    pub fn run(&self, scenario: impl FnMut(&Sim)) -> Coverage {
        match self.find(scenario) {
            Ok(coverage) => {
                eprintln!("{coverage}");
                coverage
            }
            Err(finding) => panic!("{finding}"),
        }
    }

    /// Searches, and returns a failure instead of panicking.
    ///
    /// ```
    /// use controls_testkit::{FindingKind, Search};
    ///
    /// let found = Search::new().find(|sim| sim.block_on(std::future::pending()));
    /// assert_eq!(found.unwrap_err().kind(), FindingKind::Deadlock);
    /// ```
    ///
    /// # Errors
    ///
    /// If a run fails, if the scenario is not deterministic, or if a replay value or
    /// `CONTROLS_SEARCH` cannot be used.
    pub fn find(&self, mut scenario: impl FnMut(&Sim)) -> Result<Coverage, Finding> {
        let id = replay::identify(type_name_of_val(&scenario));
        let bad_setting = |message| Finding::general(FindingKind::BadSetting, message);
        let mut trials = Trials {
            settings: self,
            scenario: &mut scenario,
            is_quiet: true,
            runs: 0,
            polls: 0,
        };
        match self.replay_for(id).map_err(bad_setting)? {
            Some(replay) => course::replay(&mut trials, replay),
            None => course::search(&mut trials, id, effort().map_err(bad_setting)?),
        }
    }

    fn replay_for(&self, id: u32) -> Result<Option<Replay>, String> {
        if let Some(value) = &self.replay {
            return value.parse().map(Some);
        }
        let Some(value) = setting(replay::VARIABLE) else {
            return Ok(None);
        };
        let replay: Replay = value.parse()?;
        if replay.search != id {
            eprintln!(
                "{} is for another search, so this one runs as usual",
                replay::VARIABLE
            );
        }
        Ok((replay.search == id).then_some(replay))
    }
}

impl Default for Search {
    fn default() -> Self {
        Self::new()
    }
}

fn effort() -> Result<u32, String> {
    setting(EFFORT).map_or(Ok(1), |value| {
        value.parse().map(NonZeroU32::get).map_err(|_| {
            format!(
                "{EFFORT} is {value:?}, but must say how many times as long to search, such as 100"
            )
        })
    })
}

/// An empty variable counts as unset.
fn setting(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    let value = replay::unquote(&value.to_string_lossy()).to_owned();
    (!value.is_empty()).then_some(value)
}
