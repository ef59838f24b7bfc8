//! `pause` and `resume`.

use crate::support::*;

#[test]
fn a_paused_child_is_kept_and_is_not_in_trouble() {
    simulate(async |w| {
        let a = w.child("a", &[Linger(100)]).on_stop(w.hook(Finish(0)));
        let pool = w.watch([a]).await;
        pool.pause("a", AMPLE).await.unwrap();
        assert_eq!(w.times("a end"), [100]);
        w.pass(5000).await;
        let paused = status(&pool, "a");
        assert_eq!(paused.waits_for, Some(WaitReason::Paused));
        assert!(!paused.in_trouble);

        pool.resume("a").unwrap();
        pool.resume("a").unwrap();
        w.pass(0).await;
        assert_eq!(w.times("a start"), [0, 5100]);
        assert_eq!(w.count("a reported"), 0);
        assert_eq!(status(&pool, "a").waits_for, None);
    });
}

#[test]
fn a_run_that_ignores_a_pause_is_aborted_and_the_unit_stays_paused() {
    simulate(async |w| {
        let pool = w.watch([w.child("a", &[Hang, Serve])]).await;
        let late = pool.pause("a", ms(500)).await.unwrap_err();
        assert!(matches!(late, Error::PauseTimeout { .. }), "{late}");
        assert_eq!(w.times("a end"), [500]);
        pool.resume("a").unwrap();
        w.pass(0).await;
        assert_eq!(w.times("a start"), [0, 500]);
    });
}

#[test]
fn a_reconcile_leaves_a_child_paused_even_if_it_replaces_it() {
    for revision in [1, 2] {
        simulate(async |w| {
            let pool = w.supervise([w.child("a", &[Serve]).revision(1)]).await;
            pool.pause("a", AMPLE).await.unwrap();
            let wanted = [w.child("a", &[Serve]).revision(revision)];
            pool.reconcile(wanted, AMPLE).await.unwrap();
            w.pass(1000).await;
            pool.resume("a").unwrap();
            w.pass(0).await;
            assert_eq!(w.times("a start"), [0, 1000]);
        });
    }
}

#[test]
fn a_paused_service_is_unready_but_live_and_those_bound_to_it_follow() {
    simulate(async |w| {
        let bound = w.service("bound", &[Linger(100)]).bound_to("root");
        let app = w.control([w.service("root", &[Serve]), bound]).await;
        app.pause("root", AMPLE).await.unwrap();
        assert_eq!(w.events(&["cancel"]), ["bound cancel", "root cancel"]);
        w.pass(60_000).await;
        assert_eq!(gates(&app).await[..2], [false, true]);
        assert_says(
            &service(&app, "bound").detail.unwrap(),
            "waiting for \"root\"",
        );

        app.resume("root").unwrap();
        w.pass(0).await;
        assert_eq!(w.times("bound start"), [0, 60_100]);
        assert_eq!(gates(&app).await, [true; 3]);
    });
}

#[test]
fn a_refused_pause_changes_nothing_and_says_why() {
    simulate(async |w| {
        let pool = w.supervise([Child::once("once", w.script(&[Serve]))]).await;
        assert_says(&pool.pause("typo", AMPLE).await.unwrap_err(), "typo");
        assert_says(&pool.resume("typo").unwrap_err(), "typo");
        assert_says(&pool.pause("once", AMPLE).await.unwrap_err(), "once");
        w.pass(1000).await;
        assert_eq!(status(&pool, "once").state, ChildState::Running);
    });
}
