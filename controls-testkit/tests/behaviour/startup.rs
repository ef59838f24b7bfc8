//! Becoming ready: `notifies_ready`, `depends_on`, `start_timeout` and awaiting readiness.

use crate::support::*;

#[test]
fn a_first_run_waits_for_all_its_dependencies_and_for_nothing_else() {
    simulate(async |w| {
        let both = w.service("both", &[Serve]).depends_on("migrate");
        let app = w
            .control([
                w.ready_after("db", 3000, &[Serve]),
                w.setup("migrate", &[Fail(0), Finish(4000)])
                    .restart(retry()),
                w.service("api", &[Serve]).depends_on("db").depends_on("db"),
                w.service("cache", &[Finish(60_000)]),
                w.service("warmer", &[Serve]).depends_on("cache"),
                both.depends_on("db"),
            ])
            .await;
        assert_eq!(service(&app, "api").state, ChildState::Pending);
        assert_eq!((app.ready().await, w.now()), (Ok(()), 5000));
        for (name, at) in [("cache", 0), ("warmer", 0), ("api", 3000), ("both", 5000)] {
            assert_eq!(w.times(&format!("{name} start")), [at], "{name}");
        }
    });
}

#[test]
fn a_dependency_that_fails_before_it_is_ready_fails_its_dependants_by_name() {
    simulate(async |w| {
        let app = w
            .control([
                w.setup("migrate", &[Fail(100)]),
                w.service("api", &[Serve])
                    .depends_on("migrate")
                    .restart(retry()),
                w.service("edge", &[Serve])
                    .depends_on("api")
                    .on_stop(w.hook(Finish(0))),
            ])
            .await;
        let name = "migrate".into();
        assert_eq!(app.ready().await, Err(Error::StartFailed { name }));
        w.pass(10_000).await;
        assert_eq!(app.state(), State::Running);
        let outcome = w.shut_down(&app).await;
        let [_, api, edge] = outcome.failures() else {
            panic!("{outcome}")
        };
        assert_says(&api.error, "migrate");
        assert_says(&edge.error, "api");
        assert!(w.events(&["api", "edge"]).is_empty());
    });
}

#[test]
fn a_dependency_that_stops_cleanly_before_it_is_ready_leaves_nobody_waiting() {
    simulate(async |w| {
        let a = w
            .service("a", &[Fail(100)])
            .notifies_ready()
            .valid_error(|_| true);
        let app = w
            .control([a, w.service("b", &[Serve]).depends_on("a")])
            .await;
        w.pass(1000).await;
        assert_eq!(service(&app, "b").state, ChildState::Failed);
        assert!(matches!(app.ready().now_or_never(), Some(Err(_))));
    });
}

#[test]
fn depends_on_governs_only_the_first_run() {
    simulate(async |w| {
        let api = w.service("api", &[Fail(500), Serve]).restart(retry());
        let app = w
            .control([w.service("db", &[Fail(100)]), api.depends_on("db")])
            .await;
        w.pass(5000).await;
        assert_eq!(w.times("api start"), [0, 1500]);
        assert_eq!(verdicts(&app, "api").await, [OK; 3]);
    });
}

#[test]
fn a_dependency_must_be_a_service_that_is_already_registered() {
    simulate(async |w| {
        let app = w.controller([w.service("db", &[Serve])]);
        app.register_check(w.check("ping", 0, NEVER)).unwrap();
        for link in [
            |s: Service, on| s.depends_on(on),
            |s: Service, on| s.bound_to(on),
        ] {
            for on in ["later", "api", "ping"] {
                let error = app
                    .register(link(w.service("api", &[Serve]), on))
                    .unwrap_err();
                let (name, dependency) = ("api".into(), on.into());
                assert_eq!(error, Error::UnknownDependency { name, dependency });
                assert_says(&error, on);
            }
        }
        let once = || Service::once("api", w.script(&[Serve]));
        let refused = app.register(once().bound_to("db"));
        assert_eq!(refused, Err(Error::RestartOnOnce { name: "api".into() }));
        app.register(once().depends_on("db")).unwrap();
    });
}

#[test]
fn each_run_must_say_for_itself_that_it_is_ready() {
    simulate(async |w| {
        let run = w.with(|_, cx| async move {
            if cx.attempt() > 1 {
                cx.cancelled().await;
                return Ok(());
            }
            cx.ready();
            let stale = cx.clone();
            cx.runtime().spawn(async move {
                stale.sleep(ms(2000)).await;
                stale.ready();
            });
            Err(Boom::boxed())
        });
        let app = w
            .control([Service::new("a", run).notifies_ready().restart(retry())])
            .await;
        w.pass(3000).await;
        assert_eq!(service(&app, "a").state, ChildState::Running);
        assert_eq!(verdicts(&app, "a").await, [ERROR, OK, ERROR]);
    });
}

#[test]
fn reset_after_counts_from_readiness() {
    let (grows, resets) = ([0, 6000, 13_000], [0, 6000, 12_000]);
    for (ready_at, starts) in [
        (Some(9000), grows),
        (Some(3001), grows),
        (Some(3000), resets),
        (None, grows),
    ] {
        simulate(async |w| {
            let service = match ready_at {
                Some(at) => w.ready_after("a", at, &[Fail(5000)]),
                None => w.setup("a", &[Fail(5000)]),
            };
            let _app = w
                .control([service.restart(retry().reset_after(ms(2000)))])
                .await;
            w.pass(14_000).await;
            assert_eq!(w.times("a start"), starts, "{ready_at:?}");
        });
    }
}

#[test]
fn the_start_timeout_names_the_late_and_stops_the_rest_on_a_full_budget() {
    simulate(async |w| {
        let builder = w.builder().start_timeout(ms(20_000)).drain_delay(AMPLE);
        let services = [
            w.service("early", &[Linger(7000)]),
            w.setup("hung", &[Serve]),
            w.service("waiting", &[Serve]).depends_on("hung"),
        ];
        let app = w.boot(builder.build(), services).await;
        assert_eq!(app.ready().await, Err(Error::Stopped));
        let outcome = app.wait().await;
        let late = vec!["hung".into(), "waiting".into()];
        assert_eq!(
            (outcome.cause(), outcome.exit_code()),
            (&Cause::StartTimeout(late), 1)
        );
        assert_says(&outcome, "hung");
        assert_eq!(
            (w.times("hung cancel"), w.times("early end")),
            (vec![20_000], vec![27_000])
        );
        assert_eq!(w.count("waiting start"), 0);
    });
}

#[test]
fn a_start_timeout_of_zero_is_now_and_an_endless_one_never() {
    for (timeout, state) in [(ms(0), State::Stopped), (Duration::MAX, State::Running)] {
        simulate(async |w| {
            let app = w.builder().start_timeout(timeout).build();
            let app = w.boot(app, [w.setup("a", &[Serve])]).await;
            assert_eq!(app.state(), state);
            w.pass(u32::MAX.into()).await;
            assert_eq!(app.state(), state);
        });
    }
}

#[test]
fn a_start_timeout_that_passed_unused_has_no_later_effect() {
    simulate(async |w| {
        let a = w
            .ready_after("a", 100, &[Fail(500), Linger(7000)])
            .restart(retry());
        let app = w
            .boot(w.builder().start_timeout(ms(1000)).build(), [a])
            .await;
        w.pass(3_600_000).await;
        app.stop_on_signal(15);
        let outcome = app.wait().await;
        assert_eq!(
            (outcome.cause(), outcome.exit_code()),
            (&Cause::Signal(15), 0)
        );
    });
}

#[test]
fn ready_waits_for_the_start_and_is_refused_by_an_earlier_stop() {
    simulate(async |w| {
        let (empty, stopped) = (w.controller([]), w.controller([]));
        assert!(empty.ready().now_or_never().is_none());
        let (ready, started) = join(empty.ready(), async { empty.start() }).await;
        assert_eq!((ready, started), (Ok(()), Ok(())));
        let (ready, ()) = join(stopped.ready(), async { stopped.stop() }).await;
        assert_eq!(ready, Err(Error::Stopped));
    });
}

#[test]
fn a_controller_can_stop_itself_when_waiting_is_pointless() {
    let failed = Some(Cause::Failure("a".into()));
    for (a, b, cause) in [
        (Fail(50), Serve, failed),
        (Fail(500), Serve, None),
        (Fail(500), Fail(600), Some(Cause::AllEnded)),
    ] {
        for asked_at in [0, 700] {
            simulate(async |w| {
                let app = w
                    .control([w.ready_after("a", 100, &[a]), w.service("b", &[b])])
                    .await;
                w.pass(asked_at).await;
                app.stop_when_pointless();
                w.pass(1000).await;
                let outcome = app.wait().now_or_never();
                let got = outcome.map(|outcome| (outcome.cause().clone(), outcome.exit_code()));
                assert_eq!(
                    got,
                    cause.clone().map(|cause| (cause, 1)),
                    "{a:?} at {asked_at}"
                );
            });
        }
    }
}

#[test]
fn a_finished_setup_has_not_ended() {
    simulate(async |w| {
        let app = w.controller([w.setup("a", &[Finish(10)])]);
        app.stop_when_pointless();
        let app = w.boot(app, []).await;
        w.pass(1000).await;
        assert_eq!(app.state(), State::Running);
    });
}

#[test]
fn a_setup_whose_error_is_valid_counts_as_started() {
    simulate(async |w| {
        let migrate = w.setup("a", &[Fail(100)]).valid_error(|_| true);
        let app = w
            .control([migrate, w.service("b", &[Serve]).depends_on("a")])
            .await;
        assert_eq!((app.ready().await, w.times("b start")), (Ok(()), vec![100]));
    });
}

#[test]
fn waiting_is_pointless_after_a_clean_end_during_startup_or_with_only_cleanups_left() {
    for (notifies, cause) in [(true, Cause::Ended("a".into())), (false, Cause::AllEnded)] {
        simulate(async |w| {
            let service = w.service("a", &[Fail(100)]).valid_error(|_| true);
            let service = if notifies {
                service.notifies_ready()
            } else {
                service
            };
            let app = w
                .control([Service::cleanup("pool", w.hook(Finish(0))), service])
                .await;
            app.stop_when_pointless();
            let outcome = app.wait().await;
            assert_eq!(
                (outcome.cause(), outcome.exit_code(), w.times("pool hook")),
                (&cause, 1, vec![100])
            );
        });
    }
}
