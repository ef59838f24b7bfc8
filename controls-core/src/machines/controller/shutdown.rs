//! A controller's shutdown: the drain delay, and then each service when those above it have gone.

use std::collections::BTreeSet;

use super::{ControllerMachine, StopOrder};
use crate::machines::reports::{Cause, Outcome, UnitStop};
use crate::policy::Budget;
use crate::values::{Error, Instant, State, StopReason};

#[derive(Debug)]
pub(super) struct Shutdown {
    cause: Cause,
    reason: StopReason,
    /// When a `tick` must end the drain, or pass on an earlier `end`.
    due: Instant,
    end: Instant,
    /// For each service, how many must still stop before its turn. `None` until the drain is over.
    blockers: Option<Vec<u32>>,
    /// The services whose turn it is.
    stopping: BTreeSet<usize>,
    stops: Vec<UnitStop>,
}

impl Shutdown {
    pub(super) fn next_deadline(&self) -> Instant {
        self.due
    }

    fn cap(&mut self, limit: Instant, now: Instant) {
        if limit < self.end {
            self.end = limit;
            // The drain must leave the services some of a parent's budget.
            let latest = if self.blockers.is_some() {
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
            blockers: None,
            stopping: BTreeSet::new(),
            stops: Vec::new(),
        });
        shutdown.cap(limit, now);
    }

    /// The services that must wait for this one to stop.
    fn below(&self, service: usize) -> Vec<usize> {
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

    pub(super) fn tick_shutdown(&mut self, now: Instant) {
        let Some(mut shutdown) = self.shutdown.take_if(|shutdown| shutdown.due <= now) else {
            return;
        };
        shutdown.due = Instant::NEVER;
        let turns = if shutdown.blockers.is_some() {
            shutdown.stopping.iter().copied().collect()
        } else {
            let blockers = shutdown.blockers.insert(vec![0; self.services.len()]);
            (0..self.services.len())
                .flat_map(|service| self.below(service))
                .for_each(|below| blockers[below] += 1);
            (0..self.services.len())
                .filter(|&service| blockers[service] == 0)
                .collect()
        };
        self.give_turns(shutdown, turns, now);
    }

    pub(super) fn service_settled(&mut self, service: usize, now: Instant) {
        if let Some(shutdown) = self
            .shutdown
            .take_if(|shutdown| shutdown.stopping.contains(&service))
        {
            self.give_turns(shutdown, vec![service], now);
        }
    }

    /// Stops each of these services, or moves on below it if it has ended.
    fn give_turns(&mut self, mut shutdown: Shutdown, mut turns: Vec<usize>, now: Instant) {
        while let Some(service) = turns.pop() {
            let below = self.below(service);
            let Some(stop) = self.stops[service].take() else {
                let budget = if below.is_empty() {
                    Budget::until(shutdown.end)
                } else {
                    Budget::share(now, shutdown.end)
                };
                shutdown.stopping.insert(service);
                self.roster
                    .stop(self.services[service], shutdown.reason, budget, now);
                continue;
            };
            shutdown.stopping.remove(&service);
            shutdown.stops.push(stop);
            let blockers = shutdown.blockers.get_or_insert_default();
            for next in below {
                blockers[next] -= 1;
                turns.extend((blockers[next] == 0).then_some(next));
            }
        }
        if shutdown.stopping.is_empty() {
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
