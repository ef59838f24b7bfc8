//! The time that each health report and a tree snapshot take.
//!
//! ```sh
//! cargo bench -p controls-tokio --bench reports
//! ```

use std::hint::black_box;
use std::time::{Duration, Instant};

use controls_tokio::{BoxError, CheckKind, CheckResult, Context, Controller, HealthCheck, Service};

const CHECKS: usize = 10;
const BATCHES: usize = 9;
const BATCH_TIME: Duration = Duration::from_millis(10);

/// What a controller has besides its services.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Extras {
    Nothing,
    Probes,
    PeriodicChecks,
    ChecksOnDemand,
}

async fn started(services: usize, extras: Extras) -> Result<Controller, BoxError> {
    let app = Controller::new(controls_tokio::runtime());
    for n in 0..services {
        let service = Service::new(format!("service-{n}"), |cx: Context| async move {
            cx.cancelled().await;
            Ok(())
        });
        app.register(match extras {
            Extras::Probes => service.status(|| Ok(())).liveness(|| Ok(())),
            _ => service,
        })?;
    }
    for n in 0..CHECKS {
        let check = HealthCheck::new(format!("check-{n}"), || async { CheckResult::healthy() });
        let check = check.kind(CheckKind::Both);
        match extras {
            Extras::PeriodicChecks => app.register_check(check.every(Duration::from_secs(10)))?,
            Extras::ChecksOnDemand => app.register_check(check)?,
            Extras::Nothing | Extras::Probes => {}
        }
    }
    app.start()?;
    while !app.readiness().await.overall_healthy {
        tokio::task::yield_now().await;
    }
    Ok(app)
}

/// The microseconds that one call takes, with dropping its result, in the median batch.
async fn micros<T>(call: impl AsyncFn() -> T) -> f64 {
    let mut batches = [0.0; BATCHES];
    for batch in &mut batches {
        let (began, mut calls) = (Instant::now(), 0);
        while began.elapsed() < BATCH_TIME {
            for _ in 0..8 {
                black_box(call().await);
                calls += 1;
            }
        }
        *batch = began.elapsed().as_secs_f64() * 1e6 / f64::from(calls);
    }
    batches.sort_by(f64::total_cmp);
    batches[BATCHES / 2]
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    use Extras::*;
    println!(
        "| services | with | readiness µs | liveness µs | status µs | tree µs | tree, walked µs |"
    );
    println!("|--:|---|--:|--:|--:|--:|--:|");
    for services in [10, 10_000] {
        for extras in [Nothing, Probes, PeriodicChecks, ChecksOnDemand] {
            let app = started(services, extras).await?;
            println!(
                "| {services} | {extras:?} | {:.2} | {:.2} | {:.2} | {:.2} | {:.2} |",
                micros(async || app.readiness().await).await,
                micros(async || app.liveness().await).await,
                micros(async || app.status().await).await,
                micros(async || app.tree()).await,
                micros(async || app.tree().iter().map(black_box).count()).await,
            );
            app.stop();
            assert!(app.wait().await.is_clean());
        }
    }
    Ok(())
}
