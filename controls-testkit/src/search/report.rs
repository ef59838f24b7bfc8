//! The results of a search: its coverage, or the failure that it found.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs, io};

use super::replay::{Replay, VARIABLE};
use super::runner::Execution;
use crate::tokio_advice::{self, USE_ON_TOKIO, USE_PLAIN_TEST};
use crate::{FindingKind, Timeline};

/// How much a search that found nothing has tried.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Coverage {
    pub(super) runs: usize,
    pub(super) extent: Extent,
    /// Whether one schedule was seen to give different runs.
    pub(super) runs_differ: bool,
    /// The most of tokio's tasks that were alive at a stop.
    pub(super) tokio_tasks: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Extent {
    Complete,
    UpTo(usize),
    Seeds(u64),
    OutOfRuns,
    Replay,
}

impl Coverage {
    /// How many schedules were run.
    pub fn runs(&self) -> usize {
        self.runs
    }

    /// Whether every order of tasks was tried, with the injections at every step. Only an
    /// [exhaustive](crate::Search::exhaustive) search can be complete.
    pub fn is_complete(&self) -> bool {
        self.extent == Extent::Complete
    }

    /// Whether [`max_runs`](crate::Search::max_runs) ended the search before it had done all that
    /// was asked.
    pub fn was_cut_short(&self) -> bool {
        self.extent == Extent::OutOfRuns
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed: ", counted(self.runs, "schedule"))?;
        match self.extent {
            Extent::Complete => f.write_str("the search is complete"),
            Extent::UpTo(bound) => {
                let bound = counted(bound, "departure");
                write!(f, "all with up to {bound}, but there are more")
            }
            Extent::Seeds(seeds) => write!(f, "a sample, from plain order and {seeds} seeds"),
            Extent::OutOfRuns => f.write_str("the search was cut short by `max_runs`"),
            Extent::Replay => f.write_str("a replay, which no longer fails"),
        }?;
        if self.runs_differ {
            f.write_str(
                ". Runs of one schedule differ, through randomness that the search does not own",
            )?;
        }
        match self.tokio_tasks {
            0 => Ok(()),
            most => write!(
                f,
                ". Of tokio's tasks, up to {most} were still alive at the stop"
            ),
        }
    }
}

/// A failed search. `Display` and `Debug` give the whole report.
pub struct Finding {
    kind: FindingKind,
    message: String,
    run: Option<Box<FailingRun>>,
}

struct FailingRun {
    heading: String,
    location: Option<String>,
    replay: Replay,
    timeline: Timeline,
    tokio_tasks: Option<usize>,
    svg: io::Result<PathBuf>,
}

impl Finding {
    /// A finding that is not caused by any one schedule.
    pub(super) fn general(kind: FindingKind, message: String) -> Self {
        let run = None;
        Self { kind, message, run }
    }

    pub(super) fn of_run(heading: String, replay: Replay, execution: Execution) -> Self {
        let failed = execution.failure.expect("only a failed run is reported");
        let mut message = failed.panic.message;
        if tokio_advice::is_missing_runtime(&message) {
            message += &format!("\n{USE_ON_TOKIO}");
        }
        // With the feature, a search refuses to begin inside tokio.
        if cfg!(not(feature = "tokio")) && tokio_advice::is_called_by_tokio() {
            message += &format!("\n{USE_PLAIN_TEST}");
        }
        let is_diagnosis = !matches!(
            failed.kind,
            FindingKind::Panic | FindingKind::Nondeterministic
        );
        let run = FailingRun {
            heading,
            location: failed.panic.location.filter(|_| !is_diagnosis),
            svg: save(&failed.timeline, &replay),
            replay,
            timeline: failed.timeline,
            tokio_tasks: failed.tokio_tasks,
        };
        Self {
            kind: failed.kind,
            message,
            run: Some(Box::new(run)),
        }
    }

    /// What sort of thing went wrong.
    pub fn kind(&self) -> FindingKind {
        self.kind
    }

    /// The panic's message or the diagnosis, without the rest of the report.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// How often the failing run departs from plain order. `None` if no run is to blame.
    pub fn departures(&self) -> Option<usize> {
        Some(self.run.as_ref()?.replay.schedule.departures.len())
    }

    /// The value for `CONTROLS_REPLAY` or [`Search::replay`](crate::Search::replay).
    pub fn replay(&self) -> Option<String> {
        Some(self.run.as_ref()?.replay.to_string())
    }

    /// The picture of the failing run, in `controls-timelines` beside the test's executable.
    pub fn svg_path(&self) -> Option<&Path> {
        self.run.as_ref()?.svg.as_deref().ok()
    }
}

fn save(timeline: &Timeline, replay: &Replay) -> io::Result<PathBuf> {
    let folder = env::current_exe()?.with_file_name("controls-timelines");
    fs::create_dir_all(&folder)?;
    let path = folder.join(format!(
        "{:08x}-{:08x}.svg",
        replay.search, replay.fingerprint
    ));
    fs::write(&path, timeline.to_svg())?;
    Ok(path)
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(run) = &self.run else {
            return f.write_str(&self.message);
        };
        writeln!(f, "{}\n\n{}", run.heading, self.message)?;
        if let Some(location) = &run.location {
            writeln!(f, "  at {location}")?;
        }
        writeln!(f, "\n{}\n", run.timeline.to_string().trim_end())?;
        if let Some(alive) = run.tokio_tasks {
            writeln!(
                f,
                "Of tokio's tasks, {alive} {} still alive at the stop.",
                if alive == 1 { "was" } else { "were" }
            )?;
        }
        match &run.svg {
            Ok(path) => writeln!(f, "Timeline: {}", path.display())?,
            Err(error) => writeln!(f, "The timeline could not be saved: {error}")?,
        }
        write!(f, "To repeat this run, set\n{VARIABLE}={}", run.replay)
    }
}

impl fmt::Debug for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Finding {}
