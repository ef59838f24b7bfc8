//! Chooses, under the owner's lock, what to log and who else has heard of it.

use std::time::Duration;

use tracing::Level;

use super::actions::Actions;
use super::{Locked, Machine, Node};
use crate::driver::log::{Entry, Milestone, Notes};
use crate::machines::reports::{Event, EventKind};
use crate::values::{ChildState, OwnerKind, State};

/// A fleet recovers together, and one line says that well enough.
const RECOVERY_LINE_PERIOD: Duration = Duration::from_secs(10);

impl Node {
    pub(super) fn log_event(&self, event: &Event, locked: &mut Locked, actions: &mut Actions) {
        let is_heard = match event.kind {
            // The terminal failure that follows says the same.
            EventKind::RunFailed { .. } => {
                locked.machine.roster().state(event.id) == Some(ChildState::Failed)
            }
            // This is logged with its delivery, which shows whether anybody hears it.
            EventKind::Failed { .. } => return,
            EventKind::ReportDropped => true,
            // A program may end without stopping its children. Nothing is stuck then.
            EventKind::Aborted | EventKind::Abandoned
                if locked.has_lost_executor && locked.machine.kind() == OwnerKind::Supervisor =>
            {
                true
            }
            // The report has been made without it.
            EventKind::StopError { .. }
                if locked.machine.roster().state(event.id) == Some(ChildState::Abandoned) =>
            {
                false
            }
            EventKind::StopError { .. } | EventKind::Aborted | EventKind::Abandoned => {
                self.stop_has_reader(locked)
            }
            _ => false,
        };
        let mut is_notable = locked.machine.kind() == OwnerKind::Controller && !locked.is_in_fleet;
        if matches!(event.kind, EventKind::Recovered)
            && !locked.is_in_fleet
            && locked.next_recovery_line <= event.at
        {
            (is_notable, locked.next_recovery_line) = (true, event.at + RECOVERY_LINE_PERIOD);
        }
        let held_by = matches!(event.kind, EventKind::Abandoned)
            .then(|| locked.machine.roster().holders(event.id))
            .flatten();
        actions.log(Entry::of(
            event,
            Notes {
                is_notable,
                is_heard,
                held_by,
            },
        ));
    }

    fn stop_has_reader(&self, locked: &mut Locked) -> bool {
        match locked.machine {
            _ if locked.machine.state() < State::Stopping => false,
            _ if locked.parent.is_some() => true,
            Machine::Supervisor(_) => locked.readers.leave_problem(),
            Machine::Controller(_) => self.handle.strong_count() > 0,
        }
    }

    /// Logs what a controller has reached since `before`, a value of [`Machine::milestones`].
    pub(super) fn log_milestones(
        &self,
        before: (State, bool),
        locked: &Locked,
        actions: &mut Actions,
    ) {
        let Machine::Controller(machine) = &locked.machine else {
            return;
        };
        if !before.1 && machine.startup() == Some(&Ok(())) {
            self.log_milestone(Milestone::Ready, locked, actions);
        }
        if let Some(cause) = machine.cause().filter(|_| before.0 < State::Stopping) {
            self.log_milestone(Milestone::Stopping(cause.clone()), locked, actions);
        }
    }

    pub(super) fn log_outcome(&self, locked: &Locked, actions: &mut Actions) {
        if let Machine::Controller(machine) = &locked.machine {
            if let Some(outcome) = machine.outcome() {
                self.log_milestone(Milestone::Stopped(outcome.clone()), locked, actions);
            }
        }
    }

    fn log_milestone(&self, milestone: Milestone, locked: &Locked, actions: &mut Actions) {
        let level = if locked.is_in_fleet {
            Level::DEBUG
        } else {
            Level::INFO
        };
        actions.log(Some(Entry::Milestone(
            level,
            self.path(),
            Box::new(milestone),
        )));
    }
}
