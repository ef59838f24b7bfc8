//! What an owner does by itself as time passes.

use super::Model;
use crate::case::{NEVER, Trait, find};
use crate::journal::Fact;
use controls_core::{ChildState, State};
use std::time::Duration;

impl Model {
    pub(super) fn pass(&mut self, time: Duration) {
        let end = self.world.after(time);
        loop {
            self.settle();
            if self.world.now == end {
                return;
            }
            let now = self.world.now;
            let units = self.lives.iter().map(|life| life.next_event(now));
            let events = units.chain([
                self.trigger,
                self.start_by,
                self.turns_begin,
                self.next_turn(),
            ]);
            self.world.now = events.filter(|at| *at > now).fold(end, Duration::min);
        }
    }

    /// Repeats until a whole round changes nothing.
    fn settle(&mut self) {
        loop {
            let before = (self.view(), self.world.facts.len(), self.turn);
            self.lives
                .iter_mut()
                .for_each(|life| life.tick(&mut self.world));
            if self.world.services {
                self.control()
            } else {
                self.supervise()
            }
            if before == (self.view(), self.world.facts.len(), self.turn) && !self.grant_turn() {
                return;
            }
        }
    }

    pub(super) fn shut_down(&mut self, budget: Option<Duration>) {
        if !self.world.services {
            for life in &mut self.lives {
                life.successor = None;
                let deadline = budget.map_or(life.own_deadline(&self.world), |budget| {
                    self.world.after(budget)
                });
                if !life.ended() && (budget.is_some() || !self.world.draining) {
                    life.stop(deadline, &mut self.world);
                    self.reported.push(life.unit.tag);
                }
            }
        } else if !self.world.draining {
            let drains = self.state == State::Running && self.all_were_ready;
            self.turns_begin = self.world.after(if drains {
                self.settings.drain_delay
            } else {
                Duration::ZERO
            });
            self.turn = (self.lives.len(), false);
        }
        self.world.draining = true;
        if self.state != State::Stopped {
            self.state = State::Stopping;
        }
    }

    fn supervise(&mut self) {
        let mut successors = Vec::new();
        self.lives.retain_mut(|life| {
            if !life.ended() {
                return true;
            }
            let tag = life.unit.tag;
            if life.aborted && self.reported.contains(&tag) && !self.late.contains(&tag) {
                self.late.push(tag);
            }
            if life.state == ChildState::Failed && find!(life.unit, DetachWhenDone) {
                // Held back until now, so that whoever receives it finds the name free.
                self.world.note(Fact::Delivered(tag));
            }
            (0..life.waiters)
                .for_each(|_| self.world.note(Fact::DetachReturned(tag, !life.aborted)));
            self.reconciling
                .iter_mut()
                .for_each(|call| call.saw_end(life));
            successors.extend(life.successor.take().map(|unit| (unit, life.is_paused)));
            !life.detached && !find!(life.unit, DetachWhenDone)
        });
        successors
            .into_iter()
            .for_each(|(unit, is_paused)| self.attach_as(unit, is_paused));
        self.finish_reconciling();
        if self.world.draining && self.lives.iter().all(|life| life.ended()) {
            self.finish();
        }
    }

    fn must_stop(&self) -> bool {
        let failed = self
            .lives
            .iter()
            .any(|life| life.state == ChildState::Failed);
        let late = self.start_by <= self.world.now && !self.all_were_ready;
        self.trigger <= self.world.now
            || self.world.panicked
            || late
            || failed && self.settings.stop_on_failure
    }

    fn control(&mut self) {
        let now = self.world.now;
        self.all_were_ready |=
            self.state == State::Running && self.lives.iter().all(|life| life.ready(now));
        if self.must_stop() {
            self.shut_down(None);
        }
        match self.state {
            State::Running => (0..self.lives.len()).for_each(|index| self.start_if_free(index)),
            State::Stopping if self.turns_begin <= now => self.take_turn(),
            _ => {}
        }
    }

    fn start_if_free(&mut self, index: usize) {
        if self.must_stop() {
            return;
        }
        let (earlier, rest) = self.lives.split_at_mut(index);
        let life = &mut rest[0];
        if life.state != ChildState::Pending || life.is_held_back {
            return;
        }
        let needs = |name| {
            life.unit
                .traits
                .iter()
                .any(|found| matches!(found, Trait::DependsOn(other) if *other == name))
        };
        let awaited: Vec<_> = earlier
            .iter()
            .filter(|other| needs(other.unit.name) && !other.ready(self.world.now))
            .collect();
        if awaited.is_empty() {
            life.ask_to_run(&mut self.world);
        } else if awaited.iter().any(|other| other.ended()) {
            life.end(ChildState::Failed, &mut self.world);
        }
    }

    fn take_turn(&mut self) {
        let ((left, begun), count) = (self.turn, self.lives.len());
        let Some(life) = self.lives[..left].last_mut() else {
            return self.finish();
        };
        if !begun {
            let remaining =
                (self.turns_begin + self.settings.shutdown_timeout).saturating_sub(self.world.now);
            let all = left == 1 || life.stop_timeout().is_some();
            let share = if all { remaining } else { remaining / 5 * 4 };
            let share = if all {
                share
            } else {
                share.min(before_reserves(
                    self.settings.shutdown_timeout,
                    remaining,
                    count,
                    left - 1,
                ))
            };
            life.aborted = false;
            life.stop(self.world.after(share), &mut self.world);
            self.turn.1 = true;
        } else if life.ended() {
            self.late.extend(life.aborted.then_some(life.unit.tag));
            self.turn = (left - 1, false);
        }
    }

    fn finish(&mut self) {
        (self.state, self.trigger) = (State::Stopped, NEVER);
        self.late.sort_unstable();
        for _ in 0..std::mem::take(&mut self.waiters) {
            self.world.note(Fact::StopReturned(self.late.clone()));
        }
    }
}

/// The most of `remaining` that a service may use when `below` of all `count` stop after it.
fn before_reserves(total: Duration, remaining: Duration, count: usize, below: usize) -> Duration {
    let (most, below) = (Duration::from_millis(100), below as u32);
    // The last service weighs ten, and each other one.
    let part = total / 5 / (count as u32 + 8);
    let wanted = part.min(most) * (below - 1) + (part * 10).min(most);
    let length = remaining - wanted.min(remaining / (below + 10) * (below + 9));
    length - (length / 5).min(Duration::from_millis(20))
}
