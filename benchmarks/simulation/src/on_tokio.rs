//! The cost of one run of a search on tokio, beside the same run on paused tokio and in turmoil.

use std::time::{Duration, Instant};

use controls_testkit::Search;
use controls_tokio::{Child, Logger, RestartPolicy, Supervisor};
use tokio::sync::mpsc;
use tokio::time::sleep;
use tracing::Level;

use crate::corpus::{App, PROGRAMS, Version, WINDOW};
use crate::{ROUNDS, median, paused_tokio};

const SECOND: Duration = Duration::from_secs(1);
const TEN_MINUTES: Duration = Duration::from_secs(600);

/// Keeps the cost of printing each failure out of the comparison.
struct Silent;

impl Logger for Silent {
    fn log(&self, _: Level, _: Box<dyn FnOnce() + Send>) {}
    fn report_unheard(&self, _: Level, _: &dyn std::fmt::Display) {}
    fn takes_unheard(&self, _: Level) -> bool {
        false
    }
    fn flush(&self) {}
}

/// Three children that each work for `period` and then fail.
async fn children(period: Duration) {
    let workers = Supervisor::new(controls_tokio::runtime().with_logger(Silent));
    for name in ["a", "b", "c"] {
        let child = Child::new(name, move |cx| async move {
            match cx.until_cancelled(sleep(period)).await {
                Some(()) => Err(std::fmt::Error.into()),
                None => Ok(()),
            }
        });
        let policy = RestartPolicy::on_failure().backoff(SECOND, SECOND);
        workers.attach(child.restart(policy)).unwrap();
    }
    workers.start().unwrap();
    sleep(TEN_MINUTES).await;
    assert!(workers.stop(SECOND).await.is_clean());
}

/// A thousand messages through ten of tokio's tasks, and nothing else.
async fn pipeline() {
    let (first, mut last) = mpsc::channel(1);
    for _ in 0..10 {
        let (output, next) = mpsc::channel(1);
        let mut input = std::mem::replace(&mut last, next);
        tokio::spawn(async move {
            while let Some(message) = input.recv().await {
                output.send(message).await.unwrap();
            }
        });
    }
    for message in 0..1_000 {
        first.send(message).await.unwrap();
        assert_eq!(last.recv().await, Some(message));
    }
}

async fn program(build: fn(&App)) {
    let app = App::start(build, Version::Mended);
    sleep(WINDOW).await;
    app.controller.stop();
    app.controller.wait().await;
}

fn time_each(runs: impl FnOnce() -> usize) -> Duration {
    let start = Instant::now();
    let runs = runs();
    start.elapsed() / runs as u32
}

/// Returns the time of a run in a search, and on paused tokio.
fn compare(runs: usize, scenario: impl AsyncFn()) -> (Duration, Duration) {
    let round = |_| {
        let search = Search::new().on_tokio().seeds(runs as u64 - 2);
        // A search makes its first run twice, and counts it once.
        let ours = time_each(|| search.find(|sim| sim.block_on(scenario())).unwrap().runs() + 1);
        let paused = time_each(|| {
            (0..runs)
                .map(|_| paused_tokio().block_on(scenario()))
                .count()
        });
        (ours, paused)
    };
    let (ours, paused) = (0..ROUNDS).map(round).unzip();
    (median(ours), median(paused))
}

fn row(name: &str, (ours, paused): (Duration, Duration)) -> Duration {
    println!(
        "| {name} | {ours:.1?} | {paused:.1?} | {:.2} |",
        ours.div_duration_f64(paused)
    );
    ours
}

pub(crate) fn report() {
    println!("| scenario | search | paused tokio | search / paused |\n|---|--:|--:|--:|");
    let idle = row(
        "3 idle children, ten minutes",
        compare(1_000, async || children(2 * TEN_MINUTES).await),
    );
    row(
        "3 children that restart, ten minutes",
        compare(300, async || children(30 * SECOND).await),
    );
    row(
        "1,000 messages through 10 of tokio's tasks",
        compare(100, pipeline),
    );
    for (name, build) in PROGRAMS {
        row(name, compare(100, async || program(build).await));
    }

    let in_turmoil = |_| {
        time_each(|| {
            let mut network = turmoil::Builder::new()
                .simulation_duration(2 * TEN_MINUTES)
                .build();
            network.client("app", async {
                children(2 * TEN_MINUTES).await;
                Ok(())
            });
            network.run().unwrap();
            1
        })
    };
    let turmoil = median((0..ROUNDS).map(in_turmoil).collect());
    let ratio = turmoil.div_duration_f64(idle);
    println!(
        "\nTen idle minutes in turmoil: {turmoil:.1?}, which is {ratio:.0} times a run of the search"
    );
}
