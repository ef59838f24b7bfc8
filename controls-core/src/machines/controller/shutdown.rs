//! A controller's shutdown: the drain delay, and then each service when those above it have gone.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{ControllerMachine, StopOrder};
use crate::machines::reports::{Cause, Outcome, UnitStop};
use crate::machines::roster::BATCH;
use crate::values::{Error, Instant, State, StopReason};

#[derive(Debug)]
pub(super) struct Shutdown {
    cause: Cause,
    reason: StopReason,
    /// When a `tick` must end the drain, or pass on an earlier `end`.
    due: Instant,
    /// When the drain ended.
    turns_began: Instant,
    end: Instant,
    /// For each service, how many of those above it have gone. `None` until the drain is over.
    gone_above: Option<Vec<u32>>,
    /// The services that have just got their turn, or ended in it.
    turns: Vec<usize>,
    /// The services that may have none above them, and are yet to be looked at.
    unseen: Range<usize>,
    /// Those in `stopping` below this index have yet to hear of an earlier `end`.
    untold: usize,
    /// How many more services may be looked at before the rest must wait for a `tick`.
    credit: usize,
    /// The services that have been told to stop, each with the end of its turn unless that is over.
    stopping: BTreeMap<usize, Option<Instant>>,
    /// The turns in `stopping`, by their ends.
    turn_ends: BTreeSet<(Instant, usize)>,
    stops: Vec<UnitStop>,
}

impl Shutdown {
    pub(super) fn next_deadline(&self) -> Instant {
        if self.has_work() {
            Instant::ORIGIN
        } else {
            self.turn_ends
                .first()
                .map_or(self.due, |&(end, _)| end.min(self.due))
        }
    }

    fn has_work(&self) -> bool {
        !self.turns.is_empty() || !self.unseen.is_empty() || self.untold > 0
    }

    fn cap(&mut self, limit: Instant, now: Instant) {
        if limit < self.end {
            self.end = limit;
            // The drain must leave the services some of a parent's budget.
            let latest = if self.gone_above.is_some() {
                now
            } else {
                now + (limit - now) / 2
            };
            self.due = self.due.min(latest);
        }
    }
}

impl<P: Default> ControllerMachine<P> {
    /// Begins the shutdown, which ends by `limit` at the latest. A later call keeps the first cause,
    /// and can only bring the end forward.
    pub fn stop(&mut self, cause: Cause, reason: StopReason, limit: Instant, now: Instant) {
        if self.shutdown.is_none() {
            self.state = if self.state == State::New {
                State::Stopped
            } else {
                State::Stopping
            };
            self.roster.begin_draining();
            self.roster.close();
            self.startup.get_or_insert(Err(Error::Stopped));
        }
        let due = if self.was_ever_ready() {
            now + self.settings.drain_delay
        } else {
            now
        };
        let shutdown = self.shutdown.get_or_insert_with(|| Shutdown {
            cause,
            reason,
            due,
            end: due + self.settings.shutdown_timeout,
            turns_began: due,
            gone_above: None,
            turns: Vec::new(),
            unseen: 0..0,
            untold: 0,
            credit: 0,
            stopping: BTreeMap::new(),
            turn_ends: BTreeSet::new(),
            stops: Vec::new(),
        });
        shutdown.cap(limit, now);
    }

    /// What began the shutdown, once it has begun.
    pub fn cause(&self) -> Option<&Cause> {
        Some(&self.shutdown.as_ref()?.cause)
    }

    /// The services that must wait for this one to stop.
    pub(super) fn below(&self, service: usize) -> Vec<usize> {
        match self.settings.stop_order {
            StopOrder::Reverse => service.checked_sub(1).into_iter().collect(),
            StopOrder::Dependencies => self
                .dependencies
                .needs(service)
                .iter()
                .map(|edge| edge.service)
                .collect(),
        }
    }

    /// How many services must stop before this one.
    fn count_above(&self, service: usize) -> usize {
        match self.settings.stop_order {
            StopOrder::Reverse => usize::from(service + 1 < self.services.len()),
            StopOrder::Dependencies => self.dependencies.count_dependants(service),
        }
    }

    pub(super) fn tick_shutdown(&mut self, now: Instant) {
        let is_due = |shutdown: &mut Shutdown| shutdown.next_deadline() <= now;
        let Some(mut shutdown) = self.shutdown.take_if(is_due) else {
            return;
        };
        if shutdown.due <= now {
            shutdown.due = Instant::NEVER;
            let all = self.services.len();
            if shutdown.gone_above.is_some() {
                shutdown.untold = all;
            } else {
                shutdown.turns_began = now;
                (shutdown.gone_above, shutdown.unseen) = (Some(vec![0; all]), 0..all);
            }
        }
        shutdown.credit = BATCH;
        let overdue = shutdown
            .turn_ends
            .iter()
            .take_while(|&&(end, _)| end <= now);
        for (_, service) in overdue.take(BATCH).copied().collect::<Vec<_>>() {
            self.end_turn(&mut shutdown, service);
        }
        self.give_turns(shutdown, now);
    }

    pub(super) fn service_settled(&mut self, service: usize, now: Instant) {
        if let Some(mut shutdown) = self
            .shutdown
            .take_if(|shutdown| shutdown.stopping.contains_key(&service))
        {
            shutdown.turns.push(service);
            self.give_turns(shutdown, now);
        }
    }

    /// Looks at one more service, and returns it if its turn has come.
    fn next_turn(&self, shutdown: &mut Shutdown) -> Option<usize> {
        if let Some(service) = shutdown.turns.pop() {
            Some(service)
        } else if shutdown.untold > 0 {
            let service = shutdown.stopping.range(..shutdown.untold).next_back();
            let service = service.map(|(&service, _)| service);
            shutdown.untold = service.unwrap_or(0);
            service
        } else {
            let service = shutdown.unseen.next_back()?;
            (self.count_above(service) == 0).then_some(service)
        }
    }

    /// Stops the service, or moves on below it if it has ended.
    fn give_turn(&mut self, shutdown: &mut Shutdown, service: usize, now: Instant) {
        if let Some(stop) = self.stops[service].take() {
            shutdown.stops.push(stop);
            self.end_turn(shutdown, service);
            shutdown.stopping.remove(&service);
            return;
        }
        let turn = self.plan_turn(service, shutdown.turns_began, shutdown.end, now);
        if let Some(end) = shutdown.stopping.entry(service).or_insert(Some(turn.end)) {
            shutdown.turn_ends.remove(&(*end, service));
            *end = turn.end.min(*end);
            shutdown.turn_ends.insert((*end, service));
        }
        self.roster
            .stop(self.services[service], shutdown.reason, turn.budget, now);
    }

    /// Lets those below the service go ahead, unless that has been done.
    fn end_turn(&mut self, shutdown: &mut Shutdown, service: usize) {
        match shutdown.stopping.get_mut(&service).map(Option::take) {
            Some(None) => return,
            Some(Some(end)) => _ = shutdown.turn_ends.remove(&(end, service)),
            None => {}
        }
        let gone_above = shutdown.gone_above.get_or_insert_default();
        for next in self.below(service) {
            gone_above[next] += 1;
            let is_free = gone_above[next] as usize == self.count_above(next);
            shutdown.turns.extend(is_free.then_some(next));
        }
    }

    fn give_turns(&mut self, mut shutdown: Shutdown, now: Instant) {
        while shutdown.credit > 0 && shutdown.has_work() {
            shutdown.credit -= 1;
            if let Some(service) = self.next_turn(&mut shutdown) {
                self.give_turn(&mut shutdown, service, now);
            }
        }
        if shutdown.stopping.is_empty() && !shutdown.has_work() {
            self.state = State::Stopped;
            self.outcome.get_or_insert_with(|| Outcome {
                cause: shutdown.cause.clone(),
                failures: std::mem::take(&mut self.failures).into(),
                stops: std::mem::take(&mut shutdown.stops).into(),
                panicked: self.panicked,
            });
        }
        self.shutdown = Some(shutdown);
    }
}
