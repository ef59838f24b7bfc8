//! A sensor feeds a printer through a channel. The sensor fails twice and is restarted, and then
//! asks for the shutdown. It stops before the printer, so every reading is printed.

use std::time::Duration;

use controls_smol::{BoxError, Context, Controller, Outcome, RestartPolicy, RunResult, Service};
use smol::channel::{self, Receiver, Sender};

const PERIOD: Duration = Duration::from_millis(50);

fn main() -> Result<Outcome, BoxError> {
    let (sender, readings) = channel::bounded(8);
    let policy = RestartPolicy::on_failure().backoff(PERIOD, 10 * PERIOD);

    let app = Controller::new(controls_smol::runtime());
    app.register(Service::once("printer", |cx| print(cx, readings)))?;
    app.register(Service::new("sensor", move |cx| sense(cx, sender.clone())).restart(policy))?;
    app.start()?;

    let outcome = smol::block_on(app.wait());
    println!("{outcome}");
    Ok(outcome)
}

async fn sense(cx: Context, readings: Sender<u32>) -> RunResult {
    println!("sensor: attempt {}", cx.attempt());
    for step in 0..3 {
        cx.sleep(PERIOD).await;
        readings.send(10 * cx.attempt() + step).await?;
    }
    if cx.attempt() < 3 {
        println!("sensor: no signal");
        return Err("no signal".into());
    }
    cx.request_shutdown();
    cx.cancelled().await;
    println!("sensor: stopped");
    Ok(())
}

async fn print(cx: Context, readings: Receiver<u32>) -> RunResult {
    while let Some(Ok(reading)) = cx.until_cancelled(readings.recv()).await {
        println!("printer: {reading}");
    }
    cx.cancelled().await;
    while let Ok(reading) = readings.try_recv() {
        println!("printer: {reading}, from the backlog");
    }
    println!("printer: stopped");
    Ok(())
}
