//! However many services hang or are stuck, a shutdown keeps its budget and runs its cleanups.

use crate::support::*;

fn quick_cleanup(w: &World, name: &str) -> Service {
    Service::cleanup(name, w.hook(Finish(20)))
}

fn clean(outcome: &Outcome) -> Vec<&str> {
    let clean = outcome.stops().iter().filter(|stop| stop.is_clean());
    clean.map(|stop| &*stop.name).collect()
}

#[test]
fn the_stop_ends_within_one_grace_period_of_its_budget_and_quick_cleanups_run() {
    for (count, act) in [3, 10, 50, 300]
        .into_iter()
        .flat_map(|count| [(count, Stuck(100_000)), (count, Hang)])
    {
        for order in [StopOrder::Reverse, StopOrder::Dependencies] {
            simulate_seed(count, async |w| {
                let bad = |n: u64| w.service(&n.to_string(), &[act]);
                let mut services: Vec<_> = (0..count).map(bad).collect();
                services.insert(count as usize / 2, quick_cleanup(w, "middle"));
                services.insert(1, quick_cleanup(w, "late"));
                let names: Vec<_> = services
                    .iter()
                    .map(|service| service.name().clone())
                    .collect();
                let chained = services
                    .into_iter()
                    .enumerate()
                    .map(|(n, service)| match n {
                        0 => service,
                        _ => service.depends_on(&names[n - 1]),
                    });
                let app = w.boot(w.builder().stop_order(order).build(), chained).await;
                let outcome = w.shut_down(&app).await;
                assert!((8000..=8100).contains(&w.now()), "{count} took {}", w.now());
                assert_eq!(
                    (clean(&outcome).len(), outcome.stops().len()),
                    (2, names.len())
                );
            });
        }
    }
}

#[test]
fn services_that_hang_are_still_dropped_in_order_and_the_last_has_time() {
    simulate(async |w| {
        let hung = (0..20).map(|n| w.service(&n.to_string(), &[Hang]));
        let app = w
            .control([w.service("db", &[Linger(20)])].into_iter().chain(hung))
            .await;
        assert_eq!(clean(&w.shut_down(&app).await), ["db"]);
        let expected = (0..20)
            .rev()
            .flat_map(|n| [format!("{n} cancel"), format!("{n} end")]);
        assert_eq!(
            w.events(&["cancel", "end"])[..40],
            expected.collect::<Vec<_>>()
        );
    });
}

#[test]
fn a_stop_timeout_beyond_the_budget_leaves_a_cleanup_its_turn() {
    simulate(async |w| {
        let greedy = w.service("api", &[Stuck(100_000)]).stop_timeout(AMPLE);
        let app = w.control([quick_cleanup(w, "pool"), greedy]).await;
        assert_eq!(clean(&w.shut_down(&app).await), ["pool"]);
        assert!(w.now() <= 8100);
    });
}

#[test]
fn a_nested_controller_keeps_its_parents_deadline() {
    simulate(async |w| {
        let stuck = (0..10).map(|n| w.service(&n.to_string(), &[Stuck(100_000)]));
        let inner = w.controller([quick_cleanup(w, "pool")].into_iter().chain(stuck));
        let mut events = inner.events();
        w.supervise([Child::of("inner", inner)])
            .await
            .stop(ms(2000))
            .await;
        assert!(w.now() <= 2100, "{}", w.now());
        let mut events = std::iter::from_fn(|| events.try_recv());
        assert!(events.any(|event| event.name == "pool"
            && matches!(
                event.kind,
                EventKind::Stopped {
                    kind: StopKind::Clean,
                    ..
                }
            )));
    });
}

#[test]
fn a_nested_cleanup_runs_after_services_that_hang_at_both_levels() {
    assert_a_nested_cleanup_runs(|inner| Service::of("nested", inner));
}

#[test]
fn a_controller_behind_an_arc_gets_the_same_time_for_its_cleanups() {
    assert_a_nested_cleanup_runs(|inner| Service::of("nested", std::sync::Arc::new(inner)));
}

fn assert_a_nested_cleanup_runs(nest: fn(Controller) -> Service) {
    simulate(async |w| {
        let hung = |level: &str| {
            Vec::from_iter((0..3).map(|n| w.service(&format!("{level}{n}"), &[Hang])))
        };
        let inner = w.controller([quick_cleanup(w, "db")].into_iter().chain(hung("inner")));
        let first = [w.service("first", &[Serve]), nest(inner)];
        let app = w.control(first.into_iter().chain(hung("outer"))).await;
        let mut events = app.events();
        w.shut_down(&app).await;
        let db = std::iter::from_fn(|| events.try_recv())
            .filter(|event| event.name == "db")
            .last();
        assert!(matches!(
            db.unwrap().kind,
            EventKind::Stopped {
                kind: StopKind::Clean,
                ..
            }
        ));
    });
}
