//! The same scenarios on `Sim` and on tokio's paused clock, and the speed of a search.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use controls_testkit::{Child, RestartPolicy, Runtime, Search, Sim, Supervisor};

use crate::{ROUNDS, median};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
struct Scenario {
    name: &'static str,
    children: usize,
    length: Duration,
    /// How often it is run for one measurement.
    repeats: u32,
}

const SMALL: Scenario = Scenario {
    name: "3 children, 5 s",
    children: 3,
    length: Duration::from_secs(5),
    repeats: 10_000,
};
const LARGE: Scenario = Scenario {
    name: "10,000 children, a day",
    children: 10_000,
    length: Duration::from_secs(86_400),
    repeats: 1,
};

impl Scenario {
    /// Every child fails at once, and backs off from a second to an hour. Returns the runs.
    async fn play(self, runtime: Runtime) -> usize {
        let supervisor = Supervisor::new(runtime.clone());
        let policy = RestartPolicy::on_failure().backoff(SECOND, 3600 * SECOND);
        let runs = Arc::new(AtomicUsize::new(0));
        for number in 0..self.children {
            let runs = runs.clone();
            let child = Child::new(format!("child-{number}"), move |_| {
                runs.fetch_add(1, Ordering::Relaxed);
                async { Err(std::fmt::Error.into()) }
            });
            supervisor.attach(child.restart(policy.clone())).unwrap();
        }
        supervisor.start().unwrap();
        runtime.sleep(self.length).await;
        assert!(supervisor.stop(SECOND).await.is_clean());
        runs.load(Ordering::Relaxed)
    }

    fn on_sim(self) -> usize {
        let sim = Sim::new(1);
        sim.block_on(self.play(sim.runtime()))
    }

    fn on_tokio(self) -> usize {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let tokio = builder.enable_time().start_paused(true).build().unwrap();
        tokio.block_on(async { self.play(controls_tokio::runtime().with_seed(1)).await })
    }

    fn time(self, run: fn(Self) -> usize) -> Duration {
        let start = Instant::now();
        (0..self.repeats).for_each(|_| assert!(run(self) > self.children));
        start.elapsed() / self.repeats
    }
}

pub(crate) fn report() {
    println!("| scenario | runs of units (Sim, tokio) | Sim | tokio | tokio / Sim |");
    println!("|---|--:|--:|--:|--:|");
    for scenario in [SMALL, LARGE] {
        let round = |_| {
            (
                scenario.time(Scenario::on_sim),
                scenario.time(Scenario::on_tokio),
            )
        };
        let (sim, tokio) = (0..ROUNDS).map(round).unzip();
        let (sim, tokio) = (median(sim), median(tokio));
        println!(
            "| {} | {}, {} | {sim:.1?} | {tokio:.1?} | {:.2} |",
            scenario.name,
            scenario.on_sim(),
            scenario.on_tokio(),
            tokio.div_duration_f64(sim),
        );
    }
    let search = |_| {
        let start = Instant::now();
        let found = Search::new().seeds(10_000).find(|sim| {
            sim.block_on(SMALL.play(sim.runtime()));
        });
        start.elapsed() / found.unwrap().runs() as u32
    };
    let each = median((0..ROUNDS).map(search).collect());
    let rate = SECOND.div_duration_f64(each);
    println!("\nA search of {}: {rate:.0} schedules a second", SMALL.name);
}
