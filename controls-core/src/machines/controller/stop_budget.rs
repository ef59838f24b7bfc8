//! How much of a shutdown's time each turn must leave to the services that stop after it.
//!
//! A service gets four fifths of what remains. After a few that hang, that would leave nothing, so
//! each later service also has a small reserve that no earlier one can use.

use core::time::Duration;

use super::ControllerMachine;
use crate::policy::Budget;
use crate::values::Instant;

/// The largest reserve of one service. All reserves together are at most a fifth of the time.
const RESERVE: Duration = Duration::from_millis(100);
/// When that fifth is too little, a cleanup or a last service gets this many times another's part.
const PRIORITY_WEIGHT: u32 = 10;
/// The longest that the next turn waits for an aborted service to be dropped, when time is short.
const DROP_TIME: Duration = Duration::from_millis(20);

/// How many services stop one after the other, by kind.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LaterStops {
    ordinary: u32,
    last: u32,
    cleanups: u32,
}

impl LaterStops {
    fn max(self, other: Self) -> Self {
        Self {
            ordinary: self.ordinary.max(other.ordinary),
            last: self.last.max(other.last),
            cleanups: self.cleanups.max(other.cleanups),
        }
    }

    fn weight(self) -> u32 {
        self.ordinary
            .saturating_add((self.last + self.cleanups).saturating_mul(PRIORITY_WEIGHT))
    }
}

pub(super) struct TurnLimits {
    pub(super) budget: Budget,
    /// When the next turn comes even if this service has been neither dropped nor abandoned.
    pub(super) end: Instant,
}

impl<D: Default> ControllerMachine<D> {
    /// Whether it, or a controller that is registered with it, has a cleanup.
    pub fn has_cleanups(&self) -> bool {
        let mut units = self.services.iter().filter_map(|&id| self.units.get(id));
        units.any(|unit| unit.rules.is_cleanup || unit.rules.has_cleanups_beneath)
    }

    /// Counts the services that stop after the one that was registered last.
    pub(super) fn count_later_stops(&mut self) {
        let all_counts = self
            .stops_after(self.services.len() - 1)
            .into_iter()
            .map(|later| {
                let mut counts = self.later_stops[later];
                let rules = self.units.get(self.services[later]).map(|unit| &unit.rules);
                match (rules, counts.weight()) {
                    (Some(rules), _) if rules.is_cleanup => counts.cleanups += 1,
                    // It counts five times, since it reserves only a fifth of its time for its
                    // cleanups.
                    (Some(rules), _) if rules.has_cleanups_beneath => counts.cleanups += 5,
                    (_, 0) => counts.last += 1,
                    _ => counts.ordinary += 1,
                }
                counts
            });
        let counts = all_counts.fold(LaterStops::default(), LaterStops::max);
        self.later_stops.push(counts);
        self.most_later_stops = self.most_later_stops.max(counts);
    }

    /// The turn that begins `now`, in a shutdown whose turns last from `began` until `end`.
    pub(super) fn plan_turn(
        &self,
        service: usize,
        began: Instant,
        end: Instant,
        now: Instant,
    ) -> TurnLimits {
        let mut counts = self.later_stops[service];
        let budget = if counts.weight() == 0 {
            Budget::until(end)
        } else {
            Budget::share(now, end)
        };
        // A service's own `stop_timeout` is the application's choice, and yields only to cleanups.
        if self
            .units
            .get(self.services[service])
            .is_some_and(|unit| unit.rules.stop_timeout.is_some())
        {
            (counts.ordinary, counts.last) = (0, 0);
        }
        if counts.weight() == 0 || end <= now || end == Instant::NEVER {
            return TurnLimits {
                budget,
                end: end + DROP_TIME,
            };
        }

        let part = (end - began) / 5 / self.most_later_stops.weight();
        let in_full = part.min(RESERVE) * counts.ordinary
            + (part * PRIORITY_WEIGHT).min(RESERVE) * (counts.last + counts.cleanups);
        // If earlier turns have used up the reserves, this service still gets its part of the rest.
        let reserve =
            in_full.min((end - now) / counts.weight().saturating_add(1) * counts.weight());
        let length = (end - now) - reserve;
        TurnLimits {
            budget: budget.capped(now + (length - DROP_TIME.min(length / 5))),
            end: now + length,
        }
    }
}
