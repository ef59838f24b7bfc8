//! Thousands of children behave as a few do.

use crate::support::*;

const FLEET: usize = 5000;

fn fleet(w: &World, acts: &[Act]) -> impl Iterator<Item = Child> {
    (0..FLEET).map(move |n| w.child(&n.to_string(), acts))
}

fn simulate_twice(scenario: impl AsyncFn(&World)) {
    (0..2).for_each(|seed| simulate_seed(seed, &scenario));
}

#[test]
fn a_fleet_starts_and_stops_side_by_side() {
    for (act, took, unclean) in [
        (Linger(500), 500, 0),
        (FailOnCancel, 0, FLEET),
        (Hang, 1000, FLEET),
        (Stuck(9000), 1100, FLEET),
    ] {
        simulate_twice(async |w| {
            let sup = w.supervise(fleet(w, &[act])).await;
            assert!(
                sup.health()
                    .iter()
                    .map(|child| child.name.parse::<usize>().unwrap())
                    .eq(0..FLEET)
            );
            assert_eq!(w.events(&["start"]).len(), FLEET);
            let report = sup.stop(ms(1000)).await;
            assert_eq!(
                (w.now(), report.unclean().len(), report.stopped()),
                (took, unclean, FLEET)
            );
        });
    }
}

#[test]
fn a_stop_straight_after_the_start_ends_what_was_launched_and_drops_the_rest() {
    simulate_twice(async |w| {
        let sup = w.supervisor();
        fleet(w, &[Serve]).for_each(|child| sup.attach(child).unwrap());
        sup.start().unwrap();
        assert!(sup.stop(AMPLE).await.is_clean());
        let launched = w.events(&["start"]).len();
        assert!(launched > 0);
        assert_eq!((w.events(&["end"]).len(), w.holders()), (launched, 0));
    });
}

#[test]
fn every_failure_of_a_fleet_is_delivered() {
    simulate_twice(async |w| {
        let sup = w
            .watch(
                fleet(w, &[Fail(10)])
                    .map(|child| child.restart(retry().max_restarts(1)).detach_when_done()),
            )
            .await;
        let _stalled = sup.failures();
        w.pass(2000).await;
        assert_eq!(
            (w.events(&["reported"]).len(), sup.health().len()),
            (FLEET, 0)
        );
        assert_eq!(sup.dropped_reports(), FLEET as u64 - 16);
    });
}

#[test]
fn half_a_fleet_is_detached_at_once_and_the_rest_is_untouched() {
    simulate_twice(async |w| {
        let sup = w.supervise(fleet(w, &[Hang])).await;
        let detaches = sup
            .health()
            .iter()
            .step_by(2)
            .map(|child| sup.detach(child.id, ms(1000)))
            .collect::<Vec<_>>();
        for detach in detaches {
            assert!(matches!(
                detach.await,
                Err(Error::DetachTimeout {
                    name_free: true,
                    ..
                })
            ));
        }
        assert_eq!(
            (w.now(), sup.health().len(), w.events(&["cancel"]).len()),
            (1000, FLEET / 2, FLEET / 2)
        );
    });
}

#[test]
fn a_nested_fleet_drains_and_is_aborted_with_its_parent() {
    for (act, by_the_drain) in [(FinishOnDrain, FLEET), (Hang, 0)] {
        simulate_twice(async |w| {
            let sup = w.supervise(fleet(w, &[act])).await;
            let app = w
                .control([
                    Service::of("fleet", sup),
                    w.service("http", &[Linger(1000)]),
                ])
                .await;
            app.stop();
            w.pass(0).await;
            assert_eq!(w.events(&["end"]).len(), by_the_drain);
            app.wait().await;
            assert_eq!(w.holders(), 0);
        });
    }
}

#[test]
fn a_fleet_launched_on_a_closed_executor_fails_without_recursion() {
    simulate_twice(async |w| {
        w.executor.close();
        let sup = w.supervise(fleet(w, &[Serve])).await;
        assert_eq!(
            sup.health()
                .iter()
                .filter(|child| child.state == ChildState::Failed)
                .count(),
            FLEET
        );
        let app = w
            .control((0..FLEET).map(|n| w.service(&n.to_string(), &[Serve])))
            .await;
        assert_eq!(w.shut_down(&app).await.failures().len(), FLEET);
    });
}
