//! What a running controller says about itself.

use std::hint::black_box;
use std::time::{Duration, Instant};

use controls_tokio::{CheckKind, CheckResult, Controller, HealthCheck, HealthReport, Probes};

use crate::harness::runtime;
use crate::units::{AMPLE, boot, controller, service, shut_down, status_page};

const CHECKS: usize = 10;
const CALLS: u32 = 32;

/// What a controller has besides its services.
#[derive(Clone, Copy, PartialEq)]
pub enum Extras {
    Nothing,
    Probes,
    PeriodicChecks,
    ChecksOnDemand,
}

pub async fn status(size: usize) -> Duration {
    let call = async |app: Controller| check(app.status().await, size);
    time(size, Extras::Nothing, call).await
}

pub async fn liveness(size: usize) -> Duration {
    let call = async |app: Controller| check(app.liveness().await, size);
    time(size, Extras::Nothing, call).await
}

pub async fn readiness(size: usize, extras: Extras) -> Duration {
    let call = async |app: Controller| check(app.readiness().await, size);
    time(size, extras, call).await
}

fn check(report: HealthReport, size: usize) {
    assert!(report.overall_healthy && report.services.len() >= size);
}

pub async fn tree_walked(size: usize) -> Duration {
    let call = async |app: Controller| assert_eq!(app.tree().iter().map(black_box).count(), size);
    time(size, Extras::Nothing, call).await
}

pub async fn page(size: usize) -> Duration {
    let call = async |app: Controller| status_page(&mut Probes::new(&app), None).await;
    time(size, Extras::Nothing, call).await
}

pub async fn page_search(size: usize) -> Duration {
    let call = async |app: Controller| status_page(&mut Probes::new(&app), Some(size - 1)).await;
    time(size, Extras::Nothing, call).await
}

/// The time that one call takes, with dropping its result.
async fn time<F: Future>(size: usize, extras: Extras, call: impl Fn(Controller) -> F) -> Duration {
    let app = running(size, extras).await;
    let began = Instant::now();
    for _ in 0..CALLS {
        call(app.clone()).await;
    }
    let took = began.elapsed() / CALLS;
    shut_down(&app, size).await;
    took
}

async fn running(size: usize, extras: Extras) -> Controller {
    let app = controller(Controller::builder(runtime()), size, |n| match extras {
        Extras::Probes => service(n).status(|| Ok(())),
        _ => service(n),
    });
    for n in 0..CHECKS {
        let check = HealthCheck::new(format!("check-{n}"), || async { CheckResult::healthy() });
        let check = check.kind(CheckKind::Both);
        match extras {
            Extras::PeriodicChecks => app.register_check(check.every(AMPLE)).unwrap(),
            Extras::ChecksOnDemand => app.register_check(check).unwrap(),
            Extras::Nothing | Extras::Probes => {}
        }
    }
    boot(&app, size).await;
    while !app.readiness().await.overall_healthy {
        smol::future::yield_now().await;
    }
    app
}
