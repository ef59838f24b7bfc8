//! A controller's shutdown: one service at a time, in reverse registration order.

use super::ControllerMachine;
use crate::machines::reports::{Cause, Outcome, UnitStop};
use crate::policy::Budget;
use crate::values::{Instant, State, StopReason};

#[derive(Debug)]
pub(super) struct Shutdown {
    cause: Cause,
    reason: StopReason,
    end: Instant,
    /// The next `tick` must begin the stops, or pass on a new end.
    needs_tick: bool,
    /// The services below this index have not had their turn, or are having it.
    left: usize,
    stops: Vec<UnitStop>,
}

impl Shutdown {
    pub(super) fn new(cause: Cause, reason: StopReason, end: Instant, services: usize) -> Self {
        Self {
            cause,
            reason,
            end,
            needs_tick: true,
            left: services,
            stops: Vec::new(),
        }
    }

    pub(super) fn cap(&mut self, limit: Instant) {
        self.needs_tick |= limit < self.end;
        self.end = self.end.min(limit);
    }

    pub(super) fn next_deadline(&self) -> Instant {
        if self.needs_tick {
            Instant::ORIGIN
        } else {
            Instant::NEVER
        }
    }
}

impl<P: Default> ControllerMachine<P> {
    pub(super) fn tick_shutdown(&mut self, now: Instant) {
        if self
            .shutdown
            .as_mut()
            .is_some_and(|shutdown| std::mem::take(&mut shutdown.needs_tick))
        {
            self.advance_shutdown(now);
        }
    }

    pub(super) fn advance_shutdown(&mut self, now: Instant) {
        let Some(shutdown) = self
            .shutdown
            .as_mut()
            .filter(|shutdown| !shutdown.needs_tick)
        else {
            return;
        };
        while let Some(index) = shutdown.left.checked_sub(1) {
            let Some(stop) = self.ended[index].take() else {
                let budget = if index == 0 {
                    Budget::until(shutdown.end)
                } else {
                    Budget::share(now, shutdown.end)
                };
                return self
                    .roster
                    .stop(self.services[index], shutdown.reason, budget, now);
            };
            shutdown.stops.push(stop);
            shutdown.left = index;
        }
        self.state = State::Stopped;
        self.outcome.get_or_insert_with(|| Outcome {
            cause: shutdown.cause.clone(),
            failures: std::mem::take(&mut self.failures).into(),
            stops: std::mem::take(&mut shutdown.stops).into(),
            panicked: self.panicked,
        });
    }
}
