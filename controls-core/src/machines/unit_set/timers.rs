//! What happens to an owner's units as time passes: their timers, their aborts and their
//! abandonment.

//!
//! A unit is abandoned here if it does not confirm its abort. What a failed run leaves behind is
//! abandoned in `unit/links.rs`.

use core::time::Duration;

use super::Units;
use crate::machines::output::Output;
use crate::machines::unit::{Phase, Unit};
use crate::values::{Instant, UnitId, run_batch};

/// How many calls of `handle_timeout` pass before anything is abandoned. The driver lets other tasks
/// run between them, so a unit that only waits for a busy executor is polled first.
const ROUNDS_BEFORE_ABANDONING: u8 = 4;

/// How much longer than a nested owner its ancestors wait, so that the stuck unit is the one named.
const NESTED_GRACE: Duration = Duration::from_millis(20);

impl<D: Default> Units<D> {
    /// For a driver whose timer has stopped working. While the units' timers are paused it may move the
    /// time forward to end every stop, and no job seems overdue and no backoff ends because of that.
    pub fn pause_timers(&mut self, is_paused: bool) {
        self.timers.is_paused = is_paused;
    }

    #[inline]
    pub(in crate::machines) fn next_deadline(&self) -> Instant {
        if self.live == 0 {
            return Instant::NEVER;
        }
        let of_all = match (&self.retry_all, &self.stop_all) {
            #[cfg(feature = "calendar")]
            _ if self.jump_sweep.is_some() => Instant::ORIGIN,
            (Some(_), _) => Instant::ORIGIN,
            (None, Some(stop_all)) => stop_all.next_deadline(),
            (None, None) => Instant::NEVER,
        };
        let timer = self.timers.first().map_or(Instant::NEVER, |(at, _)| at);
        let stop = self
            .stop_deadlines
            .first()
            .map_or(Instant::NEVER, |&(at, _)| at);
        of_all.min(timer).min(stop).min(self.aborts.next_deadline())
    }

    pub(in crate::machines) fn handle_timeout(&mut self, now: Instant) {
        let may_abandon = self.abandon_rounds >= ROUNDS_BEFORE_ABANDONING;
        run_batch(|| self.stop_next(now));
        run_batch(|| self.retry_next(now));
        #[cfg(feature = "calendar")]
        run_batch(|| self.follow_jump_next(now));
        run_batch(|| (may_abandon || !self.next_timer_abandons(now)) && self.fire_next_timer(now));
        run_batch(|| self.abort_next(now));
        run_batch(|| may_abandon && self.abandon_next(now));
        let is_abandoning = self.aborts.next_deadline() <= now || self.next_timer_abandons(now);
        self.abandon_rounds = if is_abandoning {
            self.abandon_rounds.saturating_add(1)
        } else {
            0
        };
    }

    fn next_timer_abandons(&self, now: Instant) -> bool {
        let unit = self.timers.first().and_then(|(_, id)| self.get(id));
        unit.is_some_and(|unit| unit.links_deadline() <= now)
    }

    fn fire_next_timer(&mut self, now: Instant) -> bool {
        let due = self.timers.first().filter(|&(at, _)| at <= now);
        due.map(|(_, id)| self.update(id, now, Unit::handle_timeout))
            .is_some()
    }

    fn abort_next(&mut self, now: Instant) -> bool {
        let due = self
            .stop_deadlines
            .first()
            .copied()
            .filter(|&(at, _)| at <= now);
        due.map(|(_, id)| self.update(id, now, Unit::abort_if_due))
            .is_some()
    }

    fn abandon_next(&mut self, now: Instant) -> bool {
        let Some((id, deadline)) = self.aborts.pop_overdue(now) else {
            return false;
        };
        if self.unconfirmed_abort(id) == Some(deadline) {
            self.update(id, now, Unit::abandon);
        }
        true
    }

    /// The deadline at which the unit was aborted, if it has yet to confirm that.
    fn unconfirmed_abort(&self, id: UnitId) -> Option<Instant> {
        self.get(id)
            .filter(|unit| unit.phase == Phase::Aborted)?
            .stop_deadline()
    }

    /// Puts off the abandonment of an aborted unit, since things beneath it are still being dropped.
    pub(super) fn note_progress(&mut self, id: UnitId, at: Instant) {
        if let Some(deadline) = self.unconfirmed_abort(id) {
            self.aborts.note_progress(deadline, at);
        }
    }

    pub(super) fn note_nested_progress(&mut self, id: UnitId, now: Instant) {
        self.note_progress(id, now + NESTED_GRACE);
        self.emit_progress(now);
    }

    /// Tells the parent that this owner's stop is moving, unless it was told a moment ago.
    pub(super) fn emit_progress(&mut self, now: Instant) {
        if self.shared.is_draining && self.next_progress <= now {
            self.next_progress = now + NESTED_GRACE / 2;
            self.push_output(Output::Progress);
        }
    }
}
