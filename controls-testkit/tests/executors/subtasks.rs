//! Subtasks and periodic jobs, with real threads and real time.

use std::future::pending;
use std::sync::Arc;

use crate::support::*;

#[test]
fn no_subtask_is_left_when_the_next_run_begins() {
    on_each_executor(2, async |runtime| {
        let (sup, held) = (started(&runtime), Arc::new(()));
        let failures = sup.failures();
        let run = move |cx: Context| {
            let left = Arc::strong_count(&held) - 1;
            for held in vec![held.clone(); 20] {
                cx.spawn(async move {
                    let _held = held;
                    pending::<()>().await
                });
            }
            async move {
                assert_eq!((left, cx.spawn(async { 7 }).await), (0, Some(7)));
                Err("again".into())
            }
        };
        let at_once = RestartPolicy::on_failure().backoff(Duration::ZERO, Duration::ZERO);
        sup.attach(Child::new("a", run).restart(at_once.max_restarts(300)))
            .unwrap();
        assert_eq!(failures.recv().await.restarts, 300);
        assert_eq!(sup.child("a").unwrap().panics, 0);
    });
}

#[test]
fn the_wait_for_subtasks_ends_only_when_all_have_been_dropped() {
    on_each_executor(2, async |runtime| {
        let (sup, held) = (started(&runtime), Arc::new(()));
        let failures = sup.failures();
        let run = |cx: Context| async move {
            for _ in 0..300 {
                for held in vec![held.clone(); 4] {
                    cx.spawn(async move { drop(held) });
                }
                cx.subtasks_ended().await;
                assert_eq!(Arc::strong_count(&held), 1);
            }
            Err("done".into())
        };
        sup.attach(Child::once("a", run)).unwrap();
        assert_eq!(failures.recv().await.error.to_string(), "done");
    });
}

#[test]
fn an_abort_drops_a_hundred_thousand_subtasks_and_does_not_take_them_for_stuck() {
    on_each_executor(1, async |runtime| {
        let (sup, held) = (started(&runtime), Arc::new(()));
        let (send, sent) = oneshot::channel();
        let copies = vec![held.clone(); 100_000];
        let run = |cx: Context| async move {
            for held in copies {
                cx.spawn(async move {
                    let _held = held;
                    pending::<()>().await
                });
            }
            cx.spawn(async { send.send(()) });
            pending().await
        };
        sup.attach(Child::once("a", run)).unwrap();
        sent.await.unwrap();
        let kind = sup.stop(BRIEF).await.unclean()[0].kind;
        assert_eq!((kind, Arc::strong_count(&held)), (StopKind::Aborted, 1));
    });
}

#[test]
fn a_periodic_job_that_always_overruns_shares_its_thread() {
    on_each_executor(1, async |runtime| {
        let (sup, (send, jobs)) = (started(&runtime), std::sync::mpsc::channel());
        let job = move |_| std::future::ready(send.send(()).map_err(Into::into));
        sup.attach(Child::every("a", Duration::from_nanos(1), job))
            .unwrap();
        assert_eq!(jobs.iter().take(10).count(), 10);
        attach_hung(&sup, "b", ()).await;
        sup.detach("a", AMPLE).await.unwrap();
        sup.stop(Duration::ZERO).await;
    });
}
