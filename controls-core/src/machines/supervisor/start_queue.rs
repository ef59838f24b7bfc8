//! The children that wait to run: for the supervisor's start, or under one of its limits.

use alloc::collections::VecDeque;

use super::SupervisorMachine;
use crate::machines::unit_set::Units;
use crate::policy::StartWindow;
use crate::values::{Instant, State, UnitId, run_batch};

#[derive(Debug, Default)]
pub(super) struct StartQueue {
    waiting: VecDeque<UnitId>,
    /// How many of those no longer wait. They are cleared out once they are the majority.
    stale: usize,
}

fn waits<D: Default>(units: &Units<D>, id: UnitId) -> bool {
    units.get(id).is_some_and(|unit| unit.wants_start())
}

impl<D: Default> SupervisorMachine<D> {
    pub(super) fn start_or_enqueue(&mut self, id: UnitId, now: Instant) {
        if self.start_queue.waiting.is_empty() && self.may_start(now) {
            self.units.start(id, now);
        } else {
            self.start_queue.waiting.push_back(id);
            if self.settings.max_running.is_some_and(|max| {
                self.units.active() + self.start_queue.waiting.len() > max as usize
            }) {
                self.units.note_queued(id, now);
            }
        }
    }

    fn may_start(&self, now: Instant) -> bool {
        self.room_from() <= now
    }

    fn room_from(&self) -> Instant {
        match self.state {
            State::Running
                if self
                    .settings
                    .max_running
                    .is_some_and(|max| self.units.active() >= max as usize) =>
            {
                Instant::NEVER
            }
            State::Running => self
                .units
                .start_window()
                .map_or(Instant::ORIGIN, StartWindow::room_from),
            _ => Instant::NEVER,
        }
    }

    /// When the first in the queue may start.
    pub(super) fn next_start(&self) -> Instant {
        if self.start_queue.waiting.is_empty() {
            Instant::NEVER
        } else {
            self.room_from()
        }
    }

    /// Starts one batch of the children whose turn has come.
    pub(super) fn start_queued(&mut self, now: Instant) {
        run_batch(|| self.may_start(now) && self.start_next(now));
    }

    fn start_next(&mut self, now: Instant) -> bool {
        let Some(id) = self.start_queue.waiting.pop_front() else {
            self.start_queue = StartQueue::default();
            return false;
        };
        self.catch_up_with(id, now);
        if waits(&self.units, id) {
            self.units.start(id, now);
        } else {
            self.start_queue.stale = self.start_queue.stale.saturating_sub(1);
        }
        true
    }

    /// For a child that is about to be stopped.
    pub(super) fn leave_start_queue(&mut self, id: UnitId) {
        if self.start_queue.waiting.is_empty() || !waits(&self.units, id) {
            return;
        }
        self.start_queue.stale += 1;
        if self.start_queue.stale * 2 > self.start_queue.waiting.len() {
            self.start_queue
                .waiting
                .retain(|&other| other != id && waits(&self.units, other));
            self.start_queue.waiting.shrink_to_fit();
            self.start_queue.stale = 0;
        }
    }
}
