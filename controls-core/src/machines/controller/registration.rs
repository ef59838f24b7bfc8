//! What a controller is given before it starts.

use alloc::vec::Vec;
use core::time::Duration;

use super::ControllerMachine;
use super::dependencies::Edge;
use crate::machines::health::{CheckMachine, CheckSettings};
use crate::machines::unit_set::Rejected;
use crate::policy::{OUTAGE_NOTICE, Rules};
use crate::values::{Error, Instant, Name, State, UnitId};

/// A service that another one needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dependency {
    /// The service that is needed.
    pub name: Name,
    /// The dependant runs only while this is ready. Otherwise only its first run waits.
    pub bound: bool,
}

impl<D: Default> ControllerMachine<D> {
    /// Adds a service.
    ///
    /// # Errors
    ///
    /// The name or the rules are invalid, the name is in use, a dependency has not been registered,
    /// or the controller is not `New`.
    pub fn register(
        &mut self,
        name: Name,
        rules: &Rules,
        needs: &[Dependency],
        data: D,
        now: Instant,
    ) -> Result<UnitId, Rejected<D>> {
        let edges = self.check_name(&name).and_then(|()| {
            needs
                .iter()
                .map(|need| self.edge(&name, rules, need))
                .collect()
        });
        let edges: Vec<_> = match edges {
            Ok(edges) => edges,
            Err(error) => return Err(Rejected { error, data }),
        };
        let mut rules = rules.clone();
        rules.outage_notice = self.outage_notice(&edges).max(rules.outage_notice);
        let id = self.units.add(name, &rules, data, now)?;
        self.dependencies.add(edges, rules.is_cleanup);
        self.services.push(id);
        self.stops.push(None);
        self.count_later_stops();
        if let Some(unit) = self.units.get(id) {
            self.dependencies.observe(id.slot as usize, unit.activity());
        }
        Ok(id)
    }

    /// How long the services that one is bound to may take to notice an outage of their own.
    fn outage_notice(&self, edges: &[Edge]) -> Duration {
        let bound = edges.iter().filter(|edge| edge.bound);
        let notices = bound
            .filter_map(|edge| self.units.get(self.services[edge.service]))
            .map(|need| {
                let threshold = need.rules.health_threshold();
                let probing = threshold.map(|(failures, interval)| {
                    interval.saturating_mul(failures.saturating_add(1))
                });
                probing
                    .unwrap_or_default()
                    .max(need.rules.outage_notice)
                    .max(OUTAGE_NOTICE)
            });
        notices.max().unwrap_or_default()
    }

    /// Adds a health check after those in [`checks`](Self::checks).
    ///
    /// # Errors
    ///
    /// The name is invalid or in use, the interval is zero, or the controller is not `New`.
    pub fn register_check(&mut self, name: Name, settings: CheckSettings) -> Result<(), Error> {
        self.check_name(&name)?;
        if self.units.find(&name).is_some() {
            return Err(Error::NameInUse { name });
        }
        if settings.every.is_some_and(|interval| interval.is_zero()) {
            return Err(Error::InvalidPolicy {
                name,
                rule: "the interval of a check must be longer than zero",
            });
        }
        self.check_names.insert(name.clone());
        self.checks.push(CheckMachine::new(name, settings));
        Ok(())
    }

    fn check_name(&self, name: &Name) -> Result<(), Error> {
        match self.state {
            State::New => name.validate()?,
            State::Running => return Err(Error::AlreadyStarted),
            State::Stopping | State::Stopped => return Err(Error::Stopped),
        }
        if self.check_names.contains(name) {
            Err(Error::NameInUse { name: name.clone() })
        } else {
            Ok(())
        }
    }

    fn edge(&self, name: &Name, rules: &Rules, need: &Dependency) -> Result<Edge, Error> {
        need.name.validate()?;
        if need.bound && rules.runs_only_once() {
            return Err(Error::RestartOnOnce { name: name.clone() });
        }
        let unknown = || Error::UnknownDependency {
            name: name.clone(),
            dependency: need.name.clone(),
        };
        let id = self.units.find(&need.name).ok_or_else(unknown)?;
        Ok(Edge {
            service: id.slot as usize,
            bound: need.bound,
        })
    }
}
