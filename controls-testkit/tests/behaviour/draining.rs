//! `drain_delay` and `StopOrder::Dependencies`.

use crate::support::*;

#[test]
fn services_keep_running_unready_through_the_drain_delay_and_then_get_a_full_budget() {
    for delay in [0, 5000] {
        simulate(async |w| {
            let services = [
                w.service("api", &[Linger(7900)]),
                w.service("poller", &[FinishOnDrain]),
            ];
            let app = w
                .boot(w.builder().drain_delay(ms(delay)).build(), services)
                .await;
            app.stop();
            assert_eq!(gates(&app).await, [false, true, false]);
            assert_eq!(app.wait().await.exit_code(), 0);
            assert_eq!(
                (w.times("poller end"), w.times("api cancel")),
                (vec![0], vec![delay])
            );
        });
    }
}

#[test]
fn the_drain_delay_is_skipped_only_if_the_services_were_never_all_ready() {
    for (stop_at, cancel_at) in [(50, 50), (600, 5600)] {
        simulate(async |w| {
            let db = w.ready_after("db", 100, &[Fail(500)]).restart(retry());
            let services = [db, w.service("api", &[Serve])];
            let app = w
                .boot(w.builder().drain_delay(ms(5000)).build(), services)
                .await;
            w.pass(stop_at).await;
            w.shut_down(&app).await;
            assert_eq!(
                (w.times("api cancel"), w.count("db start")),
                (vec![cancel_at], 1)
            );
        });
    }
}

#[test]
fn an_endless_drain_delay_ends_only_at_a_parents_deadline() {
    simulate(async |w| {
        let inner = w.builder().drain_delay(Duration::MAX).build();
        inner.register(w.service("api", &[Serve])).unwrap();
        let root = w.supervise([Child::of("inner", inner.clone())]).await;
        inner.stop();
        w.pass(1_000_000).await;
        assert_eq!((inner.state(), w.count("api cancel")), (State::Stopping, 0));
        root.stop(ms(1000)).await;
        assert_eq!((inner.state(), w.count("api end")), (State::Stopped, 1));
        assert!(w.now() <= 1_001_000);
    });
}

#[test]
fn unrelated_services_stop_side_by_side_in_dependency_order() {
    simulate(async |w| {
        let builder = w.builder().stop_order(StopOrder::Dependencies);
        let services = (0..10).map(|n| w.service(&n.to_string(), &[Linger(20_000)]));
        let app = w
            .boot(builder.shutdown_timeout(ms(30_000)).build(), services)
            .await;
        assert!(w.shut_down(&app).await.is_clean());
        assert_eq!(w.now(), 20_000);
    });
}

#[test]
fn a_service_stops_as_soon_as_all_its_dependants_have() {
    simulate(async |w| {
        let services = [
            w.service("log", &[Linger(10)]),
            w.service("db", &[Linger(10)]),
            w.service("api", &[Linger(100)]).depends_on("db"),
            w.service("jobs", &[Linger(300)]).bound_to("db"),
            w.service("edge", &[Linger(50)]).depends_on("api"),
        ];
        let app = w.builder().stop_order(StopOrder::Dependencies).build();
        assert!(w.shut_down(&w.boot(app, services).await).await.is_clean());
        for (name, at) in [
            ("log", 0),
            ("edge", 0),
            ("jobs", 0),
            ("api", 50),
            ("db", 300),
        ] {
            assert_eq!(w.times(&format!("{name} cancel")), [at], "{name}");
        }
    });
}

#[test]
fn a_service_that_has_failed_still_orders_those_on_either_side_of_it() {
    simulate(async |w| {
        let services = [
            w.service("db", &[Serve]),
            w.service("cache", &[Fail(10)]).depends_on("db"),
            w.service("api", &[Linger(100)]).depends_on("cache"),
        ];
        let app = w.builder().stop_order(StopOrder::Dependencies).build();
        let app = w.boot(app, services).await;
        w.pass(100).await;
        w.shut_down(&app).await;
        assert_eq!(w.times("db cancel"), [200]);
    });
}

#[test]
fn a_hung_dependant_does_not_cost_its_dependency_its_turn() {
    simulate(async |w| {
        let api = w.service("api", &[Hang]).depends_on("db");
        let app = w.builder().stop_order(StopOrder::Dependencies).build();
        let app = w.boot(app, [w.service("db", &[Linger(1500)]), api]).await;
        let outcome = w.shut_down(&app).await;
        assert_eq!(
            kinds(outcome.stops()),
            [("api", StopKind::Aborted), ("db", StopKind::Clean)]
        );
        assert_eq!(w.times("db cancel"), [6400]);
    });
}
