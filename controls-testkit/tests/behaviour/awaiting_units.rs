//! Waits for one unit, and what may follow its end.

use crate::support::*;

#[test]
fn a_wait_for_readiness_ends_with_it_or_with_the_failure() {
    simulate(async |w| {
        let (up, down) = (
            w.ready_after("up", 300, &[Serve]),
            w.ready_after("down", 900, &[Fail(500)]),
        );
        let app = w.control([up, down]).await;
        app.unit_ready("up").await.unwrap();
        assert_eq!(w.now(), 300);
        assert_says(&app.unit_ready("down").await.unwrap_err(), "boom");
        assert_says(&app.unit_ready("typo").await.unwrap_err(), "typo");
    });
}

#[test]
fn a_wait_for_the_end_has_the_result_and_a_stop_error_too() {
    simulate(async |w| {
        let flaky = w.child("flaky", &[Fail(0), Finish(100)]).restart(retry());
        let others = [("bad", Fail(0)), ("sour", FailOnCancel)];
        let others = others.map(|(name, act)| w.child(name, &[act]));
        let pool = w.watch(others.into_iter().chain([flaky])).await;
        pool.unit_ended("flaky").await.unwrap();
        assert_eq!(w.now(), 1100);
        let failed = pool.unit_ended("bad").await;
        assert!(matches!(failed, Err(UnitError::Failed(_))), "{failed:?}");
        assert_eq!(w.count("bad reported"), 1);

        let (sour, _) = join(pool.unit_ended("sour"), pool.stop(AMPLE)).await;
        assert!(matches!(sour, Err(UnitError::Unclean(_))), "{sour:?}");
    });
}

#[test]
fn only_a_unit_that_keeps_its_closure_runs_again_after_its_end() {
    for first in [Finish(10), Fail(10)] {
        simulate(async |w| {
            let kept = w.child("kept", &[first, Serve]).keep_closure();
            let kept = kept.on_stop(w.hook(Finish(0)));
            let pool = w.watch([kept, w.child("gone", &[first])]).await;
            w.pass(1000).await;
            assert_says(&pool.restart("gone").unwrap_err(), "gone");
            pool.restart("kept").unwrap();
            w.pass(1000).await;
            assert_eq!(w.times("kept start"), [0, 1000]);
            assert!(!status(&pool, "kept").in_trouble);
            assert!(pool.stop(AMPLE).await.is_clean());
            assert_eq!(w.times("kept hook"), [2000]);
        });
    }
}

#[test]
fn a_batch_service_ends_the_process_with_its_result() {
    for (act, exit_code) in [(Finish(500), 0), (Fail(500), 1)] {
        simulate(async |w| {
            let batch = w.service("batch", &[act]).stop_when_done();
            let app = w.control([w.service("db", &[Serve]), batch]).await;
            assert_eq!(app.wait().await.exit_code(), exit_code);
            assert_eq!(w.times("db cancel"), [500]);
        });
    }
}
