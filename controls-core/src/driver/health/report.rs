//! Puts a health report together from the machine's state, the probes and the checks.

use std::sync::Arc;

use super::checks::run_checks;
use super::selection::Selection;
use crate::driver::catch::catch;
use crate::driver::owner::{Machine, Owner, ServiceProbes};
use crate::machines::OwnerMachine;
use crate::machines::health::{CheckRun, ReportKind, judge_tree};
use crate::machines::reports::{CheckResult, ChildStatus, HealthReport};
use crate::values::{OwnerKind, RunResult, UnitId};

pub(in crate::driver) async fn health_report(
    owner: &Arc<Owner>,
    report_kind: ReportKind,
    selection: Selection,
) -> HealthReport {
    let runs = run_checks(owner, report_kind, &selection).await;
    let report = read_health(owner, report_kind, &runs, &selection);
    if report_kind == ReportKind::Startup && report.overall_healthy && selection.is_whole() {
        owner.lock().machine.pass_startup();
    }
    report
}

/// A nested owner's probe. It cannot wait, so it leaves out the on-demand checks.
pub(in crate::driver) fn probe(owner: &Owner, report_kind: ReportKind) -> RunResult {
    let report = read_health(owner, report_kind, &[], &Selection::default());
    if report.overall_healthy {
        Ok(())
    } else {
        Err(report.into())
    }
}

fn read_health(
    owner: &Owner,
    report_kind: ReportKind,
    runs: &[Option<CheckRun>],
    selection: &Selection,
) -> HealthReport {
    let now = owner.runtime.now();
    let mut locked = owner.lock();
    let state = locked.machine.state();
    let has_passed = locked.machine.has_passed(report_kind);
    // Once the startup has passed it always does, so the rule for liveness applies, which ignores
    // the owner's state.
    let summed_up_as = if has_passed {
        ReportKind::Liveness
    } else {
        report_kind
    };
    if locked.machine.kind() == OwnerKind::Supervisor {
        return summed_up_as.report(state, Vec::new());
    }
    let services = locked.machine.units().health();
    let probes = locked
        .probes
        .as_ref()
        .map(|probes| probes.services.clone())
        .unwrap_or_default();
    let checks = locked.machine.checks().iter().enumerate();
    let checks: Vec<_> = checks
        .filter(|(index, check)| {
            report_kind.includes(check.settings().kind) && selection.has_check(*index)
        })
        .filter_map(|(index, check)| {
            let answer = match runs.get(index) {
                _ if has_passed => CheckResult::healthy(),
                _ if owner.is_draining() => report_kind.during_shutdown(),
                Some(&Some(run)) => check.result_of(run),
                _ => check.periodic_result(report_kind, now)?,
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
        let answer = catch(|| service_result(owner, &service, probes, report_kind));
        answer
            .unwrap_or_else(CheckResult::unhealthy)
            .into_entry(service.name)
    });
    summed_up_as.report(state, services.chain(checks).collect())
}

fn service_result(
    owner: &Owner,
    service: &ChildStatus,
    probes: Option<&ServiceProbes>,
    report_kind: ReportKind,
) -> CheckResult {
    if owner.is_draining() {
        return report_kind.during_shutdown();
    }
    if probes.is_some_and(|probes| probes.has_heartbeat)
        && let stale @ Err(_) = check_heartbeat(owner, service.id)
    {
        return stale.into();
    }
    if let Some(answer) = report_kind.for_service(service) {
        return answer;
    }
    let probe = probes.and_then(|probes| match report_kind {
        ReportKind::Status => probes.status.as_ref(),
        ReportKind::Liveness | ReportKind::Startup => probes.liveness.as_ref(),
        ReportKind::Readiness => probes.readiness.as_ref().or(probes.status.as_ref()),
    });
    match probe.map(|probe| probe()) {
        Some(failed @ Err(_)) => failed.into(),
        _ => {
            report_kind.for_passing_service(service, || describe_trouble_beneath(owner, service.id))
        }
    }
}

fn describe_trouble_beneath(owner: &Owner, id: UnitId) -> CheckResult {
    let nested = owner
        .lock()
        .nesting
        .beneath(id)
        .find(|nested| nested.has_trouble())
        .cloned();
    let Some(nested) = nested else {
        return CheckResult::healthy();
    };
    match &nested.lock().machine {
        Machine::Supervisor(machine) => judge_tree(machine.units()),
        Machine::Controller(_) => {
            CheckResult::degraded("a service or a check beneath it is unwell")
        }
    }
}

fn check_heartbeat(owner: &Owner, id: UnitId) -> RunResult {
    let now = owner.runtime.now();
    let locked = owner.lock();
    let last_heartbeat = locked.unit(id).map(|unit| unit.cell.last_heartbeat());
    last_heartbeat.map_or(Ok(()), |last| {
        locked.machine.units().check_heartbeat(id, last, now)
    })
}
