//! The line of children that wait to run: for the start, or for their turn under a limit on starts.

use std::collections::VecDeque;

use super::SupervisorMachine;
use crate::machines::roster::{BATCH, Roster};
use crate::policy::StartWindow;
use crate::values::{Instant, State, UnitId};

#[derive(Debug, Default)]
pub(super) struct Line {
    waiting: VecDeque<UnitId>,
    /// How many of those no longer wait. They are cleared out once they are the majority.
    departed: usize,
}

fn waits<P: Default>(roster: &Roster<P>, id: UnitId) -> bool {
    roster
        .unit(id)
        .is_some_and(|unit| unit.standing().wants_start)
}

impl<P: Default> SupervisorMachine<P> {
    #[inline]
    pub(super) fn start_in_turn(&mut self, id: UnitId, now: Instant) {
        if self.line.waiting.is_empty() && self.may_start(now) {
            self.roster.start(id, now);
        } else {
            self.line.waiting.push_back(id);
        }
    }

    #[inline]
    fn may_start(&self, now: Instant) -> bool {
        self.room_from() <= now
    }

    #[inline]
    fn room_from(&self) -> Instant {
        match self.state {
            State::Running => self
                .roster
                .start_window()
                .map_or(Instant::ORIGIN, StartWindow::room_from),
            _ => Instant::NEVER,
        }
    }

    /// When the first in line may start.
    #[inline]
    pub(super) fn next_turn(&self) -> Instant {
        if self.line.waiting.is_empty() {
            Instant::NEVER
        } else {
            self.room_from()
        }
    }

    pub(super) fn serve_line(&mut self, now: Instant) {
        for _ in 0..BATCH {
            if !self.may_start(now) {
                return;
            }
            let first = self.line.waiting.pop_front();
            first.into_iter().for_each(|id| self.catch_up_with(id, now));
            match first {
                Some(id) if waits(&self.roster, id) => self.roster.start(id, now),
                Some(_) => self.line.departed = self.line.departed.saturating_sub(1),
                None => return self.line = Line::default(),
            }
        }
    }

    /// For a child that is about to be stopped.
    #[inline]
    pub(super) fn leave_line(&mut self, id: UnitId) {
        if self.line.waiting.is_empty() || !waits(&self.roster, id) {
            return;
        }
        self.line.departed += 1;
        if self.line.departed * 2 > self.line.waiting.len() {
            self.line
                .waiting
                .retain(|&other| other != id && waits(&self.roster, other));
            self.line.waiting.shrink_to_fit();
            self.line.departed = 0;
        }
    }
}
