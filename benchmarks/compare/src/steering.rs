//! Steering every child of a fleet, beside attaching and detaching it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use controls_tokio::{Child, Context, Generational, RunResult, Supervisor};
use futures_util::stream;
use tokio::sync::{Notify, watch};

use crate::harness::{Bar, Entrant, Flavour, Role, Row, Suite, Unit, runtime};

const METHOD: &str = "A cost is for each child of the fleet, to end one run and begin one. `run-timeout` is a detach and an \
    attach with that limit set. `max-running` attaches jobs that end at once, 64 at a time.";
const SIZES: &[usize] = &[100, 100_000];
const AMPLE: Duration = Duration::from_secs(600);

static YET_TO_START: AtomicUsize = AtomicUsize::new(0);
static ALL_STARTED: Notify = Notify::const_new();

pub fn suite() -> Suite {
    fn row<F: Future<Output = f64> + Send + 'static>(
        name: &'static str,
        measure: fn(usize) -> F,
    ) -> Row {
        Row {
            name,
            sizes: SIZES,
            unit: Unit::Time,
            bar: Bar::Lead {
                over_peer: 1.0,
                or_within_bare: None,
            },
            entrants: vec![
                Entrant::new("controls", Role::Ours, "default settings.", measure),
                Entrant::new(
                    "attach",
                    Role::Peer,
                    "plain children, detached and attached.",
                    |size| reattach(size, |child| child),
                ),
            ],
        }
    }
    Suite {
        name: "steering",
        method: METHOD,
        flavours: Flavour::ALL,
        rows: vec![
            row("pause", pause),
            row("run-while", run_while),
            row("needs", needs),
            row("run-again", run_again),
            row("await-unit", await_unit),
            row("run-timeout", |size| {
                reattach(size, |child| child.run_timeout(AMPLE))
            }),
            row("max-running", max_running),
        ],
    }
}

async fn finish(_: Context) -> RunResult {
    if YET_TO_START.fetch_sub(1, Relaxed) == 1 {
        ALL_STARTED.notify_one();
    }
    Ok(())
}

async fn serve(cx: Context) -> RunResult {
    finish(cx.clone()).await?;
    cx.cancelled().await;
    Ok(())
}

struct Fleet {
    supervisor: Supervisor,
    names: Vec<String>,
}

impl Fleet {
    fn new(size: usize) -> Self {
        Self::of(Supervisor::new(runtime()), size)
    }

    fn of(supervisor: Supervisor, size: usize) -> Self {
        supervisor.start().unwrap();
        let names = (0..size).map(|n| format!("tenant-{n}")).collect();
        Self { supervisor, names }
    }

    /// Returns the nanoseconds for each child from the start of `work` until each has begun a run.
    async fn time(&self, work: impl Future<Output = ()>) -> f64 {
        YET_TO_START.store(self.names.len(), Relaxed);
        let began = Instant::now();
        work.await;
        ALL_STARTED.notified().await;
        began.elapsed().as_nanos() as f64 / self.names.len() as f64
    }

    async fn attach(&self, child: impl Fn(&str) -> Child) -> f64 {
        let attach = |name: &String| self.supervisor.attach(child(name)).unwrap();
        self.time(async { self.names.iter().for_each(attach) })
            .await
    }

    /// Makes every call, and then awaits them all.
    async fn call_each<F: Future<Output = Result<T, E>>, T, E: std::fmt::Debug>(
        &self,
        call: impl Fn(&Supervisor, &String) -> F,
    ) -> f64 {
        let began = Instant::now();
        let calls: Vec<_> = self
            .names
            .iter()
            .map(|name| call(&self.supervisor, name))
            .collect();
        for call in calls {
            call.await.unwrap();
        }
        began.elapsed().as_nanos() as f64 / self.names.len() as f64
    }
}

async fn reattach(size: usize, with: fn(Child) -> Child) -> f64 {
    let (fleet, child) = (Fleet::new(size), |name: &str| with(Child::new(name, serve)));
    fleet.attach(child).await;
    fleet.call_each(|all, name| all.detach(name, AMPLE)).await + fleet.attach(child).await
}

async fn pause(size: usize) -> f64 {
    let fleet = Fleet::new(size);
    fleet.attach(|name| Child::new(name, serve)).await;
    let resume = |name| fleet.supervisor.resume(name).unwrap();
    fleet.call_each(|all, name| all.pause(name, AMPLE)).await
        + fleet
            .time(async { fleet.names.iter().for_each(resume) })
            .await
}

async fn run_while(size: usize) -> f64 {
    let (fleet, term) = (Fleet::new(size), watch::Sender::new(()));
    // Each new term is a loss of the leadership and a win.
    let is_leader = || {
        stream::unfold((term.subscribe(), true), async |(mut term, holds)| {
            if !holds {
                term.changed().await.ok()?;
            }
            Some((holds, (term, !holds)))
        })
    };
    fleet
        .attach(|name| Child::new(name, serve).run_while(is_leader()))
        .await;
    fleet.time(async { term.send(()).unwrap() }).await
}

async fn needs(size: usize) -> f64 {
    let fleet = Fleet::new(size);
    let db = Generational::new(runtime(), async || Ok(()), async |_: Arc<()>| Ok(()));
    db.start(AMPLE).await.unwrap();
    fleet
        .attach(|name| Child::new(name, serve).needs(&db))
        .await;
    let rebuild = async {
        db.stop(AMPLE).await.unwrap();
        db.start(AMPLE).await.unwrap();
    };
    fleet.time(rebuild).await
}

async fn run_again(size: usize) -> f64 {
    let fleet = Fleet::new(size);
    fleet
        .attach(|name| Child::new(name, finish).keep_closure())
        .await;
    fleet.call_each(|all, name| all.unit_ended(name)).await;
    let restart = |name| fleet.supervisor.restart(name).unwrap();
    fleet
        .time(async { fleet.names.iter().for_each(restart) })
        .await
}

async fn await_unit(size: usize) -> f64 {
    let fleet = Fleet::new(size);
    fleet.attach(|name| Child::new(name, finish)).await
        + fleet.call_each(|all, name| all.unit_ended(name)).await
}

async fn max_running(size: usize) -> f64 {
    let limited = Supervisor::builder(runtime()).max_running(64).build();
    Fleet::of(limited, size)
        .attach(|name| Child::new(name, finish))
        .await
}
