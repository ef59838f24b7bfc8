//! Chooses, under the owner's lock, what to log and whether the application learns of it otherwise.

use std::time::Duration;

use tracing::Level;

use super::effects::Effects;
use super::{Locked, Machine, Owner};
use crate::driver::log::{Entry, EventContext, Milestone, Problem};
use crate::machines::reports::{Event, EventKind, Failure};
use crate::values::{BoxError, ChildState, Instant, OwnerKind, State};

/// Many children recover together, and one line says that well enough.
const RECOVERY_LINE_PERIOD: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(in crate::driver) struct LogState {
    /// The executor has dropped a task of this owner's, as it does when `main` returns.
    pub(in crate::driver) has_lost_executor: bool,
    /// It runs beneath a supervisor, which may have very many like it.
    pub(super) is_beneath_supervisor: bool,
    /// Until then, the recoveries of its children are logged only at `DEBUG`.
    next_recovery_line: Instant,
    /// The futures that wait for a supervisor's stop report.
    pub(super) report_readers: usize,
    /// A problem has been left to them, and none of them has read the report yet.
    pub(super) has_unread_problem: bool,
}

pub(super) fn event(owner: &Owner, locked: &mut Locked, event: &Event) -> Option<Entry> {
    let status = |locked: &Locked| locked.machine.units().status_of(event.id);
    let is_in = |locked: &Locked, state| status(locked).is_some_and(|unit| unit.state == state);
    let kind = locked.machine.kind();
    let is_reported = match event.kind {
        // This is logged with its delivery, which shows whether anybody reads it.
        EventKind::Failed { .. } => return None,
        // The terminal failure that follows says the same.
        EventKind::RunFailed { .. } => is_in(locked, ChildState::Failed),
        EventKind::ReportDropped => true,
        // A program may end without stopping its children. Nothing is stuck then.
        EventKind::Aborted | EventKind::Abandoned
            if locked.log.has_lost_executor && kind == OwnerKind::Supervisor =>
        {
            true
        }
        // The report has been made without it.
        EventKind::StopError { .. } if is_in(locked, ChildState::Abandoned) => false,
        EventKind::StopError { .. } | EventKind::Aborted | EventKind::Abandoned => {
            leave_to_stop_report(owner, locked)
        }
        _ => false,
    };
    let held_by = matches!(event.kind, EventKind::Abandoned)
        .then(|| status(locked)?.held_by)
        .flatten();
    let log = &mut locked.log;
    let mut is_notable = kind == OwnerKind::Controller && !log.is_beneath_supervisor;
    if matches!(event.kind, EventKind::Recovered)
        && !log.is_beneath_supervisor
        && log.next_recovery_line <= event.at
    {
        (is_notable, log.next_recovery_line) = (true, event.at + RECOVERY_LINE_PERIOD);
    }
    Entry::of(
        event,
        EventContext {
            is_notable,
            is_reported,
            held_by,
        },
    )
}

/// Returns whether a problem of the stop will be in a report that somebody can read.
fn leave_to_stop_report(owner: &Owner, locked: &mut Locked) -> bool {
    match locked.machine {
        _ if locked.machine.state() < State::Stopping => false,
        _ if locked.nesting.parent_unit().is_some() => true,
        Machine::Supervisor(_) => {
            locked.log.has_unread_problem |= locked.log.report_readers > 0;
            locked.log.report_readers > 0
        }
        Machine::Controller(_) => owner.handle.strong_count() > 0,
    }
}

pub(super) fn failure(owner: &Owner, failure: &Failure, has_reader: bool) -> Entry {
    let problem =
        Problem::new(Level::ERROR, "failed for good").unit(owner.path().join(&failure.name));
    Entry::Problem(Box::new(
        problem
            .error(failure.error.clone())
            .reported_elsewhere(has_reader),
    ))
}

/// Logs what a controller has reached since `before`, a value of [`Machine::milestones`].
pub(super) fn milestones(
    owner: &Owner,
    locked: &Locked,
    before: (State, bool),
    effects: &mut Effects,
) {
    let Machine::Controller(machine) = &locked.machine else {
        return;
    };
    if !before.1 && machine.startup() == Some(&Ok(())) {
        effects.log(Some(milestone(owner, locked, Milestone::Ready)));
    }
    if let Some(cause) = machine.cause().filter(|_| before.0 < State::Stopping) {
        effects.log(Some(milestone(
            owner,
            locked,
            Milestone::Stopping(cause.clone()),
        )));
    }
}

pub(super) fn stopped(owner: &Owner, locked: &mut Locked, effects: &mut Effects) {
    effects.log(match &locked.machine {
        Machine::Controller(machine) => (machine.outcome())
            .map(|outcome| milestone(owner, locked, Milestone::Stopped(outcome.clone()))),
        Machine::Supervisor(_) => unread_report(locked),
    });
}

/// A supervisor's stop report, if problems were left to readers that have gone.
pub(super) fn unread_report(locked: &mut Locked) -> Option<Entry> {
    let is_unread = locked.log.has_unread_problem && locked.log.report_readers == 0;
    let report = locked
        .machine
        .supervisor()
        .report()
        .filter(|_| is_unread)?
        .clone();
    locked.log.has_unread_problem = false;
    let problem = Problem::new(Level::WARN, "unclean stop").error(BoxError::from(report));
    Some(Entry::Problem(Box::new(problem)))
}

fn milestone(owner: &Owner, locked: &Locked, milestone: Milestone) -> Entry {
    let level = if locked.log.is_beneath_supervisor {
        Level::DEBUG
    } else {
        Level::INFO
    };
    Entry::Milestone(level, owner.path(), Box::new(milestone))
}
