//! Ending a process that has not ended by itself.

use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use controls_core::report::TreeUnit;
use controls_core::support::{has_panicked, units_being_polled};
use controls_core::{ChildState, Monitor, Outcome, State, StopKind, Tree};

use crate::listing::listing;

/// The time after the shutdown budget for a controller to abandon its stuck units and for `main` to
/// return. With [`STDERR_TIMEOUT`] it stays under the second that `run` promises.
pub(super) const GRACE: Duration = Duration::from_millis(500);

/// How long to wait for the explanation to be written before exiting.
const STDERR_TIMEOUT: Duration = Duration::from_millis(150);

/// A call of `run` whose process should have been gone by now.
pub(super) struct Overdue {
    pub(super) monitor: Monitor,
    pub(super) budget: Duration,
    /// What `run` returned, if it did.
    pub(super) outcome: Option<Outcome>,
}

/// Exits at once. It runs no exit handler and flushes nothing, since either can block. It does not
/// raise the signal again, which would not end PID 1.
pub(super) fn now(code: i32) -> ! {
    #[cfg(all(unix, feature = "program"))]
    crate::program::kill_all();
    signal_hook::low_level::exit(code)
}

pub(super) fn overdue(run: Overdue) -> ! {
    let code = run.exit_code();
    let (writing, written) = mpsc::channel::<()>();
    // Writing can block, and so can a user's `Display`, so another thread does both. If that thread
    // cannot start, the process exits without a message.
    _ = thread::Builder::new().spawn(move || {
        _ = io::stderr().write_all(run.explanation().as_bytes());
        drop(writing);
    });
    _ = written.recv_timeout(STDERR_TIMEOUT);
    now(code.into())
}

impl Overdue {
    fn exit_code(&self) -> u8 {
        match &self.outcome {
            Some(outcome) => outcome.exit_code().max(1),
            None if has_panicked(&self.monitor) => 101,
            None => 1,
        }
    }

    fn explanation(&self) -> String {
        let mut text = format!(
            "Error: ending the process, which has outlasted its shutdown budget of {:?}",
            self.budget
        );
        let tree = self.monitor.tree();
        let live_units = live_units(&tree);
        if self.monitor.state() < State::Stopped {
            text += "; the executor is stuck, in code that blocks or never yields";
            let busy = units_being_polled(&self.monitor);
            if !busy.is_empty() {
                text += &format!(
                    "; held by {}",
                    listing(busy.iter().map(|unit| format!("{:?}", unit.to_string())))
                );
            }
        } else if live_units.is_empty() && self.outcome.as_ref().is_none_or(all_ended_in_time) {
            text += "; no unit is left, so a blocking job or the code after `run` held it";
        }
        if !live_units.is_empty() {
            text += &format!(
                "; not stopped: {}",
                listing(live_units.iter().map(describe))
            );
        }
        if let Some(outcome) = &self.outcome {
            text += &format!("; the controller {outcome}");
        }
        text + "\n"
    }
}

/// Whether every stop was clean. An aborted unit may have left work running that the tree no longer
/// shows.
fn all_ended_in_time(outcome: &Outcome) -> bool {
    let mut stops = outcome.stops().iter();
    stops.all(|stop| stop.kind == StopKind::Clean)
}

/// The units that have not ended, with the likeliest to be at fault first.
fn live_units(tree: &Tree) -> Vec<TreeUnit> {
    let states = [
        ChildState::Abandoned,
        ChildState::Stopping,
        ChildState::Running,
    ];
    let in_state = |state| tree.iter().filter(move |unit| unit.status.state == state);
    states.into_iter().flat_map(in_state).collect()
}

fn describe(unit: &TreeUnit) -> String {
    let path = unit.owner.join(&unit.status.name).to_string();
    format!("{path:?} ({})", unit.status.state)
}
