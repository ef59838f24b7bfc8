//! The one way to change a unit, which keeps the counts, deadlines and lists that span them all.

use super::Roster;
use crate::machines::effect::{Effect, Notice};
use crate::machines::unit::{Phase, Step, Unit};
use crate::values::{ChildState, Instant, UnitId};

/// All that the books say about one unit.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Entry {
    phase: Phase,
    state: ChildState,
    settled: bool,
    in_trouble: bool,
    trouble_beneath: bool,
    granted: bool,
    stop_deadline: Instant,
    alarm: Instant,
}

impl Entry {
    #[inline(always)]
    fn of(unit: &Unit) -> Self {
        let stop_deadline = unit.stop_deadline().unwrap_or(Instant::NEVER);
        Self {
            phase: unit.phase,
            state: unit.state(),
            settled: unit.is_settled(),
            in_trouble: unit.in_trouble(),
            trouble_beneath: unit.has_trouble_beneath(),
            alarm: unit.alarm().unwrap_or(Instant::NEVER),
            granted: unit.is_granted(),
            stop_deadline,
        }
    }
}

impl<P: Default> Roster<P> {
    /// Gives one input to one unit. Every change goes through here, so the books cannot drift.
    #[inline]
    pub(super) fn change<T>(
        &mut self,
        id: UnitId,
        now: Instant,
        input: impl FnOnce(&mut Unit, &mut Step<'_, P>) -> T,
    ) -> Option<T> {
        let (unit, payload) = self.table.get_mut(id)?;
        let step = &mut Step {
            id,
            now,
            payload,
            outbox: &mut self.outbox,
            displaced: None,
        };
        let before = Entry::of(unit);
        if let Some(mass_stop) = &self.mass_stop {
            mass_stop.apply(unit, step);
        }
        let output = input(unit, step);
        let after = Entry::of(unit);
        if let Some(leftover) = step.displaced.take() {
            self.push_effect(Effect::Discard(leftover));
        }
        if before != after {
            self.update_books(id, before, after, now);
        }
        if self.outbox.watched {
            self.outbox.notices.push_back(Notice::Changed(id));
        }
        Some(output)
    }

    #[inline]
    fn update_books(&mut self, id: UnitId, before: Entry, after: Entry, now: Instant) {
        self.counts.leave(before.state);
        self.counts.enter(after.state);
        self.unsettled -= usize::from(after.settled && !before.settled);
        match (before.in_trouble, after.in_trouble) {
            (false, true) => drop(self.troubled.insert(id)),
            (true, false) => drop(self.troubled.remove(&id)),
            _ => {}
        }
        self.troubled_beneath += usize::from(after.trouble_beneath);
        self.troubled_beneath -= usize::from(before.trouble_beneath);
        self.has_changed |= (before.in_trouble, before.trouble_beneath)
            != (after.in_trouble, after.trouble_beneath);
        if before.alarm != after.alarm {
            self.alarms.remove(&(before.alarm, id));
            self.alarms
                .extend(after.alarm.finite().map(|alarm| (alarm, id)));
            self.has_changed |= after.alarm < before.alarm;
        }
        match (&mut self.start_window, before.granted, after.granted) {
            (Some(window), false, true) => window.reserve(),
            (Some(window), true, false) => {
                window.release((after.phase == Phase::Running).then_some(now))
            }
            _ => {}
        }

        if before.phase == Phase::Stopping && !self.deadlines.is_empty() {
            self.deadlines.remove(&(before.stop_deadline, id));
        }
        if after.phase == Phase::Stopping && after.stop_deadline < self.mass_deadline() {
            self.deadlines.insert((after.stop_deadline, id));
        }
        match (before.phase, after.phase) {
            (Phase::Aborted, Phase::Aborted) => {}
            (_, Phase::Aborted) => self.aborts.watch(id, after.stop_deadline, now),
            (Phase::Aborted, Phase::Abandoned) => self.aborts.release(before.stop_deadline),
            (Phase::Aborted, _) => {
                self.aborts.sign_of_life(before.stop_deadline, now);
                self.aborts.release(before.stop_deadline);
            }
            _ => {}
        }
    }
}
