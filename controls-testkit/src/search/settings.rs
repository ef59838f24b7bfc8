//! The `Search` type and its builder methods.

use std::time::Duration;

use crate::sim::LIVELOCK_POLLS;

/// The settings of a search.
///
/// A scenario builds all that it needs on the [`Sim`](crate::Sim) that it is given, and asserts. *Plain order*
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
    pub(super) strategy: Strategy,
    pub(super) max_runs: usize,
    pub(super) time_limit: Option<Duration>,
    pub(super) livelock_polls: usize,
    pub(super) allows_leftovers: bool,
    pub(super) allows_panics: bool,
    pub(super) replay: Option<String>,
    pub(super) is_on_tokio: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Strategy {
    Seeds(u64),
    Exhaustive(usize),
}

impl Search {
    /// A search of plain order and 256 seeds.
    pub fn new() -> Self {
        Self {
            strategy: Strategy::Seeds(256),
            max_runs: 100_000,
            time_limit: None,
            livelock_polls: LIVELOCK_POLLS,
            allows_leftovers: false,
            allows_panics: false,
            replay: None,
            is_on_tokio: false,
        }
    }

    /// Makes each run on [`Sim::on_tokio`](crate::Sim::on_tokio), so that the scenario can be
    /// ordinary tokio code.
    ///
    /// ```
    /// use controls_testkit::{Controller, Search, Service};
    /// use std::time::Duration;
    ///
    /// Search::new().on_tokio().run(|sim| {
    ///     let app = Controller::new(controls_tokio::runtime());
    ///     let poller = Service::new("poller", |cx| async move {
    ///         loop {
    ///             tokio::select! {
    ///                 () = cx.cancelled() => return Ok(()),
    ///                 () = tokio::time::sleep(Duration::from_secs(1)) => {}
    ///             }
    ///         }
    ///     });
    ///     app.register(poller).unwrap();
    ///     app.start().unwrap();
    ///     assert!(sim.stop_anywhere(Duration::from_secs(3), &app).is_clean());
    /// });
    /// ```
    #[cfg(feature = "tokio")]
    pub fn on_tokio(mut self) -> Self {
        self.is_on_tokio = true;
        self
    }

    /// Tries plain order and this many seeds, which vary the order of tasks and the jitter.
    ///
    /// Each [injection](crate::Sim::anywhere) is tried at every step in plain order and under one seed in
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

    /// Ends the search after this many runs, 100,000 by default. The [`Coverage`](crate::Coverage)
    /// then says so.
    pub fn max_runs(mut self, runs: usize) -> Self {
        self.max_runs = runs;
        self
    }

    /// Sets each run's [`time_limit`](crate::Sim::time_limit), which is a week by default. On
    /// tokio the default also ends a `block_on` after 100,000 jumps of the clock.
    pub fn time_limit(mut self, limit: Duration) -> Self {
        self.time_limit = Some(limit);
        self
    }

    /// Sets each run's [`livelock_polls`](crate::Sim::livelock_polls).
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
}

impl Default for Search {
    fn default() -> Self {
        Self::new()
    }
}
