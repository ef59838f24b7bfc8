//! A controller that runs as another owner's unit.

use crate::support::*;

#[test]
fn a_nested_controller_stops_in_order_because_of_its_parent() {
    simulate(async |w| {
        let inner = w.controller(["db", "http"].map(|name| w.service(name, &[Linger(100)])));
        let root = w.supervise([Child::of("inner", inner.clone())]).await;
        assert!(root.stop(AMPLE).await.is_clean());
        assert_eq!(
            (w.times("db cancel"), inner.wait().await.cause()),
            (vec![100], &Cause::Parent)
        );
    });
}

#[test]
fn a_nested_controller_shares_out_its_parents_budget() {
    simulate(async |w| {
        let inner = w.controller([
            w.service("db", &[Linger(100)]),
            w.service("server", &[Hang]),
        ]);
        let root = w.supervise([Child::of("inner", inner.clone())]).await;
        assert!(!root.stop(ms(1000)).await.is_clean());
        assert_eq!(
            (w.times("server end"), w.times("db end")),
            (vec![800], vec![900])
        );
    });
}

#[test]
fn a_nested_controllers_outcome_is_its_runs_result() {
    for (act, panicked) in [(Fail(10), false), (Crash(10), true)] {
        simulate(async |w| {
            let inner = Controller::builder(w.runtime.clone())
                .stop_on_failure()
                .build();
            inner.register(w.service("mailer", &[act])).unwrap();
            let root = w.supervise([Child::of("inner", inner)]).await;
            let failure = root.failures().recv().await;
            assert_eq!(
                (failure.panicked, status(&root, "inner").panics),
                (panicked, panicked.into())
            );
            assert_says(&failure.error, "mailer");
        });
    }
}

#[test]
fn a_nested_services_panic_is_the_root_controllers_panic() {
    simulate(async |w| {
        let app = w
            .control([Service::of(
                "inner",
                w.controller([w.service("a", &[Crash(10)])]),
            )])
            .await;
        assert_eq!(app.wait().await.exit_code(), 101);
    });
}

#[test]
fn a_controller_built_afresh_restarts_its_services_together() {
    simulate(async |w| {
        let group = w.with(|w, cx| async move {
            let app = Controller::builder(cx.runtime().clone())
                .stop_on_failure()
                .build();
            app.register(w.service("a", &[Linger(50)]))?;
            app.register(w.service("b", &[if cx.attempt() == 1 { Fail(100) } else { Serve }]))?;
            Component::run(&app, cx).await
        });
        let _root = w
            .supervise([Child::new("group", group).restart(retry())])
            .await;
        w.pass(5000).await;
        assert_eq!(
            (w.times("a start"), w.times("b start")),
            (vec![0, 1150], vec![0, 1150])
        );
    });
}
