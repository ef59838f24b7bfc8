//! `reconcile` beside attaching the same set, and how long it makes other calls wait.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use controls_tokio::{Child, RestartPolicy, Supervisor};
use tokio::sync::Notify;

use crate::harness::{Bar, Entrant, Flavour, Role, Row, Suite, Unit, runtime};

const METHOD: &str = "A cost is for each child of the set, from making the children until all that \
    had to start are running. `reconcile-wait` is the longest that another thread's `child(name)` \
    took while the whole set was added, left alone, replaced and removed.";
const SIZES: &[usize] = &[1_000, 100_000, 1_000_000];
const AMPLE: Duration = Duration::from_secs(600);

static YET_TO_START: AtomicUsize = AtomicUsize::new(0);
static ALL_STARTED: Notify = Notify::const_new();

pub fn suite() -> Suite {
    let row = |name, bar, ours| Row {
        name,
        sizes: SIZES,
        unit: Unit::Time,
        bar,
        entrants: vec![
            ours,
            Entrant::new(
                "attach",
                Role::Peer,
                "the same set, attached to an empty supervisor.",
                attach,
            ),
        ],
    };
    fn ours<F: Future<Output = f64> + Send + 'static>(measure: fn(usize) -> F) -> Entrant {
        Entrant::new("controls", Role::Ours, "default settings.", measure)
    }
    let half = Bar::Lead {
        over_peer: 2.0,
        or_within_bare: None,
    };
    let mut wait = row("reconcile-wait", Bar::Under(50e6), ours(longest_wait));
    wait.entrants.truncate(1);
    Suite {
        name: "reconcile",
        method: METHOD,
        flavours: Flavour::ALL,
        rows: vec![
            row("reconcile-none", half, ours(|size| change(size, |_| false))),
            row(
                "reconcile-1%",
                Bar::None,
                ours(|size| change(size, |n| n % 100 == 0)),
            ),
            row(
                "reconcile-all",
                Bar::None,
                ours(|size| change(size, |_| true)),
            ),
            wait,
        ],
    }
}

struct Fleet {
    supervisor: Supervisor,
    names: Vec<String>,
}

impl Fleet {
    fn new(size: usize) -> Self {
        let supervisor = Supervisor::new(runtime());
        supervisor.start().unwrap();
        Self {
            supervisor,
            names: (0..size).map(|n| format!("tenant-{n}")).collect(),
        }
    }

    fn children(&self, is_changed: fn(usize) -> bool) -> impl Iterator<Item = Child> {
        self.names.iter().enumerate().map(move |(n, name)| {
            let child = Child::new(name, |cx| async move {
                if YET_TO_START.fetch_sub(1, Relaxed) == 1 {
                    ALL_STARTED.notify_one();
                }
                cx.cancelled().await;
                Ok(())
            });
            child
                .restart(RestartPolicy::on_failure())
                .revision(1 + u64::from(is_changed(n)))
        })
    }

    /// Returns the nanoseconds for each child that `work` took, with the starts that it causes.
    async fn time(&self, starts: usize, work: impl Future<Output = ()>) -> f64 {
        YET_TO_START.store(starts, Relaxed);
        let began = Instant::now();
        work.await;
        if starts > 0 {
            ALL_STARTED.notified().await;
        }
        began.elapsed().as_nanos() as f64 / self.names.len() as f64
    }

    async fn attach_all(&self) -> f64 {
        let attach = |child| self.supervisor.attach(child).unwrap();
        self.time(self.names.len(), async {
            self.children(|_| false).for_each(attach)
        })
        .await
    }

    async fn reconcile(&self, starts: usize, is_changed: fn(usize) -> bool) -> f64 {
        self.time(starts, async {
            let done = self
                .supervisor
                .reconcile(self.children(is_changed), AMPLE)
                .await
                .unwrap();
            assert_eq!(done.unchanged.len(), self.names.len() - starts);
        })
        .await
    }
}

async fn attach(size: usize) -> f64 {
    let fleet = Fleet::new(size);
    fleet.attach_all().await
}

async fn change(size: usize, is_changed: fn(usize) -> bool) -> f64 {
    let fleet = Fleet::new(size);
    fleet.attach_all().await;
    fleet
        .reconcile((0..size).filter(|&n| is_changed(n)).count(), is_changed)
        .await
}

async fn longest_wait(size: usize) -> f64 {
    static OVER: AtomicBool = AtomicBool::new(false);
    let fleet = Fleet::new(size);
    let supervisor = fleet.supervisor.clone();
    let caller = std::thread::spawn(move || {
        let mut longest = Duration::ZERO;
        loop {
            let began = Instant::now();
            std::hint::black_box(supervisor.child("tenant-0"));
            longest = longest.max(began.elapsed());
            if OVER.load(Relaxed) {
                return longest;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
    });
    fleet.reconcile(size, |_| false).await;
    fleet.reconcile(0, |_| false).await;
    fleet.reconcile(size, |_| true).await;
    let done = fleet.supervisor.reconcile([], AMPLE).await.unwrap();
    assert_eq!(done.removed.len(), size);
    OVER.store(true, Relaxed);
    caller.join().unwrap().as_nanos() as f64
}
