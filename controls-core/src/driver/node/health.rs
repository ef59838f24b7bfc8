//! Puts a health report together from the machine's state, the probes and the checks.

use std::sync::Arc;

use super::{CheckFn, Machine, Node};
use crate::driver::catch::catch;
use crate::driver::unit::Probe;
use crate::machines::Owner;
use crate::machines::health::{Question, Ticket, judge_tree};
use crate::machines::reports::{CheckResult, ChildStatus, HealthReport};
use crate::values::{Name, OwnerKind, RunResult, UnitId};

/// How one service speaks for itself while it is up.
#[derive(Clone, Default)]
pub(in crate::driver) struct ServiceProbes {
    pub(in crate::driver) status: Option<Probe>,
    pub(in crate::driver) liveness: Option<Probe>,
    pub(in crate::driver) readiness: Option<Probe>,
    /// Saves a report a turn at the lock for each service that has none.
    pub(in crate::driver) has_heartbeat: bool,
}

/// The users' code behind a controller's health, in registration order. It is dropped when the
/// shutdown begins, since none of it runs after that.
#[derive(Default)]
pub(in crate::driver) struct Probes {
    pub(in crate::driver) services: Arc<Vec<Option<Box<ServiceProbes>>>>,
    pub(in crate::driver) checks: Vec<Option<CheckFn>>,
}

/// Which entries a report is to have, by their places. By default it has all.
#[derive(Default)]
pub(in crate::driver) struct Selection {
    services: Vec<bool>,
    checks: Vec<bool>,
}

impl Selection {
    fn has_service(&self, index: usize) -> bool {
        self.services.get(index) != Some(&false)
    }

    pub(super) fn has_check(&self, index: usize) -> bool {
        self.checks.get(index) != Some(&false)
    }

    fn is_whole(&self) -> bool {
        !self.services.contains(&false) && !self.checks.contains(&false)
    }
}

impl Node {
    pub(in crate::driver) async fn health_report(
        self: &Arc<Self>,
        question: Question,
    ) -> HealthReport {
        self.report_on(question, Selection::default()).await
    }

    /// Asks `include` about each entry that `question` has, in the report's order.
    pub(in crate::driver) fn select(
        &self,
        question: Question,
        mut include: impl FnMut(&Name) -> bool,
    ) -> Selection {
        let mut locked = self.lock();
        if locked.machine.kind() == OwnerKind::Supervisor {
            return Selection::default();
        }
        let services = locked.machine.roster().health();
        let checks = locked.machine.checks().iter();
        let checks: Vec<_> = checks
            .map(|check| {
                question
                    .includes(check.settings().kind)
                    .then(|| check.name().clone())
            })
            .collect();
        drop(locked);
        Selection {
            services: services
                .iter()
                .map(|service| include(&service.name))
                .collect(),
            checks: checks
                .iter()
                .map(|name| name.as_ref().is_none_or(&mut include))
                .collect(),
        }
    }

    pub(in crate::driver) async fn report_on(
        self: &Arc<Self>,
        question: Question,
        selection: Selection,
    ) -> HealthReport {
        let tickets = self.run_checks(question, &selection).await;
        let report = self.read_health(question, &tickets, &selection);
        if question == Question::Startup && report.overall_healthy && selection.is_whole() {
            self.lock().machine.pass_startup();
        }
        report
    }

    /// A nested owner's probe. It cannot wait, so it leaves out the on-demand checks.
    pub(in crate::driver) fn probe(&self, question: Question) -> RunResult {
        let report = self.read_health(question, &[], &Selection::default());
        if report.overall_healthy {
            Ok(())
        } else {
            Err(report.into())
        }
    }

    fn read_health(
        &self,
        question: Question,
        tickets: &[Option<Ticket>],
        selection: &Selection,
    ) -> HealthReport {
        let now = self.runtime.now();
        let mut locked = self.lock();
        let state = locked.machine.state();
        let has_passed = locked.machine.has_passed(question);
        // Such a report cannot fail, and neither can liveness with no entry that does.
        let summed_up_as = if has_passed {
            Question::Liveness
        } else {
            question
        };
        if locked.machine.kind() == OwnerKind::Supervisor {
            return summed_up_as.report(state, Vec::new());
        }
        let services = locked.machine.roster().health();
        let probes = locked
            .probes
            .as_ref()
            .map(|probes| probes.services.clone())
            .unwrap_or_default();
        let checks = locked.machine.checks().iter().enumerate();
        let checks: Vec<_> = checks
            .filter(|(index, check)| {
                question.includes(check.settings().kind) && selection.has_check(*index)
            })
            .filter_map(|(index, check)| {
                let answer = match tickets.get(index) {
                    _ if has_passed => CheckResult::healthy(),
                    _ if self.is_draining() => question.while_closing(),
                    Some(&Some(ticket)) => check.redeem(ticket),
                    _ => check.periodic_answer(question, now)?,
                };
                Some(answer.into_entry(check.name().clone()))
            })
            .collect();
        drop(locked);

        let services = services
            .into_iter()
            .enumerate()
            .filter(|(index, _)| selection.has_service(*index));
        let services = services.map(|(index, service)| {
            if has_passed {
                return CheckResult::healthy().into_entry(service.name);
            }
            let probes = probes.get(index).and_then(Option::as_deref);
            let answer = catch(|| self.answer_for(&service, probes, question));
            answer
                .unwrap_or_else(CheckResult::unhealthy)
                .into_entry(service.name)
        });
        summed_up_as.report(state, services.chain(checks).collect())
    }

    fn answer_for(
        &self,
        service: &ChildStatus,
        probes: Option<&ServiceProbes>,
        question: Question,
    ) -> CheckResult {
        if self.is_draining() {
            return question.while_closing();
        }
        if probes.is_some_and(|probes| probes.has_heartbeat) {
            if let Some(stale @ Err(_)) = self.check_heartbeat(service.id) {
                return stale.into();
            }
        }
        if let Some(answer) = question.about_service(service) {
            return answer;
        }
        let probe = probes.and_then(|probes| match question {
            Question::Status => probes.status.as_ref(),
            Question::Liveness | Question::Startup => probes.liveness.as_ref(),
            Question::Readiness => probes.readiness.as_ref().or(probes.status.as_ref()),
        });
        match probe.map(|probe| probe()) {
            Some(failed @ Err(_)) => failed.into(),
            _ => question
                .about_passing_service(service, || self.describe_trouble_beneath(service.id)),
        }
    }

    fn describe_trouble_beneath(&self, id: UnitId) -> CheckResult {
        let cell = self
            .lock()
            .machine
            .roster_mut()
            .payload_mut(id)
            .and_then(|(_, payload)| payload.cell().cloned());
        let nested = cell.map(|cell| cell.nested()).unwrap_or_default();
        let Some(node) = nested.iter().find(|node| node.has_trouble()) else {
            return CheckResult::healthy();
        };
        match &node.lock().machine {
            Machine::Supervisor(machine) => judge_tree(machine.roster()),
            Machine::Controller(_) => {
                CheckResult::degraded("a service or a check beneath it is unwell")
            }
        }
    }

    /// The verdict on a unit's heartbeat. `None` if it has no run that is being watched.
    pub(in crate::driver) fn check_heartbeat(&self, id: UnitId) -> Option<RunResult> {
        let now = self.runtime.now();
        let mut locked = self.lock();
        let roster = locked.machine.roster_mut();
        let last_beat = roster.payload_mut(id)?.1.cell()?.last_heartbeat();
        roster.check_heartbeat(id, last_beat, now)
    }
}
