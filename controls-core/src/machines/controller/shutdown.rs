//! A controller's shutdown: the drain delay, and then each service when those before it have stopped.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

use super::{ControllerMachine, StopOrder};
use crate::machines::output::Output;
use crate::machines::reports::{Cause, Outcome, UnitStop};
use crate::values::{Error, Instant, State, StopReason, run_batch};

#[derive(Debug)]
pub(super) struct Shutdown {
    cause: Cause,
    reason: StopReason,
    /// When `handle_timeout` must end the drain, or pass on an earlier `end`.
    due: Instant,
    /// When the drain ended.
    turns_began: Instant,
    end: Instant,
    /// For each service, how many of those before it have stopped. `None` until the drain is over.
    stopped_before: Option<Vec<u32>>,
    /// The services that have just got their turn, or ended in it.
    turns: Vec<usize>,
    /// The services that may have none before them, and are yet to be looked at.
    unchecked: Range<usize>,
    /// Those in `stopping` below this index have yet to hear of an earlier `end`.
    to_update: usize,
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
        !self.turns.is_empty() || !self.unchecked.is_empty() || self.to_update > 0
    }

    fn cap(&mut self, limit: Instant, now: Instant) {
        if limit < self.end {
            self.end = limit;
            // The drain must leave the services some of a parent's budget.
            let latest = if self.stopped_before.is_some() {
                now
            } else {
                now + (limit - now) / 2
            };
            self.due = self.due.min(latest);
        }
    }
}

impl<D: Default> ControllerMachine<D> {
    /// Begins the shutdown, which ends by `limit` at the latest. A later call keeps the first cause,
    /// and can only bring the end forward.
    pub fn stop(&mut self, cause: Cause, reason: StopReason, limit: Instant, now: Instant) {
        if self.shutdown.is_none() {
            self.state = if self.state == State::New {
                State::Stopped
            } else {
                State::Stopping
            };
            self.units.begin_draining();
            self.units.close();
            self.startup.get_or_insert(Err(Error::Stopped));
            self.units.push_output(Output::StateChanged);
        }
        let due = if self.was_ever_ready() {
            now + self.settings.drain_delay
        } else {
            now
        };
        let shutdown = self.shutdown.get_or_insert_with(|| {
            Box::new(Shutdown {
                cause,
                reason,
                due,
                end: due + self.settings.shutdown_timeout,
                turns_began: due,
                stopped_before: None,
                turns: Vec::new(),
                unchecked: 0..0,
                to_update: 0,

                stopping: BTreeMap::new(),
                turn_ends: BTreeSet::new(),
                stops: Vec::new(),
            })
        });
        shutdown.cap(limit, now);
    }

    /// What began the shutdown, once it has begun.
    pub fn cause(&self) -> Option<&Cause> {
        Some(&self.shutdown.as_ref()?.cause)
    }

    /// The services that must wait for this one to stop.
    pub(super) fn stops_after(&self, service: usize) -> Vec<usize> {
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
    fn count_stops_before(&self, service: usize) -> usize {
        match self.settings.stop_order {
            StopOrder::Reverse => usize::from(service + 1 < self.services.len()),
            StopOrder::Dependencies => self.dependencies.count_dependants(service),
        }
    }

    /// Ends the drain, and the turns that have run out of time.
    pub(super) fn handle_shutdown_timeout(&mut self, now: Instant) {
        let is_due = |shutdown: &mut Box<Shutdown>| shutdown.next_deadline() <= now;
        let Some(mut shutdown) = self.shutdown.take_if(is_due) else {
            return;
        };
        if shutdown.due <= now {
            shutdown.due = Instant::NEVER;
            let all = self.services.len();
            if shutdown.stopped_before.is_some() {
                shutdown.to_update = all;
            } else {
                shutdown.turns_began = now;
                (shutdown.stopped_before, shutdown.unchecked) = (Some(vec![0; all]), 0..all);
            }
        }
        run_batch(|| {
            let overdue = shutdown
                .turn_ends
                .first()
                .copied()
                .filter(|&(end, _)| end <= now);
            overdue
                .map(|(_, service)| self.end_turn(&mut shutdown, service))
                .is_some()
        });
        self.shutdown = Some(shutdown);
    }

    /// The service has exited or been abandoned.
    pub(super) fn service_done(&mut self, stop: UnitStop) {
        let service = stop.id.slot as usize;
        self.panicked |= stop.fatal;
        self.stops[service] = Some(stop);
        if let Some(shutdown) = self
            .shutdown
            .as_mut()
            .filter(|shutdown| shutdown.stopping.contains_key(&service))
        {
            shutdown.turns.push(service);
        }
    }

    /// Looks at one more service, and returns it if its turn has come.
    fn next_to_stop(&self, shutdown: &mut Shutdown) -> Option<usize> {
        if let Some(service) = shutdown.turns.pop() {
            Some(service)
        } else if shutdown.to_update > 0 {
            let service = shutdown.stopping.range(..shutdown.to_update).next_back();
            let service = service.map(|(&service, _)| service);
            shutdown.to_update = service.unwrap_or(0);
            service
        } else {
            let service = shutdown.unchecked.next_back()?;
            (self.count_stops_before(service) == 0).then_some(service)
        }
    }

    /// Stops the service, or moves on after it if it has ended.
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
        self.units
            .stop(self.services[service], shutdown.reason, turn.budget, now);
    }

    /// Lets those after the service go ahead, unless that has been done.
    fn end_turn(&mut self, shutdown: &mut Shutdown, service: usize) {
        match shutdown.stopping.get_mut(&service).map(Option::take) {
            Some(None) => return,
            Some(Some(end)) => _ = shutdown.turn_ends.remove(&(end, service)),
            None => {}
        }
        let stopped_before = shutdown.stopped_before.get_or_insert_default();
        for next in self.stops_after(service) {
            stopped_before[next] += 1;
            let is_free = stopped_before[next] as usize == self.count_stops_before(next);
            shutdown.turns.extend(is_free.then_some(next));
        }
    }

    /// Looks at one more service, and gives it its turn if that has come. False if there is none.
    pub(super) fn advance_shutdown(&mut self, now: Instant) -> bool {
        let Some(mut shutdown) = self.shutdown.take_if(|shutdown| shutdown.has_work()) else {
            return false;
        };
        if let Some(service) = self.next_to_stop(&mut shutdown) {
            self.give_turn(&mut shutdown, service, now);
        }
        self.shutdown = Some(shutdown);
        true
    }

    pub(super) fn finish_shutdown_if_done(&mut self) {
        let (Some(shutdown), None) = (&mut self.shutdown, &self.outcome) else {
            return;
        };
        if shutdown.stopped_before.is_some() && shutdown.stopping.is_empty() && !shutdown.has_work()
        {
            self.state = State::Stopped;
            self.outcome = Some(Outcome {
                cause: shutdown.cause.clone(),
                failures: core::mem::take(&mut self.failures).into(),
                stops: core::mem::take(&mut shutdown.stops).into(),
                panicked: self.panicked,
            });
            self.units.push_output(Output::StateChanged);
        }
    }
}
