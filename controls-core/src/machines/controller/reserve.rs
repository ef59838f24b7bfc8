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

/// The services in a chain, by kind.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chain {
    ordinary: u32,
    last: u32,
    cleanups: u32,
}

impl Chain {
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

    /// Records the longest chain below the service that was registered last.
    pub(super) fn add_chain(&mut self) {
        let chains = self
            .below(self.services.len() - 1)
            .into_iter()
            .map(|below| {
                let mut chain = self.chains_below[below];
                let rules = self.units.get(self.services[below]).map(|unit| &unit.rules);
                match (rules, chain.weight()) {
                    (Some(rules), _) if rules.is_cleanup => chain.cleanups += 1,
                    // A nested controller reserves a fifth of what it gets.
                    (Some(rules), _) if rules.has_cleanups_beneath => chain.cleanups += 5,
                    (_, 0) => chain.last += 1,
                    _ => chain.ordinary += 1,
                }
                chain
            });
        let chain = chains.fold(Chain::default(), Chain::max);
        self.chains_below.push(chain);
        self.longest_chain = self.longest_chain.max(chain);
    }

    /// The turn that begins `now`, in a shutdown whose turns last from `began` until `end`.
    pub(super) fn plan_turn(
        &self,
        service: usize,
        began: Instant,
        end: Instant,
        now: Instant,
    ) -> TurnLimits {
        let mut chain = self.chains_below[service];
        let budget = if chain.weight() == 0 {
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
            (chain.ordinary, chain.last) = (0, 0);
        }
        if chain.weight() == 0 || end <= now || end == Instant::NEVER {
            return TurnLimits {
                budget,
                end: end + DROP_TIME,
            };
        }

        let part = (end - began) / 5 / self.longest_chain.weight();
        let in_full = part.min(RESERVE) * chain.ordinary
            + (part * PRIORITY_WEIGHT).min(RESERVE) * (chain.last + chain.cleanups);
        // If earlier turns have used up the reserves, this service still gets its part of the rest.
        let reserve = in_full.min((end - now) / chain.weight().saturating_add(1) * chain.weight());
        let length = (end - now) - reserve;
        TurnLimits {
            budget: budget.capped(now + (length - DROP_TIME.min(length / 5))),
            end: now + length,
        }
    }
}
