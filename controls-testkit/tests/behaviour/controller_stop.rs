//! A controller's shutdown: its order, its budget, its triggers and its outcome.

use crate::support::*;

#[test]
fn each_service_is_cancelled_only_after_the_one_above_it_has_been_dropped() {
    simulate(async |w| {
        let app = w
            .control(["db", "worker", "http"].map(|name| w.service(name, &[Linger(100)])))
            .await;
        let outcome = w.shut_down(&app).await;
        assert_eq!(
            w.events(&["cancel", "end"]),
            [
                "http cancel",
                "http end",
                "worker cancel",
                "worker end",
                "db cancel",
                "db end"
            ]
        );
        assert_eq!(
            kinds(outcome.stops()),
            ["http", "worker", "db"].map(|name| (name, StopKind::Clean))
        );
        assert!(outcome.stops().iter().all(|stop| stop.took == ms(100)));
        assert_eq!((outcome.is_clean(), outcome.exit_code()), (true, 0));
    });
}

#[test]
fn every_service_drains_at_once_and_is_cancelled_at_its_turn() {
    simulate(async |w| {
        let db = w.with(|w, cx| async move {
            cx.draining().await;
            w.note(format!("draining {}", cx.is_cancelled()));
            cx.cancelled().await;
            w.note(format!("{:?}", cx.stop_reason()));
            Ok(())
        });
        let app = w
            .control([Service::new("db", db), w.service("http", &[Linger(2000)])])
            .await;
        w.shut_down(&app).await;
        assert_eq!(
            (w.times("draining false"), w.times("Some(Shutdown)")),
            (vec![0], vec![2000])
        );
    });
}

#[test]
fn no_service_restarts_once_the_shutdown_has_begun() {
    simulate(async |w| {
        let app = w
            .control([
                w.service("waiting", &[Fail(0)]).restart(retry()),
                w.service("failing", &[Fail(500)]).restart(retry()),
                w.service("slow", &[Linger(5000)]),
            ])
            .await;
        let outcome = w.shut_down(&app).await;
        assert_eq!(w.events(&["start"]).len(), 3);
        assert_says(&outcome, "failing");
        assert_eq!(outcome.exit_code(), 1);
    });
}

#[test]
fn a_server_that_never_drains_does_not_cost_the_database_its_turn() {
    simulate(async |w| {
        let app = w
            .control([
                w.service("db", &[Linger(1000)]),
                w.service("server", &[Hang]),
            ])
            .await;
        let outcome = w.shut_down(&app).await;
        assert_eq!(
            kinds(outcome.stops()),
            [("server", StopKind::Aborted), ("db", StopKind::Clean)]
        );
        assert_eq!(
            (w.times("db cancel"), w.now(), outcome.exit_code()),
            (vec![6400], 7400, 1)
        );
        assert_says(&outcome, "server");
    });
}

#[test]
fn a_service_gets_its_own_timeout_or_four_fifths_and_the_last_one_everything() {
    for (own, ends) in [
        (None, [8000, 9600, 10_000]),
        (Some(1000), [1000, 8200, 10_000]),
        (Some(9000), [9000, 9800, 10_000]),
        (Some(60_000), [10_000; 3]),
    ] {
        simulate(async |w| {
            let mut top = w.service("c", &[Hang]);
            if let Some(time) = own {
                top = top.stop_timeout(ms(time));
            }
            let app = Controller::builder(w.runtime.clone())
                .shutdown_timeout(ms(10_000))
                .build();
            let app = w
                .boot(app, [w.service("a", &[Hang]), w.service("b", &[Hang]), top])
                .await;
            w.shut_down(&app).await;
            assert_eq!(["c end", "b end", "a end"].map(|end| w.times(end)[0]), ends);
        });
    }
}

#[test]
fn an_abandoned_service_is_named_and_the_rest_still_stop() {
    simulate(async |w| {
        let app = w
            .control([
                w.service("db", &[Serve]),
                w.service("stuck", &[Stuck(60_000)]),
            ])
            .await;
        let outcome = w.shut_down(&app).await;
        assert_eq!(
            kinds(outcome.stops()),
            [("stuck", StopKind::Abandoned), ("db", StopKind::Clean)]
        );
        assert_eq!((w.now(), outcome.exit_code()), (6500, 1));
        assert_says(&outcome, "stuck");
    });
}

#[test]
fn the_first_trigger_is_the_cause() {
    for ([when, ask, crash, fail], cause, code) in [
        ([10, 20, 9000, 9000], Cause::Requested, 0),
        ([20, 10, 9000, 9000], Cause::RequestedBy("asker".into()), 0),
        ([20, 20, 10, 20], Cause::Panic("crasher".into()), 101),
        ([20, 20, 9000, 10], Cause::Failure("failer".into()), 1),
        ([10, 20, 20, 9000], Cause::Requested, 101),
        ([20, 20, 20, 10], Cause::Failure("failer".into()), 101),
    ] {
        simulate(async |w| {
            let unless_cancelled = |name: &str, act| {
                Service::new(
                    name,
                    w.with(move |w, cx| async move {
                        cx.until_cancelled(w.script(&[act])(cx.clone()))
                            .await
                            .unwrap_or(Ok(()))
                    }),
                )
            };
            let services = [
                unless_cancelled("asker", AskForShutdown(ask)),
                unless_cancelled("crasher", Crash(crash)),
                unless_cancelled("failer", Fail(fail)),
                w.service("slow", &[Linger(100)]),
            ];
            let app = w
                .boot(
                    Controller::builder(w.runtime.clone())
                        .stop_on_failure()
                        .build(),
                    services,
                )
                .await;
            app.stop_when(w.runtime.sleep(ms(when)));
            assert_eq!(app.state(), State::Running);
            let outcome = app.wait().await;
            assert_eq!(
                (outcome.cause(), outcome.exit_code(), w.now()),
                (&cause, code, 110)
            );
            assert_eq!(outcome.is_clean(), code == 0);
        });
    }
}

#[test]
fn stop_on_failure_waits_for_a_terminal_failure() {
    simulate(async |w| {
        let app = Controller::builder(w.runtime.clone())
            .stop_on_failure()
            .build();
        let app = w
            .boot(
                app,
                [w.service("a", &[Fail(0)]).restart(retry().max_restarts(2))],
            )
            .await;
        assert_eq!(
            (app.wait().await.failures()[0].restarts, w.now()),
            (2, 3000)
        );
    });
}

#[test]
fn the_exit_code_does_not_depend_on_when_a_service_fails() {
    for (act, code) in [
        (Fail(0), 1),
        (Fail(1000), 1),
        (Crash(0), 101),
        (Crash(1000), 101),
    ] {
        simulate(async |w| {
            let app = w
                .control([w.service("mailer", &[act]), w.service("b", &[Serve])])
                .await;
            w.pass(5000).await;
            let outcome = w.shut_down(&app).await;
            assert_eq!(outcome.exit_code(), code);
            assert_says(&outcome, "mailer");
        });
    }
}

#[test]
fn a_failure_during_the_shutdown_does_not_hide_its_cause() {
    simulate(async |w| {
        let app = Controller::builder(w.runtime.clone())
            .stop_on_failure()
            .build();
        let app = w
            .boot(
                app,
                [
                    w.service("alfa", &[Fail(10)]),
                    w.service("bravo", &[FailOnCancel]),
                    w.service("charlie", &[Serve]).on_stop(w.hook(Fail(0))),
                ],
            )
            .await;
        let outcome = app.wait().await;
        assert_eq!(outcome.cause(), &Cause::Failure("alfa".into()));
        assert!(outcome.failures()[0].error.is::<Boom>());
        assert!(
            outcome.stops()[..2]
                .iter()
                .all(|stop| stop.errors[0].is::<Boom>())
        );
        for name in ["alfa", "bravo", "charlie"] {
            assert_says(&outcome, name);
        }
    });
}

#[test]
fn a_service_that_panics_while_stopping_gives_exit_code_101() {
    simulate(async |w| {
        let app = w
            .control([w.service("db", &[Serve]), w.service("a", &[CrashOnCancel])])
            .await;
        assert_eq!(
            (w.shut_down(&app).await.exit_code(), w.count("db cancel")),
            (101, 1)
        );
    });
}
