//! Runs a scenario under many schedules, and makes a failure small and repeatable.

mod explore;
mod fault;
mod find;
#[cfg(feature = "tokio")]
mod io_driver;
mod repeat;
mod replay;
mod report;
mod runner;
mod settings;
mod shrink;

use std::any::type_name_of_val;
use std::num::NonZeroU32;

use crate::{FindingKind, Sim};
pub use fault::Fault;
use replay::Replay;
pub use report::{Coverage, Finding};
use runner::Runner;
pub use settings::Search;

const MULTIPLIER_VARIABLE: &str = "CONTROLS_SEARCH";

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

impl Search {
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
    /// If a run fails, if a replay value or `CONTROLS_SEARCH` cannot be used, or if this is called
    /// inside a tokio runtime.
    pub fn find(&self, mut scenario: impl FnMut(&Sim)) -> Result<Coverage, Finding> {
        let id = replay::identify(type_name_of_val(&scenario));
        let bad_setting = |message| Finding::general(FindingKind::BadSetting, message);
        #[cfg(feature = "tokio")]
        if crate::sim::is_inside_other_runtime() {
            return Err(bad_setting(crate::tokio_advice::USE_PLAIN_TEST.to_owned()));
        }
        let mut runner = Runner::new(self, &mut scenario);
        match self.replay_for(id).map_err(bad_setting)? {
            Some(replay) => find::replay(&mut runner, replay),
            None => find::search(&mut runner, id, multiplier().map_err(bad_setting)?),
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

fn multiplier() -> Result<u32, String> {
    setting(MULTIPLIER_VARIABLE).map_or(Ok(1), |value| {
        value.parse().map(NonZeroU32::get).map_err(|_| {
            format!(
                "{MULTIPLIER_VARIABLE} is {value:?}, but must say how many times as long to search, such as 100"
            )
        })
    })
}

/// Reads an environment variable. An empty one counts as unset.
fn setting(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    let value = replay::unquote(&value.to_string_lossy()).to_owned();
    (!value.is_empty()).then_some(value)
}
