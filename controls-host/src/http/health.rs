//! `/livez`, `/readyz`, `/startupz` and `/healthz`, in the manner of the Kubernetes API server.

use std::collections::BTreeSet;

use controls_core::machines::health::ReportKind;
use controls_core::report::HealthEntry;
use controls_core::{HealthReport, HealthStatus, Monitor, Name};
use http::{HeaderValue, StatusCode};

use super::query::Query;
use super::response::{Reply, plain, reply};
use super::text::one_line;

const REASON_LIMIT: usize = 1024;

fn endpoint(report_kind: ReportKind) -> &'static str {
    match report_kind {
        ReportKind::Liveness => "livez",
        ReportKind::Readiness => "readyz",
        ReportKind::Startup => "startupz",
        ReportKind::Status => "healthz",
    }
}

/// Removes the error text unless `show_errors` is set.
pub(super) fn redacted(mut report: HealthReport, show_errors: bool) -> HealthReport {
    if !show_errors {
        for entry in &mut report.services {
            entry.error = None;
        }
    }
    report
}

pub(super) async fn answer(
    monitor: &Monitor,
    show_errors: bool,
    report_kind: ReportKind,
    only: Option<&str>,
    query: &Query<'_>,
) -> Reply {
    // The excluded entries, each with the number of reported ones before it.
    let (mut excluded, mut included) = (Vec::new(), 0);
    let report = match only {
        // An entry that is asked for by name is never excluded, or the probe would pass with
        // nothing checked.
        Some(only) => monitor.report_on(report_kind, |name| name == only).await,
        None if query.excluded.is_empty() => monitor.report(report_kind).await,
        None => {
            let include = |name: &Name| {
                let is_excluded = query.excluded.contains(name.as_str());
                excluded.extend(is_excluded.then(|| (included, name.clone())));
                included += usize::from(!is_excluded);
                !is_excluded
            };
            monitor.report_on(report_kind, include).await
        }
    };
    let report = redacted(report, show_errors);
    if let Some(name) = only.filter(|_| report.services.is_empty()) {
        let (endpoint, name) = (endpoint(report_kind), one_line(name, Name::MAX_LEN));
        let reason = format!("not found: {endpoint} has no entry named \"{name}\"\n");
        return plain(StatusCode::NOT_FOUND, reason);
    }
    let status = if report.overall_healthy {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };

    if query.json.unwrap_or(report_kind == ReportKind::Status) {
        let json = serde_json::to_vec(&report).expect("a report holds only text and booleans");
        return reply(status, HeaderValue::from_static("application/json"), json);
    }
    if report.overall_healthy && !query.verbose {
        return plain(status, "ok");
    }
    let listed = report
        .services
        .iter()
        .filter(|entry| query.verbose || entry.status == HealthStatus::Error);
    let mut lines: Vec<_> = listed.map(line).collect();
    for (place, name) in excluded.iter().rev().filter(|_| query.verbose) {
        lines.insert(
            *place,
            format!("[+]{} excluded: ok\n", one_line(name, Name::MAX_LEN)),
        );
    }
    let mut unmatched: BTreeSet<&str> = query.excluded.iter().map(|name| &**name).collect();
    for name in excluded.iter().map(|(_, name)| name.as_str()).chain(only) {
        unmatched.remove(name);
    }
    lines.push(summary(report_kind, &report, unmatched));
    plain(status, lines.concat())
}

fn line(entry: &HealthEntry) -> String {
    let name = one_line(&entry.name, Name::MAX_LEN);
    let reason = || {
        one_line(
            entry.error.as_deref().unwrap_or("reason withheld"),
            REASON_LIMIT,
        )
    };
    match entry.status {
        HealthStatus::Error => format!("[-]{name} failed: {}\n", reason()),
        HealthStatus::Degraded => format!("[+]{name} degraded: {}\n", reason()),
        _ => format!("[+]{name} ok\n"),
    }
}

fn summary(report_kind: ReportKind, report: &HealthReport, unmatched: BTreeSet<&str>) -> String {
    let warn = |name| format!("warn: no entry named \"{name}\" to exclude\n");
    let names = unmatched.iter().map(|name| one_line(name, Name::MAX_LEN));
    let warnings: String = names.map(warn).collect();
    let endpoint = endpoint(report_kind);
    match report.state {
        _ if report.overall_healthy => format!("{warnings}{endpoint} check passed\n"),
        state if report_kind.can_pass_in(state) => format!("{warnings}{endpoint} check failed\n"),
        state => format!("{warnings}{endpoint} check failed: the state is {state}\n"),
    }
}
