//! Readings of the wall clock, and the sweep that moves the scheduled units' timers after a jump.

use alloc::boxed::Box;
use std::time::SystemTime;

use super::Units;
use crate::machines::unit::Unit;
use crate::policy::WallClock;
use crate::values::Instant;

impl<D: Default> Units<D> {
    /// Says that the wall clock shows `time` at `now`. A scheduled unit fails if it has no reading.
    ///
    /// Give one before each input and time-out, and at least every 30 s while there is a deadline.
    /// The next deadline may change. It needs the feature `calendar`.
    pub fn set_wall_clock(&mut self, time: SystemTime, now: Instant) {
        let clock = self
            .shared
            .wall_clock
            .get_or_insert_with(|| Box::new(WallClock::new(time, now)));
        if clock.update(time, now) {
            self.jump_sweep = Some(0);
        }
    }

    /// Takes the sweep one slot further. False if there is none.
    pub(super) fn follow_jump_next(&mut self, now: Instant) -> bool {
        let Some(slot) = self
            .jump_sweep
            .take()
            .filter(|&slot| slot < self.table.slots())
        else {
            return false;
        };
        self.jump_sweep = Some(slot + 1);
        if let Some(id) = self.table.id_at(slot)
            && self.get(id).is_some_and(Unit::follows_wall_clock)
        {
            self.update(id, now, Unit::on_wall_clock_jump);
        }
        true
    }
}
