//! One executor's soak: rounds of load with a checkpoint after each, and then a stop under load.

use std::thread::sleep;
use std::time::{Duration, Instant};

use controls_core::BoxError;
use futures_lite::future::block_on;

use crate::app::{App, Counter, DELIVERIES};
use crate::children::MOMENT;
use crate::executor::Executor;
use crate::gauges::{LiveTask, Reading};
use crate::load;
use crate::verdict::{Checkpoint, Verdict};

const ROUNDS: u32 = 40;
/// How long the work that is under way gets to end, once the load has paused.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) fn soak(executor: Executor, length: Duration) -> Result<Verdict, BoxError> {
    let started = executor.start()?;
    let app = App::start(&started.runtime)?;
    let port = started.open_probe_port(&app.controller)?;
    block_on(app.controller.ready())?;

    let began = Instant::now();
    let mut points = Vec::with_capacity(ROUNDS as usize);
    for round in 1..=ROUNDS {
        let left = (length * round / ROUNDS).saturating_sub(began.elapsed());
        load::during(&app, Some(port), || sleep(left))?;
        let point = checkpoint(&app)?;
        points.push(point);
        if round % 4 == 0 {
            let seconds = began.elapsed().as_secs();
            println!(
                "{executor:9} {seconds:4} s: {} calls, {}",
                point.calls, point.reading
            );
        }
        if !DELIVERIES.is_balanced() {
            // The run has failed, and each further round would wait for the whole timeout.
            break;
        }
    }

    let stop = load::during(&app, None, || {
        sleep(MOMENT * 50);
        let asked = Instant::now();
        app.controller.stop();
        block_on(app.controller.wait());
        asked.elapsed()
    })?;
    wait_until(|| DELIVERIES.is_balanced() && LiveTask::count() == 0);
    Ok(Verdict::new(
        &points,
        DELIVERIES.close(),
        stop,
        LiveTask::count(),
    ))
}

/// Removes all but the long-lived units before it reads the gauges, so that readings can be
/// compared.
fn checkpoint(app: &App) -> Result<Checkpoint, BoxError> {
    block_on(app.contested.reconcile([], Duration::ZERO))?;
    wait_until(|| app.contested.counts().total() == 0 && DELIVERIES.is_balanced());
    let readings = (0..5).map(|_| {
        sleep(MOMENT);
        Reading::now()
    });
    Ok(Checkpoint {
        reading: Reading::floor(readings),
        calls: Counter::Calls.get(),
    })
}

/// Returns at the timeout without an error, since the final checks report what is left.
fn wait_until(done: impl Fn() -> bool) {
    let began = Instant::now();
    while !done() && began.elapsed() < SETTLE_TIMEOUT {
        sleep(MOMENT);
    }
}
