//! `run_while`: work that only a leader does.

use futures::channel::mpsc;

use crate::support::*;

#[test]
fn a_service_runs_only_while_its_condition_holds_and_its_wait_is_no_unreadiness() {
    simulate(async |w| {
        let (elect, is_leader) = mpsc::unbounded();
        let app = w
            .control([w.service("a", &[Serve]).run_while(is_leader)])
            .await;
        app.ready().await.unwrap();
        assert_eq!(service(&app, "a").waits_for, Some(WaitReason::Condition));
        for holds in [false, true, true, false, true] {
            elect.unbounded_send(holds).unwrap();
            w.pass(1000).await;
            assert_eq!(gates(&app).await, [true; 3]);
        }
        drop(elect);
        w.pass(1000).await;
        assert_eq!(w.times("a start"), [1000, 4000]);
        assert_eq!(w.times("a end"), [3000, 5000]);
        assert!(w.shut_down(&app).await.is_clean());
    });
}

#[test]
fn runs_never_overlap_however_fast_the_condition_flips() {
    simulate(async |w| {
        let (elect, is_leader) = mpsc::unbounded();
        let a = w.child("a", &[Linger(25)]).run_while(is_leader);
        let _pool = w.watch([a]).await;
        for flip in 0..=200 {
            elect.unbounded_send(flip % 2 == 0).unwrap();
            w.pass(flip % 3).await;
        }
        w.pass(1000).await;
        let events = w.events(&["start", "end", "reported"]);
        assert!(events.len() > 3 && events.len() % 2 == 1, "{events:?}");
        for (event, expected) in events.iter().zip(["a start", "a end"].iter().cycle()) {
            assert_eq!(event, expected);
        }
    });
}

#[test]
fn a_loss_that_is_at_once_made_good_still_stops_the_run() {
    simulate(async |w| {
        let (elect, is_leader) = mpsc::unbounded();
        elect.unbounded_send(true).unwrap();
        let _pool = w.watch([w.child("a", &[Serve]).run_while(is_leader)]).await;
        elect.unbounded_send(false).unwrap();
        elect.unbounded_send(true).unwrap();
        w.pass(0).await;
        assert_eq!(w.events(&["start", "end"]), ["a start", "a end", "a start"]);
    });
}

#[test]
fn those_that_depend_on_a_waiting_service_wait_with_it_and_leave_the_process_ready() {
    simulate(async |w| {
        let (elect, is_leader) = mpsc::unbounded();
        let app = w
            .control([
                w.service("leader", &[Serve]).run_while(is_leader),
                w.service("bound", &[Serve]).bound_to("leader"),
                w.service("later", &[Serve]).depends_on("bound"),
            ])
            .await;
        app.ready().await.unwrap();
        assert_says(
            &service(&app, "later").detail.unwrap(),
            "waiting for \"bound\"",
        );
        for holds in [false, true, false, true] {
            elect.unbounded_send(holds).unwrap();
            w.pass(100_000).await;
            assert_eq!(gates(&app).await, [true; 3]);
            assert_eq!(service(&app, "bound").waits_for.is_none(), holds);
        }
        assert_eq!(w.times("bound start"), [100_000, 300_000]);
        assert_eq!(w.times("later start"), [100_000]);
        assert_eq!(service(&app, "later").waits_for, None);
        assert!(w.shut_down(&app).await.is_clean());
    });
}
