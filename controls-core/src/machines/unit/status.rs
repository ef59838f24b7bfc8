//! What others can read of a unit.

use super::{AfterStop, ColdState, Env, FinalState, Permit, Phase, Unit};
use crate::machines::output::Verbosity;
use crate::machines::reports::{ChildStatus, EventKind, Snapshot};
use crate::values::{ChildState, Name, UnitId, WaitReason};

/// What a service's dependencies and dependants need to know about it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::machines) struct Activity {
    pub(in crate::machines) wants_start: bool,
    /// A run or a hook exists, or is about to.
    pub(in crate::machines) active: bool,
    pub(in crate::machines) ready: bool,
    pub(in crate::machines) stopping: bool,
    pub(in crate::machines) has_run: bool,
    /// It has ended permanently with no failure.
    pub(in crate::machines) finished: bool,
    /// It waits for its condition, which is as good as ready for the startup.
    pub(in crate::machines) waits_for: Option<WaitReason>,
    pub(in crate::machines) backs_off: bool,
}

impl Unit {
    #[inline(always)]
    pub(in crate::machines) fn state(&self) -> ChildState {
        match (self.phase, self.final_state) {
            (Phase::Running, None) if !self.has_abandoned_links() => ChildState::Running,
            (Phase::Abandoned, _) => ChildState::Abandoned,
            _ if self.has_abandoned_links() => ChildState::Abandoned,
            (_, Some(FinalState::Failed)) => ChildState::Failed,
            (_, Some(FinalState::Finished))
            | (Phase::Ended | Phase::AwaitingShutdown | Phase::Exited, _) => ChildState::Stopped,
            (Phase::Pending | Phase::Waiting, _) => ChildState::Pending,

            (Phase::Running, _) => ChildState::Running,
            (Phase::Backoff, _) => ChildState::Backoff,
            (Phase::Stopping | Phase::Aborted, _) => ChildState::Stopping,
        }
    }

    pub(in crate::machines) fn status(&self, id: UnitId) -> ChildStatus {
        let state = self.state();
        let brief = ChildStatus::brief(id, self.name.clone(), state, self.since, self.is_ready());
        let Some(cold) = &self.cold else {
            return brief;
        };
        ChildStatus {
            restarts: cold.restarts,
            panics: cold.panics,
            last_error: cold.last_error.clone(),
            next_retry: (state == ChildState::Backoff && !self.awaits_outage())
                .then_some(self.deadline),
            next_turn: self.awaited_turn(),
            missed_turns: cold.jobs.missed_turns,
            in_trouble: self.in_trouble(),
            trouble_beneath: cold.trouble_beneath,
            held_by: self.held_by(),
            detail: self.wait_text().or_else(|| cold.detail.clone()),
            waits_for: self.waits_for(),
            ..brief
        }
    }

    #[inline(always)]
    pub(in crate::machines) fn add_to(&self, snapshot: &mut Snapshot, id: UnitId) {
        match self.cold {
            None => snapshot.push_brief(
                id,
                self.name.clone(),
                self.state(),
                self.since,
                self.is_ready(),
            ),
            Some(_) => snapshot.push(self.status(id)),
        }
    }

    /// Whether it is running, with no trouble, no timer and no links to wait for.
    #[inline(always)]
    pub(in crate::machines) fn is_steady(&self) -> bool {
        let is_quiet = |cold: &ColdState| {
            !cold.jobs.are_in_trouble()
                && !cold.trouble_beneath
                && cold.timer.is_none()
                && cold.held.is_none()
                && cold.steering.is_none()
        };
        self.phase == Phase::Running
            && self.final_state.is_none()
            && self.cold.as_deref().is_none_or(is_quiet)
    }

    pub(super) fn restarts(&self) -> u32 {
        self.read(|cold| cold.restarts)
    }

    pub(in crate::machines) fn is_ready(&self) -> bool {
        self.phase == Phase::Running && self.ready && !self.read(|cold| cold.awaits_nested)
    }

    #[inline(always)]
    pub(in crate::machines) fn in_trouble(&self) -> bool {
        let Some(cold) = &self.cold else {
            return self.phase == Phase::Abandoned;
        };
        match self.state() {
            ChildState::Failed | ChildState::Abandoned => true,
            ChildState::Stopped => false,
            _ if self.must_wait() => false,
            ChildState::Backoff if cold.failures_in_a_row >= 2 => true,
            _ => cold.jobs.are_in_trouble(),
        }
    }

    pub(in crate::machines) fn has_trouble_beneath(&self) -> bool {
        self.read(|cold| cold.trouble_beneath)
    }

    pub(in crate::machines) fn activity(&self) -> Activity {
        let stopping = matches!(self.phase, Phase::Stopping | Phase::Aborted)
            || self.is_held_after_failure() && !self.has_abandoned_links();
        Activity {
            wants_start: self.wants_start(),
            active: stopping || self.phase == Phase::Running || self.has_permit(),
            ready: self.is_ready(),
            stopping,
            has_run: self.has_run,
            finished: self.final_state == Some(FinalState::Finished),
            waits_for: self.waits_for(),
            backs_off: self.phase == Phase::Backoff,
        }
    }

    pub(in crate::machines) fn wants_start(&self) -> bool {
        self.phase == Phase::Pending || self.permit == Permit::Requested
    }

    /// Whether it has a permit for a run that has yet to begin.
    pub(in crate::machines) fn has_permit(&self) -> bool {
        self.permit == Permit::Granted
    }

    /// Whether it is cancelled, and exits when it has wound down.
    pub(in crate::machines) fn is_exiting(&self) -> bool {
        self.after_stop == Some(AfterStop::Exit)
    }

    /// Whether it has been detached or replaced, so that it is removed once it has exited.
    pub(in crate::machines) fn is_detached(&self) -> bool {
        // A child that ended by itself under `detach_when_done` does not count. A reconcile that is
        // being applied may have been called while it still ran.
        let removes_itself = self.rules.detach_when_done && self.final_state.is_some();
        self.remove_on_exit && (self.is_exiting() || self.phase == Phase::Exited && !removes_itself)
    }

    /// Whether it will not run again.
    pub(in crate::machines) fn will_not_run(&self) -> bool {
        self.final_state.is_some() || self.phase == Phase::Exited
    }

    /// Whether nobody need wait for it any more.
    pub(in crate::machines) fn is_done(&self) -> bool {
        self.phase == Phase::Exited || self.phase == Phase::Abandoned && self.is_exiting()
    }

    pub(super) fn set_detail<D>(&mut self, text: Name, env: &mut Env<'_, D>) {
        if self.cold().detail.replace(text.clone()).as_ref() != Some(&text) {
            env.emit_at(Verbosity::All, &self.name, || EventKind::Detail { text });
        }
    }
}
