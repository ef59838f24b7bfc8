//! The one way to change a unit, which keeps the counts and deadlines right and emits its command.

use super::Units;
use crate::machines::output::Output;
use crate::machines::unit::{Env, Notification, Phase, Unit};
use crate::values::{ChildState, Instant, UnitId, WaitReason};

/// All that the counts and deadlines hold of one unit.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Indexed {
    phase: Phase,
    state: ChildState,
    is_done: bool,
    in_trouble: bool,
    trouble_beneath: bool,
    has_permit: bool,
    waits_for: Option<WaitReason>,
    stop_deadline: Instant,
    timer: Instant,
}

impl Indexed {
    /// That of a unit that [is steady](Unit::is_steady).
    const STEADY: Self = Self {
        phase: Phase::Running,
        state: ChildState::Running,
        is_done: false,
        in_trouble: false,
        trouble_beneath: false,
        has_permit: false,
        waits_for: None,
        stop_deadline: Instant::NEVER,
        timer: Instant::NEVER,
    };

    #[inline(always)]
    fn of(unit: &Unit) -> Self {
        Self {
            phase: unit.phase,
            state: unit.state(),
            is_done: unit.is_done(),
            in_trouble: unit.in_trouble(),
            trouble_beneath: unit.has_trouble_beneath(),
            has_permit: unit.has_permit(),
            waits_for: unit.waits_for(),
            stop_deadline: unit.stop_deadline().unwrap_or(Instant::NEVER),
            timer: unit.timer(),
        }
    }
}

impl<D: Default> Units<D> {
    /// Applies `change` to one unit, if it exists.
    pub(super) fn update(
        &mut self,
        id: UnitId,
        now: Instant,
        change: impl FnOnce(&mut Unit, &mut Env<'_, D>),
    ) {
        let Some((unit, data)) = self.table.get_mut(id) else {
            return;
        };
        let env = &mut Env {
            id,
            now,
            data,
            shared: &mut self.shared,
        };
        let (before, old_command) = ((!unit.is_steady()).then(|| Indexed::of(unit)), unit.command);
        if let Some(stop_all) = self.stop_all.as_ref().filter(|all| !all.has_reached(unit)) {
            stop_all.apply(unit, env);
        }
        change(unit, env);
        unit.settle(env);
        unit.schedule(env);
        if env.shared.notifies_all {
            env.shared
                .notifications
                .push_back(Notification::Changed(id));
        }
        // A restart with no backoff leaves nothing to do.
        if before.is_some() || !unit.is_steady() || unit.command != old_command {
            let (before, after) = (before.unwrap_or(Indexed::STEADY), Indexed::of(unit));
            let has_changed =
                (old_command, before.stop_deadline) != (unit.command, after.stop_deadline);
            match (before.phase, after.phase) {
                (_, Phase::Pending | Phase::Exited) => {}
                (Phase::Pending, _) => env
                    .shared
                    .outputs
                    .push_back(Output::Spawn(id, unit.command)),
                _ if has_changed => env
                    .shared
                    .outputs
                    .push_back(Output::Command(id, unit.command)),
                _ => {}
            }
            if before != after {
                self.reindex(id, before, after, now);
            }
        }
    }

    fn reindex(&mut self, id: UnitId, before: Indexed, after: Indexed, now: Instant) {
        self.counts.leave(before.state);
        self.counts.enter(after.state);
        self.counts.change_wait(before.waits_for, after.waits_for);
        self.permits =
            self.permits + usize::from(after.has_permit) - usize::from(before.has_permit);
        self.live -= usize::from(after.is_done && !before.is_done);
        let trouble = |unit: Indexed| (unit.in_trouble, unit.trouble_beneath);
        if trouble(before) != trouble(after) {
            self.set_trouble(id, trouble(before), trouble(after));
        }
        if before.timer != after.timer {
            self.timers.update(id, after.timer, &self.table);
        }
        match (&mut self.start_window, before.has_permit, after.has_permit) {
            (Some(window), false, true) => window.reserve(),
            (Some(window), true, false) => {
                window.release((after.phase == Phase::Running).then_some(now))
            }
            _ => {}
        }
        if before.phase == Phase::Stopping && !self.stop_deadlines.is_empty() {
            self.stop_deadlines.remove(&(before.stop_deadline, id));
        }
        if after.phase == Phase::Stopping && after.stop_deadline < self.deadline_of_all() {
            self.stop_deadlines.insert((after.stop_deadline, id));
        }
        match (before.phase, after.phase) {
            (Phase::Aborted, Phase::Aborted) => {}
            (_, Phase::Aborted) => self.aborts.insert(id, after.stop_deadline, now),
            (Phase::Aborted, Phase::Abandoned) => self.aborts.remove(before.stop_deadline),
            (Phase::Aborted, _) => {
                self.aborts.note_progress(before.stop_deadline, now);
                self.aborts.remove(before.stop_deadline);
            }
            _ => {}
        }
        if before.phase != after.phase
            && matches!(
                after.phase,
                Phase::Aborted | Phase::Abandoned | Phase::Exited
            )
        {
            self.emit_progress(now);
        }
    }

    /// Each pair says whether the unit is in trouble, and whether it has trouble beneath it.
    pub(super) fn set_trouble(&mut self, id: UnitId, before: (bool, bool), after: (bool, bool)) {
        let had_trouble = self.has_trouble();
        match (before.0, after.0) {
            (false, true) => _ = self.troubled.insert(id),
            (true, false) => _ = self.troubled.remove(&id),
            _ => {}
        }
        self.troubled_beneath =
            self.troubled_beneath + usize::from(after.1) - usize::from(before.1);
        if had_trouble != self.has_trouble() {
            self.push_output(Output::StateChanged);
        }
    }
}
