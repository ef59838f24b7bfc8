//! What keeps an owner alive, and what is dropped when.

use crate::support::*;

#[test]
fn only_dropping_the_last_handle_stops_a_supervisor() {
    simulate(async |w| {
        let sup = w
            .watch([w.child("a", &[Linger(100)]).on_stop(w.hook(Finish(0)))])
            .await;
        let (last, weak, _failures, _health) =
            (sup.clone(), sup.downgrade(), sup.failures(), sup.health());
        drop(sup);
        w.pass(1000).await;
        assert_eq!(weak.upgrade().unwrap().state(), State::Running);
        drop(last);
        w.pass(100).await;
        assert_eq!(
            (w.times("a hook"), w.times("a end"), w.holders()),
            (vec![1000], vec![1100], 0)
        );
        assert!(weak.upgrade().is_none());
    });
}

#[test]
fn only_dropping_the_last_handle_stops_a_controller() {
    simulate(async |w| {
        let app = w
            .control(["a", "b"].map(|name| w.service(name, &[Linger(100)])))
            .await;
        app.stop_when(std::future::pending::<()>());
        let (last, weak) = (app.clone(), app.downgrade());
        drop(app);
        w.pass(1000).await;
        assert_eq!(weak.upgrade().unwrap().state(), State::Running);
        drop(last);
        w.pass(200).await;
        assert_eq!(
            (w.times("b end"), w.times("a end"), w.holders()),
            (vec![1100], vec![1200], 0)
        );
        assert!(weak.upgrade().is_none());
    });
}

#[test]
fn a_callback_that_is_handed_its_owner_makes_no_cycle() {
    simulate(async |w| {
        let sup = Supervisor::builder(w.runtime.clone())
            .on_failure_with(|_: Supervisor, _: Failure| async {})
            .build();
        let app = Controller::builder(w.runtime.clone())
            .on_failure_with(|_: Controller, _: Failure| async {})
            .build();
        let sup = w
            .launch(sup, [w.child("a", &[Serve]), w.child("b", &[Fail(0)])])
            .await;
        let app = w
            .boot(app, [w.service("a", &[Serve]), w.service("b", &[Fail(0)])])
            .await;
        drop((sup, app));
        w.pass(0).await;
        assert_eq!((w.count("a cancel"), w.holders()), (2, 0));
    });
}

#[test]
fn dropping_an_owner_that_never_started_drops_its_units() {
    simulate(async |w| {
        let (sup, app) = (w.supervisor(), w.controller([w.service("a", &[Serve])]));
        sup.attach(w.child("a", &[Serve])).unwrap();
        let _weak = (sup.downgrade(), app.downgrade());
        drop((sup, app));
        assert_eq!((w.holders(), w.count("a start")), (0, 0));
    });
}

#[test]
fn a_stop_frees_a_child_that_holds_its_own_supervisor() {
    for started in [false, true] {
        simulate(async |w| {
            let sup = w.supervisor();
            let (own, run) = (sup.clone(), w.script(&[Hang]));
            sup.attach(Child::new("a", move |cx| {
                let _ = own.state();
                run(cx)
            }))
            .unwrap();
            if started {
                sup.start().unwrap();
            }
            sup.stop(ms(100)).await;
            let weak = sup.downgrade();
            drop(sup);
            assert!(weak.upgrade().is_none());
        });
    }
}

#[test]
fn a_stop_drops_a_pending_stop_when() {
    simulate(async |w| {
        let (app, held) = (w.control([]).await, w.clone());
        app.stop_when(async move { held.pass(86_400_000).await });
        w.shut_down(&app).await;
        w.pass(0).await;
        assert_eq!(w.holders(), 0);
    });
}

#[test]
fn a_context_kept_past_its_run_holds_nothing_of_the_unit() {
    simulate(async |w| {
        let (keep, mut kept) = futures::channel::mpsc::unbounded();
        let run = w.script(&[Serve]);
        let sup = w
            .supervise([Child::new("a", move |cx: Context| {
                keep.unbounded_send(cx.clone()).unwrap();
                run(cx)
            })])
            .await;
        let cx = kept.next().await.unwrap();
        drop(sup);
        join(cx.cancelled(), cx.draining()).await;
        w.pass(0).await;
        cx.request_shutdown();
        assert_eq!((cx.name(), cx.is_cancelled(), w.holders()), ("a", true, 0));
    });
}

#[test]
fn idle_units_cost_one_task_each() {
    simulate(async |w| {
        let _sup = w
            .supervise(["a", "b"].map(|name| w.child(name, &[Serve])))
            .await;
        assert_eq!(w.executor.labels().len(), 2);
    });
}
