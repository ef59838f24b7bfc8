//! Work that is not `Send`.

use std::cell::Cell;
use std::collections::HashSet;
use std::future::pending;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::thread;

use controls_testkit::Sim;
use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::support::*;

type Run = LocalBoxFuture<'static, RunResult>;

/// Fails, panics, and then ignores its cancel. Each run holds a clone of `runs`.
fn troubled(runs: Rc<Cell<u32>>) -> impl FnMut(Context) -> Run {
    move |cx| {
        let runs = runs.clone();
        async move {
            runs.set(runs.get() + 1);
            match cx.attempt() {
                1 => Err("no".into()),
                2 => panic!("on purpose"),
                _ => {
                    cx.ready();
                    pending().await
                }
            }
        }
        .boxed_local()
    }
}

async fn is_restarted_and_aborted(runtime: Runtime, child: Child) {
    let (pool, policy) = (started(&runtime), RestartPolicy::on_failure());
    let child = child.notifies_ready().restart(policy.backoff(BRIEF, BRIEF));
    pool.attach(child).unwrap();
    pool.unit_ready("a").await.unwrap();
    let status = pool.child("a").unwrap();
    assert_eq!(status.restarts, 2);
    assert!(
        status
            .last_error
            .unwrap()
            .to_string()
            .contains("on purpose")
    );
    assert!(!pool.stop(BRIEF).await.is_clean());
}

async fn holds_an_rc(runtime: Runtime, child: impl FnOnce(Rc<Cell<u32>>) -> Child) {
    let runs = Rc::new(Cell::new(0));
    is_restarted_and_aborted(runtime.clone(), child(runs.clone())).await;
    assert_eq!(runs.get(), 3);
    while Rc::strong_count(&runs) > 1 {
        runtime.sleep(BRIEF).await;
    }
}

#[test]
fn a_closure_with_an_rc_runs_on_the_callers_executor_and_is_dropped_there() {
    on_foreign_thread(|| {
        let tokio = tokio::runtime::Builder::new_multi_thread()
            .enable_time()
            .build();
        tokio::task::LocalSet::new().block_on(&tokio.unwrap(), async {
            let child = |runs| Child::new("a", controls_tokio::local(troubled(runs)));
            holds_an_rc(controls_tokio::runtime(), child).await;
        });

        let smol = smol::LocalExecutor::new();
        let child = |runs| Child::new("a", controls_smol::local(&smol, troubled(runs)));
        smol::block_on(smol.run(holds_an_rc(controls_smol::runtime(), child)));

        let sim = Sim::new(1);
        let child = |runs| Child::new("a", sim.local(troubled(runs)));
        sim.block_on(holds_an_rc(sim.runtime(), child));
    });
}

#[test]
fn a_future_that_is_not_send_runs_on_the_shared_pool() {
    on_foreign_thread(|| {
        let run = |cx| troubled(Rc::default())(cx);
        for (pool, child) in [
            (Pool::tokio(2), Child::new("a", controls_tokio::pinned(run))),
            (Pool::smol(2), Child::new("a", controls_smol::pinned(run))),
        ] {
            block_on(is_restarted_and_aborted(pool.runtime.clone(), child));
        }
    });
}

#[test]
fn pinned_units_share_a_thread_for_each_core() {
    on_foreign_thread(|| {
        let (pool, threads) = (Pool::tokio(2), Arc::new(Mutex::new(HashSet::new())));
        let supervisor = started(&pool.runtime);
        for n in 0..500 {
            let threads = threads.clone();
            let run = controls_tokio::pinned(move |cx| {
                threads.lock().unwrap().insert(thread::current().id());
                async move {
                    tokio::time::sleep(BRIEF).await;
                    cx.ready();
                    serve(cx).await
                }
            });
            supervisor
                .attach(Child::new(n.to_string(), run).notifies_ready())
                .unwrap();
        }
        (0..500).for_each(|n| block_on(supervisor.unit_ready(n.to_string())).unwrap());
        assert!(block_on(supervisor.stop(AMPLE)).is_clean());
        assert!(threads.lock().unwrap().len() <= thread::available_parallelism().unwrap().get());
    });
}
