//! Checks on demand, periodic checks, and a supervisor's check.

use crate::support::*;

#[test]
fn checks_are_fixed_before_the_start_and_share_the_services_names() {
    simulate(async |w| {
        let app = w.controller([w.service("db", &[Linger(100)])]);
        let register = |name| app.register_check(w.check(name, 0, NEVER));
        let in_use = |name: &str| Err(Error::NameInUse { name: name.into() });
        assert_eq!(register("ping"), Ok(()));
        assert_eq!(
            (register("ping"), register("db")),
            (in_use("ping"), in_use("db"))
        );
        assert_eq!(app.register(w.service("ping", &[Serve])), in_use("ping"));
        assert_eq!(register(""), Err(Error::EmptyName));
        let long = HealthCheck::new("x".repeat(1025), || async { CheckResult::healthy() });
        assert!(matches!(
            app.register_check(long),
            Err(Error::NameTooLong { .. })
        ));
        let restless = app.register_check(w.check("restless", 0, NEVER).every(ms(0)));
        assert_says(&restless.unwrap_err(), "restless");
        app.start().unwrap();
        assert_eq!(register("late"), Err(Error::AlreadyStarted));
        app.stop();
        assert_eq!(register("late"), Err(Error::Stopped));
        app.wait().await;
        assert_eq!(register("late"), Err(Error::Stopped));
    });
}

#[test]
fn a_check_runs_only_for_the_reports_of_its_kind_and_for_status() {
    for (kind, expected, runs) in [
        (None, [ERROR, ABSENT, ERROR], 2),
        (Some(CheckKind::Readiness), [ERROR, ABSENT, ERROR], 2),
        (Some(CheckKind::Liveness), [ABSENT, ERROR, ERROR], 2),
        (Some(CheckKind::Both), [ERROR; 3], 3),
    ] {
        simulate(async |w| {
            let check = kind
                .into_iter()
                .fold(w.check("c", 10, ALWAYS), HealthCheck::kind);
            let app = w.checked([check]).await;
            assert_eq!(
                (verdicts(&app, "c").await, w.count("c start")),
                (expected, runs)
            );
        });
    }
}

#[test]
fn degraded_is_shown_and_passes_every_gate() {
    simulate(async |w| {
        let check = HealthCheck::new("c", || async { CheckResult::degraded("slow") });
        let app = w.checked([check.kind(CheckKind::Both)]).await;
        assert_eq!(
            (verdicts(&app, "c").await, gates(&app).await),
            ([DEGRADED; 3], [true; 3])
        );
    });
}

#[test]
fn checks_run_side_by_side_and_overlapping_reports_share_one_run() {
    simulate(async |w| {
        let app = w
            .checked([w.check("a", 500, NEVER), w.check("b", 300, NEVER)])
            .await;
        let later = w.pass(100).then(|()| app.status());
        let (first, second) = join(app.readiness(), later).await;
        assert!(first.overall_healthy && second.overall_healthy);
        assert_eq!(w.now(), 500);
        app.readiness().await;
        assert_eq!(
            (w.times("a start"), w.times("b start")),
            (vec![0, 500], vec![0, 500])
        );
    });
}

#[test]
fn a_dropped_report_neither_strands_another_nor_leaves_its_check_running() {
    simulate(async |w| {
        let app = w.checked([w.check("c", 5000, NEVER)]).await;
        assert!(app.readiness().now_or_never().is_none());
        w.pass(100).await;
        assert!(!app.readiness().await.overall_healthy);
        assert!(w.now() <= 900);
        assert!(app.readiness().now_or_never().is_none());
        w.pass(1000).await;
        assert_eq!(w.count("c start"), w.count("c end"));
    });
}

#[test]
fn a_check_on_demand_is_dropped_at_its_timeout() {
    for (timeout, at, healthy) in [
        (None, 800, false),
        (Some(ms(50)), 50, false),
        (Some(ms(0)), 0, false),
        (Some(Duration::MAX), 90_000, true),
    ] {
        simulate(async |w| {
            let check = timeout
                .into_iter()
                .fold(w.check("c", 90_000, NEVER), HealthCheck::timeout);
            let app = w.checked([check]).await;
            assert_eq!(
                (app.readiness().await.overall_healthy, w.now()),
                (healthy, at)
            );
            w.pass(0).await;
            assert!(w.times("c end").iter().all(|&end| end == at));
            assert_eq!(w.count("c start"), w.count("c end"));
        });
    }
}

#[test]
fn a_report_reads_the_state_after_its_checks() {
    simulate(async |w| {
        let app = w.controller([w.service("db", &[Fail(100)])]);
        app.register_check(w.check("c", 500, NEVER)).unwrap();
        assert!(!w.boot(app, []).await.readiness().await.overall_healthy);

        let app = w.checked([w.check("c", 500, NEVER)]).await;
        let (report, ()) = join(app.readiness(), w.pass(100).map(|()| app.stop())).await;
        assert!(!report.overall_healthy && report.state != State::Running);
    });
}

#[test]
fn a_checks_panic_is_its_entrys_error_and_it_runs_again() {
    for periodic in [None, Some(ms(100))] {
        simulate(async |w| {
            let (probe, eager_probe) = (w.probe(0..50), w.probe(0..50));
            let in_future = HealthCheck::new("future", move || {
                let result = probe();
                async { result.map(|()| CheckResult::healthy()).expect("bad check") }
            });
            let in_closure = HealthCheck::new("closure", move || {
                eager_probe().expect("bad check");
                async { CheckResult::healthy() }
            });
            let checks =
                [in_future, in_closure].map(|c| periodic.into_iter().fold(c, HealthCheck::every));
            let app = w.checked(checks).await;
            for name in ["future", "closure"] {
                assert_says(&error_of(&app.status().await, name), "bad check");
            }
            w.pass(150).await;
            assert_eq!(gates(&app).await, [true; 3]);
            assert_eq!(w.shut_down(&app).await.exit_code(), 0);
        });
    }
}

#[test]
fn a_periodic_check_runs_at_the_start_and_on_its_interval_whoever_asks() {
    for (every, starts) in [(ms(1000), &[0, 1000, 2000][..]), (Duration::MAX, &[0])] {
        simulate(async |w| {
            let app = w.checked([w.check("c", 0, NEVER).every(every)]).await;
            w.pass(2500).await;
            assert_eq!(gates(&app).await, [true; 3]);
            assert_eq!(w.times("c start"), starts);
        });
    }
}

#[test]
fn a_periodic_check_is_unready_until_its_first_result_and_times_out_at_five_seconds() {
    simulate(async |w| {
        let check = w.check("c", 9000, NEVER).every(AMPLE).kind(CheckKind::Both);
        let app = w.checked([check]).await;
        w.pass(4999).await;
        assert_eq!(verdicts(&app, "c").await, [ERROR, OK, OK]);
        w.pass(1).await;
        assert_eq!(
            (verdicts(&app, "c").await, w.times("c end")),
            ([ERROR; 3], vec![5000])
        );
    });
}

#[test]
fn a_result_older_than_three_intervals_and_the_timeout_is_an_error() {
    simulate(async |w| {
        let world = w.clone();
        let check = HealthCheck::new("c", move || {
            let w = world.clone();
            async move {
                if w.now() == 1000 {
                    w.executor.stall_this_task(ms(10_000));
                    w.pass(1).await;
                }
                CheckResult::healthy()
            }
        });
        let app = w.checked([check.every(ms(1000)).timeout(ms(500))]).await;
        for (step, verdict) in [(3499, OK), (2, ERROR), (10_000, OK)] {
            w.pass(step).await;
            assert_eq!(verdicts(&app, "c").await[0], verdict, "at {}", w.now());
        }
    });
}

#[test]
fn a_check_under_way_neither_delays_nor_outlives_the_stop() {
    simulate(async |w| {
        let app = w.checked([w.check("c", 4000, NEVER).every(AMPLE)]).await;
        assert!(w.shut_down(&app).await.is_clean());
        w.pass(0).await;
        assert_eq!((w.now(), w.times("c end")), (0, vec![0]));
    });
}

#[test]
fn an_outage_makes_the_process_unready_but_live_and_restarts_nothing() {
    simulate(async |w| {
        let app = w.checked([w.check("db", 0, 1000..61_000)]).await;
        for (step, ready) in [(0, true), (1000, false), (59_000, false), (1000, true)] {
            w.pass(step).await;
            assert_eq!(gates(&app).await, [ready, true, ready]);
        }
        assert_eq!(w.events(&["api"]), ["api start"]);
    });
}

#[test]
fn a_supervisors_check_is_degraded_by_a_failed_child_or_a_second_failure_in_a_row() {
    simulate(async |w| {
        let flaky = w
            .child("flaky", &[Fail(0), Fail(0), Serve])
            .restart(retry());
        let sup = w
            .supervise([
                flaky,
                w.child("done", &[Finish(0)]),
                w.child("dead", &[Fail(5000)]),
            ])
            .await;
        let app = w.checked([sup.health_check("pool")]).await;
        for (step, verdict) in [(500, OK), (1000, DEGRADED), (2000, OK), (2000, DEGRADED)] {
            w.pass(step).await;
            assert_eq!(
                verdicts(&app, "pool").await,
                [verdict, ABSENT, verdict],
                "at {}",
                w.now()
            );
        }
        assert_says(&error_of(&app.status().await, "pool"), "1");
        sup.detach("dead", AMPLE).await.unwrap();
        assert_eq!(verdicts(&app, "pool").await, [OK, ABSENT, OK]);
        drop(sup);
        w.pass(0).await;
        assert_eq!(w.count("flaky cancel"), 1, "the check is no handle");
    });
}

#[test]
fn a_supervisors_check_is_degraded_by_an_abandoned_child() {
    simulate(async |w| {
        let sup = w
            .supervise([w.child("a", &[Stuck(9000)]).stop_timeout(ms(10))])
            .await;
        let app = w.checked([sup.health_check("pool")]).await;
        sup.restart("a").unwrap();
        w.pass(1000).await;
        assert_eq!(verdicts(&app, "pool").await, [DEGRADED, ABSENT, DEGRADED]);
    });
}
