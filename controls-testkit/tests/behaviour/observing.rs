//! The tree, the event stream and monitors.

use crate::support::*;
use controls_core::report::OwnerKind;

/// A controller with "db" and "tenants", a supervisor that holds `children`.
fn nested(w: &World, children: impl IntoIterator<Item = Child>) -> Controller {
    let tenants = w.supervisor();
    for child in children {
        tenants.attach(child).unwrap();
    }
    w.controller([Service::of("tenants", tenants), w.service("db", &[Serve])])
}

fn kind_of(event: &Event) -> String {
    let kind = format!("{:?}", event.kind);
    kind.split(' ').next().unwrap().to_owned()
}

#[test]
fn the_tree_is_a_depth_first_snapshot_of_every_unit() {
    simulate(async |w| {
        let flaky = w
            .child("flaky", &[Crash(0), Fail(0), Serve])
            .restart(retry());
        let app = w
            .boot(nested(w, [flaky, w.child("up", &[Serve])]), [])
            .await;
        w.pass(1500).await;
        let tree = app.tree();
        w.shut_down(&app).await;
        let units: Vec<_> = tree.iter().collect();
        let paths: Vec<_> = units
            .iter()
            .map(|u| format!("{}:{}", u.owner, u.status.name))
            .collect();
        assert_eq!(paths, [":tenants", "tenants:flaky", "tenants:up", ":db"]);
        let (flaky, status) = (&units[1], &units[1].status);
        assert_eq!(
            (status.state, status.restarts, status.panics),
            (ChildState::Backoff, 1, 1)
        );
        assert_says(status.last_error.as_ref().unwrap(), "boom");
        assert_eq!(flaky.time_in_state.as_millis(), 500);
        assert_eq!(
            flaky.retry_in.map(|left| left.as_micros().div_ceil(1000)),
            Some(1500)
        );
        assert_eq!(
            (tree.counts().total(), tree.counts().of(ChildState::Running)),
            (4, 3)
        );
        let branches: Vec<_> = tree
            .branches()
            .iter()
            .map(|b| (b.kind, b.troubled))
            .collect();
        assert_eq!(
            branches,
            [(OwnerKind::Controller, 0), (OwnerKind::Supervisor, 1)]
        );
    });
}

#[test]
fn a_detached_branch_leaves_the_tree() {
    simulate(async |w| {
        let root = w
            .supervise([Child::of("app", nested(w, [w.child("a", &[Serve])]))])
            .await;
        assert_eq!(
            root.tree().iter().nth(2).unwrap().owner.to_string(),
            "app/tenants"
        );
        root.detach("app", AMPLE).await.unwrap();
        assert_eq!(
            (root.tree().branches().len(), root.counts().total()),
            (1, 0)
        );
    });
}

#[test]
fn events_tell_a_nested_units_life_in_order_and_end_with_the_owner() {
    simulate(async |w| {
        let app = nested(w, [w.child("a", &[Fail(100), Serve]).restart(retry())]);
        let events = app.events();
        app.start().unwrap();
        app.stop_when(w.runtime.sleep(ms(2000)));
        let events: Vec<_> = events.collect().await;
        let life = events
            .iter()
            .filter(|e| e.name == "a" && e.owner.to_string() == "tenants");
        let life = life.map(|e| format!("{} {}", w.millis_at(e.at), kind_of(e)));
        let life: Vec<_> = life
            .filter(|e| !e.contains("Ready") && !e.contains("Attached"))
            .collect();
        let expected = [
            "0 Started",
            "100 RunFailed",
            "100 Restarting",
            "1100 Started",
            "2000 Cancelled",
            "2000 Stopped",
        ];
        assert_eq!(life, expected);
    });
}

#[test]
fn a_stalled_subscriber_counts_what_it_missed_and_delays_nothing() {
    simulate_seed(0, async |w| {
        let sup = w.watch([]).await;
        let (mut stalled, mut roomy) = (sup.events(), sup.monitor().events_with_capacity(100_000));
        let world = w.clone();
        sup.monitor()
            .observe(move |_: &Event| world.note("observed"));
        for _ in 0..500 {
            sup.attach(w.child("a", &[Fail(0)]).detach_when_done())
                .unwrap();
            w.pass(0).await;
        }
        assert_eq!((w.count("a reported"), w.now()), (500, 0));
        let all = std::iter::from_fn(|| roomy.try_recv()).count();
        assert_eq!((roomy.missed(), w.count("observed")), (0, all));
        assert_eq!(std::iter::from_fn(|| stalled.try_recv()).count(), 1024);
        assert_eq!(stalled.missed(), all as u64 - 1024);
    });
}

#[test]
fn an_observer_may_call_its_owner_or_panic() {
    simulate(async |w| {
        let sup = w.watch([]).await;
        let (world, weak) = (w.clone(), sup.downgrade());
        sup.monitor().observe(|_: &Event| panic!("bad observer"));
        sup.monitor().observe(move |event: &Event| {
            if let (EventKind::Failed { .. }, Some(sup)) = (&event.kind, weak.upgrade()) {
                sup.attach(world.child("spare", &[Serve])).unwrap();
            }
        });
        sup.attach(w.child("a", &[Fail(10)])).unwrap();
        w.pass(100).await;
        assert_eq!(
            (w.times("a reported"), w.times("spare start")),
            (vec![10], vec![10])
        );
    });
}

#[test]
fn a_units_detail_shows_in_its_status_and_as_an_event() {
    simulate(async |w| {
        let sup = w.supervise([]).await;
        let mut events = sup.events();
        let run = |cx: Context| async move {
            cx.set_detail("3 of 7");
            cx.cancelled().await;
            Ok(())
        };
        sup.attach(Child::new("a", run)).unwrap();
        w.pass(0).await;
        assert_eq!(status(&sup, "a").detail.as_deref(), Some("3 of 7"));
        let told = |e: Event| matches!(e.kind, EventKind::Detail { text } if &*text == "3 of 7");
        assert!(std::iter::from_fn(|| events.try_recv()).any(told));
    });
}

#[test]
fn a_monitor_follows_its_owner_without_keeping_it_running() {
    simulate(async |w| {
        let app = w.control([w.ready_after("a", 100, &[Linger(50)])]).await;
        let (monitor, _events) = (app.monitor(), app.events());
        assert_eq!((monitor.ready().await, w.now()), (Ok(()), 100));
        assert!(monitor.readiness().await.overall_healthy);
        assert!(monitor.stopping().now_or_never().is_none());
        drop(app);
        monitor.stopping().await;
        assert_eq!((monitor.state(), w.now()), (State::Stopping, 100));
        monitor.stopped().await;
        assert_eq!((monitor.state(), w.now()), (State::Stopped, 150));
        assert!(!monitor.readiness().await.overall_healthy);
        assert!(monitor.events().recv().await.is_none());
    });
}

#[test]
fn a_supervisors_monitor_is_ready_while_it_runs() {
    simulate(async |w| {
        let sup = w.supervisor();
        let monitor = Monitor::from(&sup);
        assert!(!monitor.readiness().await.overall_healthy);
        let sup = w.launch(sup, [w.child("a", &[Fail(0)])]).await;
        let report = monitor.readiness().await;
        assert!(report.overall_healthy && report.services.is_empty());
        drop(sup);
        monitor.stopped().await;
        assert!(!monitor.readiness().await.overall_healthy);
    });
}
