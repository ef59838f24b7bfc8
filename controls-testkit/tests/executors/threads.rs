//! Sharing one thread fairly, and being called from many.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

use crate::support::*;

#[test]
fn a_zero_backoff_does_not_starve_a_one_thread_executor() {
    on_each_executor(1, async |runtime| {
        let sup = started(&runtime);
        let policy = RestartPolicy::always().backoff(Duration::ZERO, Duration::ZERO);
        sup.attach(Child::new("fails", |_| async { Err("again".into()) }).restart(policy.clone()))
            .unwrap();
        sup.attach(Child::new("finishes", |_| async { Ok(()) }).restart(policy))
            .unwrap();
        eventually(|| sup.health().iter().all(|child| child.restarts > 100));
        let (woke, has_woken) = oneshot::channel();
        let sleeper = |cx: Context| async move {
            cx.sleep(BRIEF).await;
            woke.send(()).unwrap();
            Ok(())
        };
        sup.attach(Child::once("sleeps", sleeper)).unwrap();
        has_woken.await.unwrap();
        let report = sup.stop(AMPLE).await;
        assert!(
            report
                .unclean()
                .iter()
                .all(|stop| stop.kind == StopKind::Clean)
        );
    });
}

#[test]
fn a_panic_is_restarted_and_then_delivered() {
    on_each_executor(1, async |runtime| {
        let sup = started(&runtime);
        let failures = sup.failures();
        let policy = RestartPolicy::on_failure()
            .backoff(BRIEF, BRIEF)
            .max_restarts(2);
        sup.attach(Child::new("a", |_| async { panic!("crash") }).restart(policy))
            .unwrap();
        let failure = failures.recv().await;
        assert_eq!((failure.panicked, failure.restarts), (true, 2));
    });
}

#[test]
fn endless_waits_are_accepted_by_real_timers() {
    on_each_executor(1, async |runtime| {
        let sup = started(&runtime);
        let policy = RestartPolicy::on_failure().backoff(Duration::MAX, Duration::MAX);
        sup.attach(Child::new("a", |_| async { Err("once".into()) }).restart(policy))
            .unwrap();
        eventually(|| sup.child("a").unwrap().state == ChildState::Backoff);
        assert!(sup.stop(Duration::MAX).await.is_clean());
    });
}

#[test]
fn the_last_handle_can_be_dropped_on_a_foreign_thread() {
    on_each_executor(1, async |runtime| {
        let (sup, held) = (
            Supervisor::builder(runtime).shutdown_timeout(BRIEF).build(),
            Arc::new(()),
        );
        sup.start().unwrap();
        attach_hung(&sup, "a", held.clone()).await;
        drop(sup);
        eventually(|| Arc::strong_count(&held) == 1);
    });
}

#[test]
fn threads_that_race_a_stop_leave_no_child_behind() {
    on_each_executor(2, async |runtime| {
        for _ in 0..20 {
            let (sup, runs, accepted) = (
                started(&runtime),
                Arc::new(AtomicUsize::new(0)),
                AtomicUsize::new(0),
            );
            let churn = |thread| {
                for n in 0.. {
                    let (name, runs) = (format!("{thread}.{n}"), runs.clone());
                    let run = move |cx| {
                        runs.fetch_add(1, SeqCst);
                        serve(cx)
                    };
                    if let Err(error) = sup.attach(Child::new(&name, run)) {
                        return assert_eq!(error, Error::Stopped);
                    }
                    accepted.fetch_add(1, SeqCst);
                    if n % 2 == 0 {
                        block_on(sup.detach(&*name, AMPLE)).unwrap();
                    }
                }
            };
            thread::scope(|scope| {
                for thread in 0..3 {
                    scope.spawn(move || churn(thread));
                }
                eventually(|| accepted.load(SeqCst) >= 50);
                drop(sup.stop(AMPLE));
            });
            assert!(sup.stop(AMPLE).await.is_clean());
            assert_eq!(
                (runs.load(SeqCst), Arc::strong_count(&runs)),
                (accepted.into_inner(), 1)
            );
        }
    });
}

#[test]
fn reconciles_from_several_threads_settle_on_one_whole_set() {
    on_each_executor(2, async |runtime| {
        let sup = started(&runtime);
        let set = |thread: u64| {
            (0..600)
                .map(move |n| Child::new((n + 100 * thread).to_string(), serve).revision(thread))
        };
        thread::scope(|scope| {
            for thread in 0..3 {
                let reconcile = {
                    let sup = &sup;
                    move |_| {
                        block_on(sup.reconcile(set(thread), AMPLE))
                            .unwrap()
                            .is_clean()
                    }
                };
                scope.spawn(move || assert!((0..5).all(reconcile)));
            }
        });
        let last = sup
            .health()
            .iter()
            .map(|child| child.name.parse::<u64>().unwrap() / 100)
            .min()
            .unwrap();
        let again = sup.reconcile(set(last), AMPLE).await.unwrap();
        assert_eq!(
            again.to_string(),
            "0 added, 0 removed, 0 replaced, 600 unchanged"
        );
    });
}
