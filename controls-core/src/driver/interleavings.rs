//! Tries the orderings of the driver's locks, flags and wakers on many threads, with shuttle.
//!
//! A lost wake shows as a deadlock. `CONTROLS_SHUTTLE_RUNS` sets the number of schedules.

use std::cell::RefCell;
use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::task::{self, Poll};
use std::time::Duration;

use shuttle::future::{JoinHandle, block_on, spawn, yield_now};
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, Runner};

use crate::*;

const NEVER: Duration = Duration::MAX;

thread_local! {
    /// shuttle runs all its threads on the test's one.
    static TASKS: RefCell<Vec<JoinHandle<()>>> = const { RefCell::new(Vec::new()) };
}

struct Threads;

impl Spawner for Threads {
    fn spawn(&self, task: Task) {
        let task = spawn(task);
        TASKS.with_borrow_mut(|tasks| tasks.push(task));
    }
}

/// Time stands still, so only a wake can move things on.
struct Frozen;

impl Future for Frozen {
    type Output = ();

    fn poll(self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<()> {
        Poll::Pending
    }
}

impl Timer for Frozen {
    fn reset(self: Pin<&mut Self>, _: Instant) {}
}

impl Clock for Frozen {
    fn now(&self) -> Instant {
        Instant::ORIGIN
    }

    fn timer(&self, _: Instant) -> Pin<Box<dyn Timer>> {
        Box::pin(Frozen)
    }
}

/// Time jumps to each timer as soon as it is polled, so a deadline can land anywhere.
#[derive(Default)]
struct Hasty(Arc<AtomicU64>);

impl Clock for Hasty {
    fn now(&self) -> Instant {
        Instant::from_nanos(self.0.load(SeqCst))
    }

    fn timer(&self, at: Instant) -> Pin<Box<dyn Timer>> {
        self.0.fetch_max(at.as_nanos(), SeqCst);
        Box::pin(Fired)
    }
}

struct Fired;

impl Future for Fired {
    type Output = ();

    fn poll(self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<()> {
        Poll::Ready(())
    }
}

impl Timer for Fired {
    fn reset(self: Pin<&mut Self>, _: Instant) {}
}

fn explore(scenario: impl AsyncFn() + Clone + Send + Sync + 'static) {
    let runs = std::env::var("CONTROLS_SHUTTLE_RUNS").map_or(1000, |runs| runs.parse().unwrap());
    let run = move || {
        block_on(scenario());
        // A task that outlives its owner shows as a deadlock too.
        while let Some(task) = TASKS.with_borrow_mut(Vec::pop) {
            block_on(task).unwrap();
        }
    };
    Runner::new(RandomScheduler::new_from_seed(1, runs), Config::new()).run(run.clone());
    Runner::new(PctScheduler::new_from_seed(1, 3, runs), Config::new()).run(run);
}

fn started(clock: impl Clock) -> Supervisor {
    let supervisor = Supervisor::new(Runtime::new(Threads, clock).with_seed(0));
    supervisor.start().unwrap();
    supervisor
}

async fn serve(cx: Context) -> RunResult {
    cx.cancelled().await;
    Ok(())
}

/// Counts the runs that exist, and checks that there are never two.
#[derive(Clone, Default)]
struct Runs(Arc<AtomicUsize>);

impl Runs {
    fn begin(&self) -> Run {
        assert_eq!(self.0.fetch_add(1, SeqCst), 0, "two runs overlap");
        Run(self.clone())
    }

    fn live(&self) -> usize {
        self.0.load(SeqCst)
    }
}

struct Run(Runs);

impl Drop for Run {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, SeqCst);
    }
}

#[test]
fn a_detach_beside_a_stop_runs_the_hook_once_and_both_return() {
    explore(async || {
        let (supervisor, hooks) = (started(Frozen), Arc::new(AtomicUsize::new(0)));
        let counted = hooks.clone();
        let child = Child::new("a", serve).on_stop(move |_| {
            counted.fetch_add(1, SeqCst);
            async { Ok(()) }
        });
        supervisor.attach(child).unwrap();
        let other = supervisor.clone();
        let detach = spawn(async move { other.detach("a", NEVER).await });
        assert!(supervisor.stop(NEVER).await.is_clean());
        assert_eq!(detach.await.unwrap(), Ok(()));
        assert_eq!(hooks.load(SeqCst), 1);
    });
}

#[test]
fn waiters_outside_the_units_task_are_woken_by_a_cancel_or_the_runs_end() {
    for run_ends_by_itself in [false, true] {
        explore(async move || {
            let (supervisor, waiters) =
                (started(Frozen), Arc::new(std::sync::Mutex::new(Vec::new())));
            let handed_out = waiters.clone();
            let child = Child::once("a", move |cx| async move {
                let both = [spawn(cx.cancelled()), spawn(cx.draining())];
                handed_out.lock().unwrap().extend(both);
                if run_ends_by_itself {
                    Ok(())
                } else {
                    serve(cx).await
                }
            });
            supervisor.attach(child).unwrap();
            supervisor.detach("a", NEVER).await.unwrap();
            let waiters = std::mem::take(&mut *waiters.lock().unwrap());
            assert_eq!(waiters.len(), 2);
            for waiter in waiters {
                waiter.await.unwrap();
            }
        });
    }
}

#[test]
fn restarts_beside_a_forced_restart_and_a_stop_never_overlap_or_outlive_it() {
    explore(async || {
        let (supervisor, runs) = (started(Frozen), Runs::default());
        let counted = runs.clone();
        let child = Child::new("a", move |cx| {
            let run = counted.begin();
            async move {
                let _run = run;
                if cx.attempt() < 3 {
                    Err("again".into())
                } else {
                    serve(cx).await
                }
            }
        });
        supervisor
            .attach(
                child.restart(RestartPolicy::on_failure().backoff(Duration::ZERO, Duration::ZERO)),
            )
            .unwrap();
        let other = supervisor.clone();
        let restart = spawn(async move { other.restart("a") });
        supervisor.stop(NEVER).await;
        assert_eq!(runs.live(), 0);
        assert!(matches!(
            restart.await.unwrap(),
            Ok(()) | Err(Error::Stopped)
        ));
    });
}

#[test]
fn failures_reach_the_callback_and_the_receiver_in_one_order() {
    explore(async || {
        let told = Arc::new(std::sync::Mutex::new(Vec::new()));
        let noted = told.clone();
        let supervisor = Supervisor::builder(Runtime::new(Threads, Frozen).with_seed(0))
            .on_failure_with(move |supervisor, failure| {
                let mut noted = noted.lock().unwrap();
                noted.push(failure.name);
                let is_last = noted.len() == 2;
                async move {
                    if is_last {
                        supervisor.stop(NEVER).await;
                    }
                }
            })
            .build();
        let failures = supervisor.failures();
        supervisor.start().unwrap();
        for name in ["a", "b"] {
            supervisor
                .attach(Child::new(name, |_| async { Err("down".into()) }))
                .unwrap();
        }
        let received = [failures.recv().await.name, failures.recv().await.name];
        supervisor.monitor().stopped().await;
        assert_eq!(*told.lock().unwrap(), received);
    });
}

#[test]
fn an_abort_beside_the_nesting_reaches_the_grandchild() {
    explore(async || {
        let (root, runs) = (started(Frozen), Runs::default());
        let (nested, run) = (Supervisor::new(root.runtime().clone()), runs.begin());
        let hung = move |_| async move {
            let _run = run;
            pending().await
        };
        nested.attach(Child::once("leaf", hung)).unwrap();
        root.attach(Child::of("nested", nested)).unwrap();
        root.stop(Duration::ZERO).await;
        assert_eq!(runs.live(), 0);
    });
}

#[test]
fn a_name_is_free_exactly_when_the_detach_says_so_wherever_the_deadline_lands() {
    explore(async || {
        let (supervisor, runs) = (started(Hasty::default()), Runs::default());
        let run = runs.begin();
        let slow = move |cx| async move {
            let _run = run;
            serve(cx).await?;
            yield_now().await;
            Ok(())
        };
        supervisor.attach(Child::once("a", slow)).unwrap();
        let detached = supervisor.detach("a", Duration::from_secs(1)).await;
        if !matches!(
            detached,
            Err(Error::DetachTimeout {
                name_free: false,
                ..
            })
        ) {
            assert_eq!(runs.live(), 0);
            assert!(supervisor.child("a").is_none());
        }
        supervisor.stop(Duration::ZERO).await;
    });
}

#[test]
fn a_shutdown_beside_the_startup_and_a_report_ends_for_every_waiter() {
    explore(async || {
        let app = Controller::new(Runtime::new(Threads, Frozen).with_seed(0));
        app.register(Service::setup("db", |_| async { Ok(()) }))
            .unwrap();
        app.register(Service::new("api", serve).bound_to("db"))
            .unwrap();
        app.register_check(HealthCheck::new("slow", pending))
            .unwrap();
        let (mut events, monitor) = (app.events(), app.monitor());
        let report = spawn(async move { monitor.readiness().await });
        let reader = spawn(async move { while events.recv().await.is_some() {} });
        app.start().unwrap();
        app.stop();
        assert!(app.wait().await.is_clean());
        assert!(!report.await.unwrap().overall_healthy);
        reader.await.unwrap();
    });
}

#[test]
fn racing_reconciles_and_a_stop_all_return_and_namesakes_never_overlap() {
    explore(async || {
        let (supervisor, runs) = (started(Frozen), Runs::default());
        let calls = [1, 2].map(|revision| {
            let (supervisor, runs) = (supervisor.clone(), runs.clone());
            let run = move |cx| {
                let run = runs.begin();
                async move {
                    let _run = run;
                    serve(cx).await
                }
            };
            spawn(async move {
                supervisor
                    .reconcile([Child::new("a", run).revision(revision)], NEVER)
                    .await
            })
        });
        assert!(supervisor.stop(NEVER).await.is_clean());
        assert_eq!(runs.live(), 0);
        for call in calls {
            assert!(matches!(call.await.unwrap(), Ok(_) | Err(Error::Stopped)));
        }
    });
}
