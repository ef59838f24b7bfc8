//! What the three reports say of services.

use crate::support::*;

#[test]
fn a_service_that_is_not_up_is_judged_by_its_state_and_never_probed() {
    simulate(async |w| {
        let services = [
            w.setup("starting", &[Serve]),
            w.service("waiting", &[Serve]).depends_on("starting"),
            w.service("backoff", &[Finish(0)]).restart(retry()),
            w.service("stopped", &[Fail(0)]).valid_error(|_| true),
            w.service("stopping", &[Linger(500)]),
            w.service("failed", &[Fail(0)]),
        ];
        let probed = |s: Service| s.status(w.probe(NEVER)).liveness(w.probe(ALWAYS));
        let app = w.control(services.map(probed)).await;
        app.restart("stopping").unwrap();
        for name in ["starting", "waiting", "backoff", "stopped", "stopping"] {
            assert_eq!(verdicts(&app, name).await, [ERROR, OK, ERROR], "{name}");
        }
        assert_eq!(verdicts(&app, "failed").await, [ERROR; 3]);
        assert_eq!((gates(&app).await, w.count("probed")), ([false; 3], 0));
        assert_says(&error_of(&app.status().await, "failed"), "boom");
    });
}

#[test]
fn a_service_that_is_up_is_judged_by_its_probes() {
    simulate(async |w| {
        let up = || w.service("a", &[Serve]);
        let (good, bad) = (|| w.probe(NEVER), || w.probe(ALWAYS));
        for (service, expected) in [
            (up(), [OK; 3]),
            (up().status(bad()), [ERROR, OK, ERROR]),
            (up().readiness(bad()), [ERROR, OK, OK]),
            (up().liveness(bad()), [OK, ERROR, OK]),
            (up().status(bad()).readiness(good()), [OK, OK, ERROR]),
            (up().status(good()).readiness(bad()), [ERROR, OK, OK]),
        ] {
            let app = w.control([service]).await;
            assert_eq!(verdicts(&app, "a").await, expected);
            assert_eq!(gates(&app).await, expected.map(|verdict| verdict == OK));
        }
    });
}

#[test]
fn a_components_methods_are_its_probes() {
    struct Sick;
    #[async_trait]
    impl Component for Sick {
        async fn run(&self, cx: Context) -> RunResult {
            cx.cancelled().await;
            Ok(())
        }
        fn status(&self) -> RunResult {
            Err("sick".into())
        }
    }
    simulate(async |w| {
        let app = w.control([Service::of("a", Sick)]).await;
        assert_eq!(verdicts(&app, "a").await, [ERROR, OK, ERROR]);
    });
}

#[test]
fn a_probes_panic_is_its_entrys_error_and_nothing_more() {
    simulate(async |w| {
        let a = w.service("a", &[Serve]).status(|| panic!("bad probe"));
        let app = w
            .control([a.liveness(|| panic!("bad probe")), w.service("b", &[Serve])])
            .await;
        assert_eq!(
            (verdicts(&app, "a").await, verdicts(&app, "b").await),
            ([ERROR; 3], [OK; 3])
        );
        assert_says(&error_of(&app.status().await, "a"), "bad probe");
        assert_eq!(w.shut_down(&app).await.exit_code(), 0);
    });
}

#[test]
fn a_probe_can_call_its_controller() {
    simulate(async |w| {
        let app = w.controller([]);
        let weak = app.downgrade();
        let a = w.service("a", &[Serve]).status(move || {
            weak.upgrade().unwrap().stop();
            Ok(())
        });
        let app = w.boot(app, [a]).await;
        app.status().await;
        assert_eq!(app.wait().await.exit_code(), 0);
    });
}

#[test]
fn a_controller_is_ready_only_while_it_runs() {
    simulate(async |w| {
        let app = w.controller([]);
        assert_eq!(gates(&app).await, [false, true, false]);
        app.start().unwrap();
        assert_eq!(gates(&app).await, [true; 3]);
        w.shut_down(&app).await;
        assert_eq!(gates(&app).await, [false, true, false]);
    });
}

#[test]
fn through_a_shutdown_nothing_is_probed_or_checked_and_liveness_passes() {
    simulate(async |w| {
        let slow = w.service("slow", &[Linger(5000)]).liveness(w.probe(ALWAYS));
        let slow = slow
            .status(w.probe(ALWAYS))
            .restart(retry().health_threshold(2, ms(100)));
        let app = w.controller([slow, w.service("failed", &[Fail(0)])]);
        let check = |name| w.check(name, 0, ALWAYS).kind(CheckKind::Both);
        app.register_check(check("asked")).unwrap();
        app.register_check(check("periodic").every(ms(100)))
            .unwrap();
        let app = w.boot(app, []).await;
        app.stop();
        let before = w.events(&["probed", "start"]);
        for _ in 0..7 {
            assert_eq!(gates(&app).await, [false, true, false]);
            assert_eq!(verdicts(&app, "slow").await, [ERROR, OK, ERROR]);
            w.pass(1000).await;
        }
        assert_eq!(
            (app.state(), w.events(&["probed", "start"])),
            (State::Stopped, before)
        );
    });
}

#[test]
fn a_report_is_json_in_registration_order_with_services_first() {
    simulate(async |w| {
        let app = w.controller([]);
        let lagging = HealthCheck::new("lag", || async { CheckResult::degraded("3 \"s\"") });
        app.register_check(lagging).unwrap();
        let db = w.service("db", &[Serve]).status(w.probe(ALWAYS));
        let app = w.boot(app, [db, w.service("api", &[Serve])]).await;
        let expected = concat!(
            r#"{"overall_healthy":false,"state":"running","services":["#,
            r#"{"name":"db","status":"ERROR","error":"boom: connection reset"},{"name":"api","status":"OK"},"#,
            r#"{"name":"lag","status":"DEGRADED","error":"3 \"s\""}]}"#,
        );
        assert_eq!(
            serde_json::to_string(&app.status().await).unwrap(),
            expected
        );
    });
}

/// Beats every 100 ms, except from 1 s to 3 s.
fn stalling(w: &World, limit: Duration) -> Service {
    let run = w.with(|w, cx| async move {
        while cx.until_cancelled(cx.sleep(ms(100))).await.is_some() {
            if !(1001..3000).contains(&w.now()) {
                cx.heartbeat();
            }
        }
        Ok(())
    });
    Service::new("a", run).heartbeat_timeout(limit)
}

#[test]
fn a_service_past_its_heartbeat_limit_fails_every_report_until_it_beats_again() {
    for (limit, at, verdict) in [
        (ms(500), 50, OK),
        (ms(500), 1499, OK),
        (ms(500), 1501, ERROR),
        (ms(500), 3000, OK),
        (ms(0), 150, ERROR),
        (Duration::MAX, 2999, OK),
    ] {
        simulate(async |w| {
            let app = w.control([stalling(w, limit)]).await;
            w.pass(at).await;
            assert_eq!(verdicts(&app, "a").await, [verdict; 3], "{limit:?} at {at}");
        });
    }
}

#[test]
fn the_heartbeat_limit_counts_afresh_for_each_run_and_not_in_a_backoff() {
    simulate(async |w| {
        let a = w.service("a", &[Fail(100), Serve]).restart(retry());
        let app = w.control([a.heartbeat_timeout(ms(500))]).await;
        for (step, expected) in [
            (1000, [ERROR, OK, ERROR]),
            (500, [OK; 3]),
            (200, [ERROR; 3]),
        ] {
            w.pass(step).await;
            assert_eq!(verdicts(&app, "a").await, expected, "at {}", w.now());
        }
    });
}

#[test]
fn a_nested_controllers_probes_are_its_reports_without_on_demand_checks() {
    simulate(async |w| {
        let inner = w.controller([w.service("db", &[Fail(1000)])]);
        inner.register_check(w.check("asked", 0, ALWAYS)).unwrap();
        inner
            .register_check(w.check("periodic", 0, 500..700).every(ms(100)))
            .unwrap();
        let app = w.control([Service::of("inner", inner)]).await;
        for (step, expected) in [(50, [OK; 3]), (500, [ERROR, OK, ERROR]), (500, [ERROR; 3])] {
            w.pass(step).await;
            assert_eq!(verdicts(&app, "inner").await, expected, "at {}", w.now());
        }
        assert_says(&error_of(&app.liveness().await, "inner"), "db");
        assert_eq!(w.count("asked start"), 0);
    });
}

#[test]
fn a_nested_controller_is_unready_while_its_services_start() {
    simulate(async |w| {
        let inner = w.controller([w.ready_after("db", 100, &[Serve])]);
        let app = w.control([Service::of("inner", inner)]).await;
        assert_eq!(gates(&app).await, [false, true, false]);
        w.pass(100).await;
        assert_eq!(gates(&app).await, [true; 3]);
    });
}
