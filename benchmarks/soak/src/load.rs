//! The threads that call the application.

use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use controls_core::{BoxError, Child, Error, RunResult, State};
use fastrand::Rng;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use futures_lite::future::block_on;

use crate::app::{App, BUSY, Counter, DELIVERIES};
use crate::children::{self, MOMENT};
use crate::deliveries::Key;

const CALLERS: usize = 4;
/// Each thread does one batch in each period, which paces the load.
const BATCH_PERIOD: Duration = Duration::from_millis(10);
const CALLS_IN_A_BATCH: u64 = 50;
const DOOMED_IN_A_BATCH: u64 = 20;
/// Few enough that threads often meet on a name, and more than the library does in one step.
const NAMES: u32 = 400;

/// Loads the application for as long as `meanwhile` takes. Give no `port` if that stops it: a stop
/// closes the port and cancels the doomed children, so both are then left out.
pub(crate) fn during<T>(
    app: &App,
    port: Option<SocketAddr>,
    meanwhile: impl FnOnce() -> T,
) -> Result<T, BoxError> {
    BUSY.store(true, Relaxed);
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for _ in 0..CALLERS {
            threads.push(scope.spawn(|| repeat_batches(|rng| contest(app, rng))));
        }
        if let Some(port) = port {
            threads.push(scope.spawn(|| repeat_batches(|rng| doom(app, rng))));
            threads.push(scope.spawn(move || repeat_batches(|rng| probe(app, port, rng))));
        }
        let output = meanwhile();
        BUSY.store(false, Relaxed);
        for thread in threads {
            thread.join().expect("a stray panic ends the process")?;
        }
        Ok(output)
    })
}

fn repeat_batches(mut batch: impl FnMut(&mut Rng) -> RunResult) -> RunResult {
    let mut rng = Rng::with_seed(RandomState::new().hash_one(()));
    loop {
        let began = Instant::now();
        batch(&mut rng)?;
        if !BUSY.load(Relaxed) {
            return Ok(());
        }
        thread::sleep(BATCH_PERIOD.saturating_sub(began.elapsed()));
    }
}

/// Makes a batch of calls on shared names, and waits for half of them. The rest are dropped.
fn contest(app: &App, rng: &mut Rng) -> RunResult {
    let mut awaited = Vec::new();
    for _ in 0..CALLS_IN_A_BATCH {
        let call = call(app, rng);
        if rng.bool() {
            awaited.push(call);
        }
    }
    Counter::Calls.add(CALLS_IN_A_BATCH);
    for result in block_on(join_all(awaited)) {
        match result {
            Ok(())
            | Err(
                Error::NameInUse { .. }
                | Error::UnknownName { .. }
                | Error::AlreadyEnded { .. }
                | Error::DetachTimeout { .. },
            ) => {}
            Err(Error::Stopped) if app.controller.state() >= State::Stopping => {}
            Err(error) => return Err(format!("a call was refused: {error}").into()),
        }
    }
    Ok(())
}

fn call(app: &App, rng: &mut Rng) -> BoxFuture<'static, Result<(), Error>> {
    let fleet = &app.contested;
    let at_once = |result| std::future::ready(result).boxed();
    let number = rng.u32(..NAMES);
    let budget = MOMENT * rng.u32(..4);
    match rng.u32(..1000) {
        0 => {
            let mut coin = rng.fork();
            let wanted = (0..NAMES)
                .filter(|_| coin.bool())
                .map(|number| tenant(number, rng));
            fleet
                .reconcile(wanted, budget)
                .map(|done| done.map(drop))
                .boxed()
        }
        1..350 => at_once(fleet.attach(tenant(number, rng))),
        350..650 => fleet.detach(name(number).as_str(), budget).boxed(),
        650..950 => fleet.replace(tenant(number, rng), budget).boxed(),
        _ => at_once(fleet.restart(name(number))),
    }
}

fn name(number: u32) -> String {
    format!("tenant-{number}")
}

fn tenant(number: u32, rng: &mut Rng) -> Child {
    children::any(name(number), rng).revision(rng.u64(..2))
}

/// Attaches children that must fail, each under a name that is never used again.
fn doom(app: &App, rng: &mut Rng) -> RunResult {
    static SERIAL: AtomicU64 = AtomicU64::new(0);
    for _ in 0..DOOMED_IN_A_BATCH {
        let name = format!("doomed-{}", SERIAL.fetch_add(1, Relaxed));
        DELIVERIES.due(Key::Doomed(name.clone()));
        let child = children::doomed(name, rng);
        app.undisturbed.attach(if rng.bool() {
            child.detach_when_done()
        } else {
            child
        })?;
    }
    Counter::Calls.add(DOOMED_IN_A_BATCH);
    Ok(())
}

/// Asks directly and through the port, and opens a subscription that is never read.
fn probe(app: &App, port: SocketAddr, rng: &mut Rng) -> RunResult {
    let _unread = app.controller.events();
    if !block_on(app.controller.liveness()).overall_healthy {
        return Err("the liveness report failed".into());
    }
    let paths = ["/livez", "/readyz?verbose", "/healthz", "/statusz"];
    let path = paths[rng.usize(..paths.len())];
    let mut stream = TcpStream::connect(port)?;
    stream.write_all(
        format!("GET {path} HTTP/1.1\r\nHost: soak\r\nConnection: close\r\n\r\n").as_bytes(),
    )?;
    // Some clients hang up without reading.
    if rng.u8(..8) > 0 {
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        if !answer.starts_with("HTTP/1.1 200") {
            return Err(format!("{path} answered {answer:?}").into());
        }
    }
    Counter::Probes.add(2);
    Ok(())
}
