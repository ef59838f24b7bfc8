//! `/livez`, `/readyz` and `/healthz`, in the manner of the Kubernetes API server.

use std::collections::BTreeSet;

use controls_core::{HealthEntry, HealthReport, HealthStatus, Name, State};
use http::{HeaderValue, StatusCode};

use super::query::Query;
use super::text::one_line;
use super::{Probes, Reply, plain, reply};

const REASON_LIMIT: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gate {
    Liveness,
    Readiness,
    Status,
}

impl Gate {
    fn endpoint(self) -> &'static str {
        match self {
            Self::Liveness => "livez",
            Self::Readiness => "readyz",
            Self::Status => "healthz",
        }
    }

    /// Whether the owner's state lets it pass, which no choice of entries can change.
    fn is_open_in(self, state: State) -> bool {
        self == Self::Liveness || state == State::Running
    }

    /// The report, without the error text that `probes` may not show.
    pub(super) async fn report(self, probes: &Probes) -> HealthReport {
        let monitor = probes.monitor();
        let mut report = match self {
            Self::Liveness => monitor.liveness().await,
            Self::Readiness => monitor.readiness().await,
            Self::Status => monitor.status().await,
        };
        if !probes.show_errors {
            for entry in &mut report.services {
                entry.error = None;
            }
        }
        report
    }
}

pub(super) async fn answer(
    probes: &Probes,
    gate: Gate,
    only: Option<&str>,
    query: &Query<'_>,
) -> Reply {
    let mut report = gate.report(probes).await;
    if let Some(name) = only {
        report.services.retain(|entry| entry.name == name);
        if report.services.is_empty() {
            let (endpoint, name) = (gate.endpoint(), one_line(name, Name::MAX_LEN));
            let reason = format!("not found: {endpoint} has no entry named \"{name}\"\n");
            return plain(StatusCode::NOT_FOUND, reason);
        }
    }
    // An entry that is asked for by name is never excluded: that would pass on no evidence.
    let counts = |entry: &HealthEntry| only.is_some() || !query.excluded.contains(&*entry.name);
    let fails = |entry: &HealthEntry| entry.status == HealthStatus::Error && counts(entry);
    report.overall_healthy = gate.is_open_in(report.state) && !report.services.iter().any(fails);
    let status = if report.overall_healthy {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };

    if query.json.unwrap_or(gate == Gate::Status) {
        report.services.retain(counts);
        let json = serde_json::to_vec(&report).expect("a report holds only text and booleans");
        return reply(status, HeaderValue::from_static("application/json"), json);
    }
    if report.overall_healthy && !query.verbose {
        return plain(status, "ok");
    }
    let listed = report.services.iter();
    let listed = listed.filter(|entry| query.verbose || fails(entry));
    let mut list: String = listed.map(|entry| line(entry, counts(entry))).collect();
    list.push_str(&summary(gate, &report, query));
    plain(status, list)
}

fn line(entry: &HealthEntry, counts: bool) -> String {
    let name = one_line(&entry.name, Name::MAX_LEN);
    let reason = || {
        one_line(
            entry.error.as_deref().unwrap_or("reason withheld"),
            REASON_LIMIT,
        )
    };
    match entry.status {
        _ if !counts => format!("[+]{name} excluded: ok\n"),
        HealthStatus::Error => format!("[-]{name} failed: {}\n", reason()),
        HealthStatus::Degraded => format!("[+]{name} degraded: {}\n", reason()),
        _ => format!("[+]{name} ok\n"),
    }
}

fn summary(gate: Gate, report: &HealthReport, query: &Query<'_>) -> String {
    let mut unmatched: BTreeSet<&str> = query.excluded.iter().map(|name| &**name).collect();
    for entry in &report.services {
        unmatched.remove(&*entry.name);
    }
    let warn = |name| format!("warn: no entry named \"{name}\" to exclude\n");
    let names = unmatched.iter().map(|name| one_line(name, Name::MAX_LEN));
    let warnings: String = names.map(warn).collect();
    let endpoint = gate.endpoint();
    match report.state {
        _ if report.overall_healthy => format!("{warnings}{endpoint} check passed\n"),
        state if gate.is_open_in(state) => format!("{warnings}{endpoint} check failed\n"),
        state => format!("{warnings}{endpoint} check failed: the state is {state}\n"),
    }
}
