//! Puts a health report together from the machine's state, the probes and the checks.

use std::sync::Arc;
use std::time::Duration;

use super::{CheckFn, Node};
use crate::driver::unit::Probe;
use crate::machines::health::{Question, Ticket};
use crate::machines::reports::{CheckResult, ChildStatus, HealthReport};
use crate::support::catch::catch;
use crate::values::{Instant, OwnerKind, RunResult};

/// How one service speaks for itself while it is up.
#[derive(Clone, Default)]
pub(in crate::driver) struct ServiceProbes {
    pub(in crate::driver) status: Option<Probe>,
    pub(in crate::driver) liveness: Option<Probe>,
    pub(in crate::driver) readiness: Option<Probe>,
    pub(in crate::driver) heartbeat_timeout: Option<Duration>,
}

/// The users' code behind a controller's health, in registration order. It is dropped when the
/// shutdown begins, since none of it runs after that.
#[derive(Default)]
pub(in crate::driver) struct Probes {
    pub(in crate::driver) services: Arc<Vec<Option<Box<ServiceProbes>>>>,
    pub(in crate::driver) checks: Vec<Option<CheckFn>>,
}

impl Node {
    pub(in crate::driver) async fn health_report(
        self: &Arc<Self>,
        question: Question,
    ) -> HealthReport {
        let tickets = self.run_checks(question).await;
        self.read_health(question, &tickets)
    }

    /// A nested owner's probe. It cannot wait, so it leaves out the on-demand checks.
    pub(in crate::driver) fn probe(&self, question: Question) -> RunResult {
        let report = self.read_health(question, &[]);
        if report.overall_healthy {
            Ok(())
        } else {
            Err(report.into())
        }
    }

    fn read_health(&self, question: Question, tickets: &[Option<Ticket>]) -> HealthReport {
        let now = self.runtime.now();
        let mut locked = self.lock();
        let state = locked.machine.state();
        if locked.machine.kind() == OwnerKind::Supervisor {
            return question.report(state, Vec::new());
        }
        let services = locked.machine.roster().health();
        let probes = locked
            .probes
            .as_ref()
            .map(|probes| probes.services.clone())
            .unwrap_or_default();
        let checks = locked.machine.checks().iter().enumerate();
        let checks: Vec<_> = checks
            .filter(|(_, check)| question.includes(check.settings().kind))
            .filter_map(|(index, check)| {
                let answer = match tickets.get(index) {
                    _ if self.is_draining() => question.while_closing(),
                    Some(&Some(ticket)) => check.redeem(ticket),
                    _ => check.periodic_answer(question, now)?,
                };
                Some(answer.into_entry(check.name().clone()))
            })
            .collect();
        drop(locked);

        let services = services.into_iter().enumerate().map(|(index, service)| {
            let probes = probes.get(index).and_then(Option::as_deref);
            let answer = catch(|| self.answer_for(&service, probes, question, now));
            answer
                .unwrap_or_else(CheckResult::unhealthy)
                .into_entry(service.name)
        });
        question.report(state, services.chain(checks).collect())
    }

    fn answer_for(
        &self,
        service: &ChildStatus,
        probes: Option<&ServiceProbes>,
        question: Question,
        now: Instant,
    ) -> CheckResult {
        if self.is_draining() {
            return question.while_closing();
        }
        let probes = match (question.about_service(service), probes) {
            (None, Some(probes)) => probes,
            (known, _) => return known.unwrap_or(CheckResult::healthy()),
        };
        if let Some(limit) = probes.heartbeat_timeout {
            let silence = now - self.last_heartbeat(service);
            if silence > limit {
                return CheckResult::unhealthy(format_args!("no heartbeat for {silence:.1?}"));
            }
        }
        let probe = match question {
            Question::Status => probes.status.as_ref(),
            Question::Liveness => probes.liveness.as_ref(),
            Question::Readiness => probes.readiness.as_ref().or(probes.status.as_ref()),
        };
        probe.map_or(Ok(()), |probe| probe()).into()
    }

    /// Becoming ready counts as the first.
    fn last_heartbeat(&self, service: &ChildStatus) -> Instant {
        let mut locked = self.lock();
        let cell = locked
            .machine
            .roster_mut()
            .payload_mut(service.id)
            .and_then(|(_, payload)| payload.cell());
        cell.map_or(service.since, |cell| {
            cell.last_heartbeat().max(service.since)
        })
    }
}
