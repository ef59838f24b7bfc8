//! Scripted startups, probes and checks, and short forms of health reports.

use std::ops::Range;

use futures::future::{pending, select};

use super::*;
use controls_core::builder::ControllerBuilder;
use controls_core::report::HealthEntry;

pub(crate) const OK: &str = "OK";
pub(crate) const DEGRADED: &str = "DEGRADED";
pub(crate) const ERROR: &str = "ERROR";
pub(crate) const ABSENT: &str = "absent";

pub(crate) const NEVER: Range<u64> = 0..0;
pub(crate) const ALWAYS: Range<u64> = 0..u64::MAX;

impl World {
    pub(crate) fn builder(&self) -> ControllerBuilder {
        Controller::builder(self.runtime.clone())
    }

    pub(crate) fn setup(&self, name: &str, acts: &[Act]) -> Service {
        Service::setup(name, self.script(acts))
    }

    /// A service each of whose runs says that it is ready after `millis`, if it lasts that long.
    pub(crate) fn ready_after(&self, name: &str, millis: u64, acts: &[Act]) -> Service {
        let script = self.script(acts);
        let run = move |cx: Context| {
            let run = script(cx.clone());
            let notify = async move {
                cx.sleep(ms(millis)).await;
                cx.ready();
                pending::<RunResult>().await
            };
            select(run, notify.boxed()).map(|first| first.factor_first().0)
        };
        Service::new(name, run).notifies_ready()
    }

    /// Notes "probed", and fails during `outage`.
    pub(crate) fn probe(&self, outage: Range<u64>) -> impl Fn() -> RunResult + Send + Sync + use<> {
        let w = self.clone();
        move || {
            w.note("probed");
            match outage.contains(&w.now()) {
                true => Err(Boom::boxed()),
                false => Ok(()),
            }
        }
    }

    /// Takes `millis`, and is unhealthy during `outage`. Notes "NAME start" and "NAME end".
    pub(crate) fn check(&self, name: &'static str, millis: u64, outage: Range<u64>) -> HealthCheck {
        let w = self.clone();
        HealthCheck::new(name, move || {
            let (w, outage) = (w.clone(), outage.clone());
            async move {
                w.note(format!("{name} start"));
                let _end = OnDrop(|| w.note(format!("{name} end")));
                w.runtime.sleep(ms(millis)).await;
                match outage.contains(&w.now()) {
                    true => CheckResult::unhealthy("outage"),
                    false => CheckResult::healthy(),
                }
            }
        })
    }

    /// A started controller with `checks` and one service, "api".
    pub(crate) async fn checked(
        &self,
        checks: impl IntoIterator<Item = HealthCheck>,
    ) -> Controller {
        let app = self.controller([]);
        for check in checks {
            app.register_check(check).unwrap();
        }
        self.boot(app, [self.service("api", &[Serve])]).await
    }
}

/// The readiness, liveness and status reports, in that order.
pub(crate) async fn reports(app: &Controller) -> [HealthReport; 3] {
    [
        app.readiness().await,
        app.liveness().await,
        app.status().await,
    ]
}

/// What each of [`reports`] says of `name`.
pub(crate) async fn verdicts(app: &Controller, name: &str) -> [&'static str; 3] {
    let reports = reports(app).await;
    reports.map(|report| entry(&report, name).map_or(ABSENT, |entry| entry.status.as_str()))
}

/// Whether each of [`reports`] is healthy overall.
pub(crate) async fn gates(app: &Controller) -> [bool; 3] {
    reports(app).await.map(|report| report.overall_healthy)
}

fn entry<'a>(report: &'a HealthReport, name: &str) -> Option<&'a HealthEntry> {
    report.services.iter().find(|entry| entry.name == name)
}

#[track_caller]
pub(crate) fn error_of(report: &HealthReport, name: &str) -> String {
    let error = entry(report, name).and_then(|entry| entry.error.clone());
    error.expect("the entry has an error")
}

#[track_caller]
pub(crate) fn service(app: &Controller, name: &str) -> ChildStatus {
    app.service(name).expect("the service is registered")
}
