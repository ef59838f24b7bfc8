//! How much of a shutdown's time each turn must leave to the services that stop after it.
//!
//! A service gets four fifths of what remains. After a few that hang, that would leave nothing, so
//! each later service also has a small reserve that no earlier one can use.

use std::time::Duration;

use super::ControllerMachine;
use crate::policy::Budget;
use crate::values::Instant;

/// The largest reserve of one service. All reserves together are at most a fifth of the time.
const RESERVE: Duration = Duration::from_millis(100);
/// When that fifth is too little, a cleanup or a last service gets this many times another's part.
const FAVOUR: u32 = 10;
/// The longest that the next turn waits for an aborted service to be dropped, when time is short.
const DROP_TIME: Duration = Duration::from_millis(20);

/// The services in a chain, by kind.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Claims {
    ordinary: u32,
    last: u32,
    cleanups: u32,
}

impl Claims {
    fn max(self, other: Self) -> Self {
        Self {
            ordinary: self.ordinary.max(other.ordinary),
            last: self.last.max(other.last),
            cleanups: self.cleanups.max(other.cleanups),
        }
    }

    fn weight(self) -> u32 {
        self.ordinary
            .saturating_add((self.last + self.cleanups).saturating_mul(FAVOUR))
    }
}

pub(super) struct Turn {
    pub(super) budget: Budget,
    /// When the next turn comes even if this service has been neither dropped nor abandoned.
    pub(super) end: Instant,
}

impl<P: Default> ControllerMachine<P> {
    /// Whether it, or a controller that is registered with it, has a cleanup.
    pub fn has_cleanups(&self) -> bool {
        let mut units = self.services.iter().filter_map(|&id| self.roster.unit(id));
        units.any(|unit| unit.rules.is_cleanup || unit.rules.has_cleanups_beneath)
    }

    /// Notes the claims below the service that was registered last.
    pub(super) fn add_claims(&mut self) {
        let chains = self
            .below(self.services.len() - 1)
            .into_iter()
            .map(|below| {
                let mut chain = self.claims_below[below];
                let rules = self
                    .roster
                    .unit(self.services[below])
                    .map(|unit| &unit.rules);
                match (rules, chain.weight()) {
                    (Some(rules), _) if rules.is_cleanup => chain.cleanups += 1,
                    // A nested controller reserves a fifth of what it gets.
                    (Some(rules), _) if rules.has_cleanups_beneath => chain.cleanups += 5,
                    (_, 0) => chain.last += 1,
                    _ => chain.ordinary += 1,
                }
                chain
            });
        let claims = chains.fold(Claims::default(), Claims::max);
        self.claims_below.push(claims);
        self.most_claims = self.most_claims.max(claims);
    }

    /// The turn that begins `now`, in a shutdown whose turns last from `began` until `end`.
    pub(super) fn plan_turn(
        &self,
        service: usize,
        began: Instant,
        end: Instant,
        now: Instant,
    ) -> Turn {
        let mut claims = self.claims_below[service];
        let budget = if claims.weight() == 0 {
            Budget::until(end)
        } else {
            Budget::share(now, end)
        };
        // A service's own `stop_timeout` is the application's choice, and yields only to cleanups.
        if self
            .roster
            .unit(self.services[service])
            .is_some_and(|unit| unit.rules.stop_timeout.is_some())
        {
            (claims.ordinary, claims.last) = (0, 0);
        }
        if claims.weight() == 0 || end <= now || end == Instant::NEVER {
            return Turn {
                budget,
                end: end + DROP_TIME,
            };
        }

        let part = (end - began) / 5 / self.most_claims.weight();
        let in_full = part.min(RESERVE) * claims.ordinary
            + (part * FAVOUR).min(RESERVE) * (claims.last + claims.cleanups);
        // If earlier turns have used up the reserves, this service still gets its part of the rest.
        let reserve =
            in_full.min((end - now) / claims.weight().saturating_add(1) * claims.weight());
        let length = (end - now) - reserve;
        Turn {
            budget: budget.capped(now + (length - DROP_TIME.min(length / 5))),
            end: now + length,
        }
    }
}
