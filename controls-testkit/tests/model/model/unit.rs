//! One unit's life, worked out from its script.

use crate::case::{Ending, NEVER, Unit, find};
use crate::journal::{Entry, Fact};
use crate::real::UnitView;
use controls_core::ChildState::{self, *};
use std::time::Duration;

/// What the units of one owner share.
pub(super) struct World {
    pub(super) now: Duration,
    pub(super) services: bool,
    pub(super) draining: bool,
    pub(super) limited: bool,
    pub(super) panicked: bool,
    pub(super) default_budget: Duration,
    pub(super) facts: Vec<Entry>,
}

impl World {
    pub(super) fn after(&self, delay: Duration) -> Duration {
        self.now.saturating_add(delay)
    }

    pub(super) fn note(&mut self, fact: Fact) {
        self.facts.push((self.now, fact));
    }
}

pub(super) struct Life {
    pub(super) unit: Unit,
    pub(super) state: ChildState,
    /// The state that follows `Stopping`. `Running` is a forced restart.
    pub(super) then: ChildState,
    pub(super) ready_at: Duration,
    pub(super) aborted: bool,
    pub(super) detached: bool,
    pub(super) is_paused: bool,
    /// Only the pause keeps it from running.
    pub(super) is_held_back: bool,
    pub(super) attached_at: Duration,
    /// The replacement that waits for its end.
    pub(super) successor: Option<Unit>,
    /// Since when it has waited for a turn to start, and its place among those of that instant.
    pub(super) in_line: Option<(Duration, usize)>,
    /// How many callers await its detach.
    pub(super) waiters: usize,
    /// It has ended permanently, and is shown so even while its hook runs.
    over: bool,
    hook_owed: bool,
    /// A clean end that waits for the subtask, and whether the shutdown had begun when it came.
    clean_end: Option<(Ending, bool)>,
    pub(super) runs: u32,
    panics: u32,
    in_a_row: u32,
    failures_in_a_row: u32,
    restarted_at: Vec<Duration>,
    /// When each thing under way ends by itself.
    run: Option<Duration>,
    subtask: Option<Duration>,
    hook: Option<Duration>,
    retry: Option<Duration>,
    deadline: Duration,
}

impl Life {
    pub(super) fn new(unit: Unit, attached_at: Duration) -> Self {
        Self {
            unit,
            state: Pending,
            then: Stopped,
            ready_at: NEVER,
            aborted: false,
            detached: false,
            is_paused: false,
            is_held_back: false,
            attached_at,
            successor: None,
            in_line: None,
            waiters: 0,
            over: false,
            hook_owed: false,
            runs: 0,
            panics: 0,
            in_a_row: 0,
            failures_in_a_row: 0,
            restarted_at: Vec::new(),
            run: None,
            subtask: None,
            clean_end: None,
            hook: None,
            retry: None,
            deadline: NEVER,
        }
    }

    pub(super) fn view(&self, now: Duration) -> UnitView {
        let state = if self.over && self.state == Stopping {
            self.then
        } else {
            self.state
        };
        UnitView {
            tag: self.unit.tag,
            state,
            restarts: self.runs.saturating_sub(1),
            panics: self.panics,
            next_retry: self.retry.filter(|at| *at > now),
            in_trouble: state == Failed || state == Backoff && self.failures_in_a_row >= 2,
        }
    }

    pub(super) fn ended(&self) -> bool {
        matches!(self.state, Stopped | Failed)
    }

    pub(super) fn leaving(&self) -> bool {
        self.detached || self.over && find!(self.unit, DetachWhenDone)
    }

    pub(super) fn ready(&self, now: Duration) -> bool {
        self.state == Running && self.ready_at <= now
    }

    pub(super) fn next_event(&self, now: Duration) -> Duration {
        let ready = Some(self.ready_at).filter(|at| *at > now);
        [self.run, self.subtask, self.hook, self.retry, ready]
            .into_iter()
            .flatten()
            .fold(self.deadline, Duration::min)
    }

    pub(super) fn ask_to_run(&mut self, world: &mut World) {
        if self.is_paused {
            return (self.state, self.retry, self.aborted, self.is_held_back) =
                (Pending, None, false, true);
        }
        if !world.limited {
            return self.launch(world);
        }
        self.in_line.get_or_insert((world.now, 0));
        self.retry = None;
        if self.state != Backoff {
            (self.state, self.aborted) = (Pending, false);
        }
    }

    /// Whether it ended a backoff.
    pub(super) fn retry_now(&mut self, world: &mut World) -> bool {
        let backs_off = self.retry.is_some();
        if backs_off {
            self.ask_to_run(world);
        }
        backs_off
    }

    pub(super) fn launch(&mut self, world: &mut World) {
        world.note(Fact::RunBegan(self.unit.tag));
        self.run = Some(world.after(self.unit.run(self.runs as usize).lasts));
        self.subtask = find!(self.unit, Spawns(lasts) => world.after(*lasts));
        let delay =
            find!(self.unit, ReadyAfter(delay) => *delay).or(find!(self.unit, Setup => NEVER));
        self.ready_at = world.after(delay.unwrap_or_default());
        self.runs += 1;
        self.in_line = None;
        (self.state, self.retry, self.hook_owed, self.aborted) = (Running, None, true, false);
    }

    /// Does what is due.
    pub(super) fn tick(&mut self, world: &mut World) {
        let (now, tag) = (world.now, self.unit.tag);
        if !world.draining && self.retry.is_some_and(|at| at <= now) {
            self.ask_to_run(world);
        }
        if let Some(at) = self.run.take_if(|at| self.deadline.min(*at) <= now) {
            self.aborted |= at > now;
            world.note(Fact::RunDropped(tag));
            if self.state == Running {
                self.returned(world);
            }
        }
        if let Some(at) = self.subtask.take_if(|at| self.deadline.min(*at) <= now) {
            self.aborted |= at > now;
        }
        if let Some((ending, was_draining)) = self.clean_end.take_if(|_| self.subtask.is_none()) {
            self.ended_cleanly(ending, was_draining, world);
        }
        if let Some(at) = self.hook.take_if(|at| self.deadline.min(*at) <= now) {
            self.aborted |= at > now;
            world.note(Fact::HookDropped(tag));
        }
        if self.state == Stopping
            && self.run.is_none()
            && self.subtask.is_none()
            && self.hook.is_none()
        {
            (self.state, self.deadline) = (self.then, NEVER);
            match self.then {
                Running if world.draining => {
                    self.state = if world.services { Pending } else { Stopped }
                }
                Running => self.ask_to_run(world),
                _ => {}
            }
        }
    }

    /// Only the time from readiness to the run's end, or to its cancel, counts.
    fn reset_if_stable(&mut self, now: Duration) {
        let up_for = now.saturating_sub(self.ready_at);
        if find!(self.unit, Policy(policy) => up_for >= policy.reset_after) == Some(true) {
            (self.in_a_row, self.failures_in_a_row) = (0, 0);
        }
    }

    fn returned(&mut self, world: &mut World) {
        let ending = self.unit.run(self.runs as usize - 1).ending;
        match ending {
            Ending::Ok | Ending::ValidError if find!(self.unit, Setup) => {
                return self.ready_at = world.now;
            }
            Ending::Ok if world.services && !world.draining => {}
            Ending::Ok | Ending::ValidError => {
                if self.ready_at > world.now {
                    self.ready_at = NEVER;
                }
                return self.clean_end = Some((ending, world.draining));
            }
            _ => {}
        }
        self.reset_if_stable(world.now);
        self.subtask = None;
        self.panics += u32::from(ending == Ending::Panic);
        self.failures_in_a_row += 1;
        match ending {
            Ending::Permanent => self.end(Failed, world),
            Ending::Panic if world.services && !find!(self.unit, RecoverPanics) => {
                world.panicked = true;
                self.end(Failed, world);
            }
            _ => self.retry_or_fail(world),
        }
    }

    fn ended_cleanly(&mut self, ending: Ending, was_draining: bool, world: &mut World) {
        let always = find!(self.unit, Policy(policy) => policy.always) == Some(true);
        let repeats = ending == Ending::Ok && always && !was_draining;
        self.reset_if_stable(world.now);
        self.failures_in_a_row = 0;
        if repeats {
            self.retry_or_fail(world);
        } else {
            self.end(Stopped, world);
        }
    }

    fn retry_or_fail(&mut self, world: &mut World) {
        let Some(policy) = find!(self.unit, Policy(policy) => *policy).filter(|_| !world.draining)
        else {
            return self.end(Failed, world);
        };
        let crowded = policy.at_most.is_some_and(|(limit, window)| {
            self.restarted_at
                .iter()
                .filter(|at| world.now - **at < window)
                .count()
                >= limit as usize
        });
        if crowded || self.in_a_row >= policy.max_restarts {
            return self.end(Failed, world);
        }
        let (initial, max) = policy.backoff;
        self.retry = Some(world.after(max.min(initial * 2u32.pow(self.in_a_row))));
        self.restarted_at.push(world.now);
        self.in_a_row += 1;
        self.state = Backoff;
    }

    /// Ends permanently by itself. A service keeps its hook for its turn.
    pub(super) fn end(&mut self, state: ChildState, world: &mut World) {
        (self.state, self.over) = (state, true);
        if state == Failed && !find!(self.unit, DetachWhenDone) {
            world.note(Fact::Delivered(self.unit.tag));
        }
        if !world.services {
            self.stop(self.own_deadline(world), world);
        }
    }

    /// The deadline of a stop with no caller.
    pub(super) fn own_deadline(&self, world: &World) -> Duration {
        world.after(self.stop_timeout().unwrap_or(world.default_budget))
    }

    pub(super) fn stop_timeout(&self) -> Option<Duration> {
        find!(self.unit, StopTimeout(limit) => *limit)
    }

    pub(super) fn restart(&mut self, world: &mut World) {
        match self.state {
            Backoff => self.ask_to_run(world),
            Running => {
                self.stop(self.own_deadline(world), world);
                self.then = Running;
            }
            _ => {}
        }
    }

    pub(super) fn pause(&mut self, budget: Duration, world: &mut World) {
        self.is_paused = true;
        match self.state {
            Backoff => self.ask_to_run(world),
            Running | Stopping => {
                self.stop(world.after(budget), world);
                self.then = Running;
            }
            _ => {}
        }
    }

    pub(super) fn resume(&mut self, world: &mut World) {
        self.is_paused = false;
        // A service's first run waits for its dependencies again.
        if std::mem::take(&mut self.is_held_back) && (self.runs > 0 || !world.services) {
            self.ask_to_run(world);
        }
    }

    pub(super) fn detach(&mut self, budget: Duration, world: &mut World) {
        self.aborted &= !self.ended();
        self.stop(world.after(budget), world);
        self.detached = true;
    }

    pub(super) fn stop(&mut self, deadline: Duration, world: &mut World) {
        let limit = world.after(self.stop_timeout().unwrap_or(NEVER));
        self.deadline = self.deadline.min(deadline).min(limit);
        let failed = self.state == Failed || self.state == Stopping && self.then == Failed;
        self.then = if failed { Failed } else { Stopped };
        if self.state == Running {
            self.reset_if_stable(world.now);
            let winds_down = self.unit.run(self.runs as usize - 1).winds_down;
            self.run = self.run.map(|_| world.after(winds_down));
        }
        let owed = std::mem::take(&mut self.hook_owed);
        if let Some(takes) = find!(self.unit, Hook(takes) => *takes).filter(|_| owed) {
            world.note(Fact::HookBegan(self.unit.tag));
            self.hook = Some(world.after(takes));
        }
        (self.state, self.retry, self.in_line) = (Stopping, None, None);
        self.clean_end = None;
    }
}
