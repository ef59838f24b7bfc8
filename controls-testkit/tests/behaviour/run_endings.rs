//! How each way for a run to end is judged, for children and for services.

use crate::support::*;

/// The same script as a service of each kind.
fn service_kinds(w: &World, act: Act) -> [Service; 3] {
    struct Scripted(World, Act);
    #[async_trait]
    impl Component for Scripted {
        async fn run(&self, cx: Context) -> RunResult {
            self.0.script(&[self.1])(cx).await
        }
    }
    [
        w.service("new", &[act]),
        Service::once("once", w.script(&[act])),
        Service::of("of", Scripted(w.clone(), act)),
    ]
}

#[test]
fn a_childs_unasked_ending_is_judged_by_its_result() {
    for (act, state, restarts, panics) in [
        (Finish(10), ChildState::Stopped, 0, 0),
        (Fail(10), ChildState::Failed, 2, 0),
        (FailForGood(10), ChildState::Failed, 0, 0),
        (Crash(10), ChildState::Failed, 2, 3),
    ] {
        simulate(async |w| {
            let sup = w
                .supervise([w.child("a", &[act]).restart(retry().max_restarts(2))])
                .await;
            let failures = sup.failures();
            w.pass(60_000).await;
            let (a, failed) = (status(&sup, "a"), state == ChildState::Failed);
            assert_eq!(
                (a.state, a.restarts, a.panics, a.last_error.is_some()),
                (state, restarts, panics, failed)
            );
            let failure = failures.try_recv().map(|f| (f.id, f.restarts, f.panicked));
            assert_eq!(failure, failed.then_some((a.id, restarts, panics > 0)));
            assert!(failures.try_recv().is_none());
            assert_eq!(sup.state(), State::Running);
        });
    }
}

#[test]
fn a_services_unasked_ending_is_a_failure() {
    for act in [Finish(10), Fail(10), FailForGood(10)] {
        simulate(async |w| {
            let app = w.control(service_kinds(w, act)).await;
            w.pass(1000).await;
            assert_eq!(app.state(), State::Running);
            let outcome = w.shut_down(&app).await;
            assert_eq!((outcome.failures().len(), outcome.exit_code()), (3, 1));
            for failure in outcome.failures() {
                assert_says(
                    &failure.error,
                    if matches!(act, Finish(_)) {
                        "unexpectedly"
                    } else {
                        "boom"
                    },
                );
            }
        });
    }
}

#[test]
fn a_services_policy_applies_to_every_failure_but_a_permanent_one() {
    for (act, starts) in [
        (Finish(0), &[0, 1000][..]),
        (Fail(0), &[0, 1000]),
        (FailForGood(0), &[0]),
    ] {
        simulate(async |w| {
            let app = w
                .control([w.service("a", &[act, Serve]).restart(retry())])
                .await;
            w.pass(60_000).await;
            assert_eq!(w.times("a start"), starts);
            assert_eq!(w.shut_down(&app).await.is_clean(), starts.len() == 2);
        });
    }
}

#[test]
fn ok_once_cancelled_or_draining_is_a_clean_stop() {
    for act in [Serve, FinishOnDrain] {
        simulate(async |w| {
            let app = w
                .control(
                    service_kinds(w, act)
                        .into_iter()
                        .chain([w.service("slow", &[Linger(1000)])]),
                )
                .await;
            let sup = w
                .supervise([w.child("a", &[act]).restart(RestartPolicy::always())])
                .await;
            assert_eq!(w.shut_down(&app).await.exit_code(), 0);
            assert!(sup.stop(AMPLE).await.is_clean());
            assert_eq!(w.count("a start"), 1);
        });
    }
}

#[test]
fn an_accepted_error_is_a_clean_stop() {
    for act in [Fail(0), FailOnCancel] {
        simulate(async |w| {
            let accept = |error: &BoxError| error.is::<Boom>();
            let sup = w
                .watch([w.child("a", &[act]).valid_error(accept).restart(retry())])
                .await;
            let app = w
                .control(service_kinds(w, act).map(|service| service.valid_error(accept)))
                .await;
            w.pass(5000).await;
            assert!(sup.stop(AMPLE).await.is_clean());
            assert!(w.shut_down(&app).await.is_clean());
            assert_eq!(
                (
                    status(&sup, "a").state,
                    w.count("a start"),
                    w.count("a reported")
                ),
                (ChildState::Stopped, 1, 0)
            );
        });
    }
}

#[test]
fn an_accepted_error_is_not_restarted_even_under_always() {
    simulate(async |w| {
        let sup = w
            .supervise([w
                .child("a", &[Fail(0)])
                .valid_error(|_: &BoxError| true)
                .restart(RestartPolicy::always())])
            .await;
        w.pass(5000).await;
        assert_eq!(
            (status(&sup, "a").state, w.count("a start")),
            (ChildState::Stopped, 1)
        );
    });
}

#[test]
fn an_error_that_the_predicate_rejects_is_a_failure() {
    simulate(async |w| {
        let _sup = w
            .watch([w.child("a", &[Fail(0)]).valid_error(|_: &BoxError| false)])
            .await;
        assert_eq!(w.count("a reported"), 1);
    });
}

#[test]
fn a_childs_error_or_panic_once_cancelled_is_its_stop_error() {
    for (act, text) in [(FailOnCancel, "boom"), (CrashOnCancel, "panicked: crash")] {
        simulate(async |w| {
            let sup = w.watch([w.child("a", &[act]).restart(retry())]).await;
            let report = sup.stop(AMPLE).await;
            w.pass(5000).await;
            assert_eq!(kinds(report.unclean()), [("a", StopKind::Clean)]);
            assert_says(&report.unclean()[0].errors[0], text);
            assert_eq!(
                (report.is_clean(), w.count("a start"), w.count("a reported")),
                (false, 1, 0)
            );
        });
    }
}

#[test]
fn a_services_error_once_cancelled_is_its_stop_error() {
    simulate(async |w| {
        let app = w.control(service_kinds(w, FailOnCancel)).await;
        let outcome = w.shut_down(&app).await;
        assert_eq!(
            (
                outcome.failures().len(),
                outcome.stops().len(),
                outcome.exit_code()
            ),
            (0, 3, 1)
        );
        assert!(
            outcome
                .stops()
                .iter()
                .all(|stop| stop.errors[0].is::<Boom>())
        );
    });
}

#[test]
fn a_services_panic_is_the_processs_panic() {
    for kind in 0..3 {
        simulate(async |w| {
            let service = service_kinds(w, Crash(10)).into_iter().nth(kind).unwrap();
            let service = if kind == 1 {
                service
            } else {
                service.restart(retry())
            };
            let app = w.control([w.service("db", &[Linger(3000)]), service]).await;
            let outcome = app.wait().await;
            let name = ["new", "once", "of"][kind];
            assert_eq!(
                (outcome.cause(), outcome.exit_code()),
                (&Cause::Panic(name.into()), 101)
            );
            assert_eq!(
                (w.count(&format!("{name} start")), w.times("db end")),
                (1, vec![3010])
            );
            assert_eq!(
                outcome.failures()[0]
                    .error
                    .downcast_ref::<Panic>()
                    .unwrap()
                    .message(),
                "crash"
            );
        });
    }
}

#[test]
fn recover_panics_makes_a_panic_an_ordinary_failure() {
    simulate(async |w| {
        let app = w
            .control([w
                .service("a", &[Crash(0)])
                .recover_panics()
                .restart(retry().max_restarts(1))])
            .await;
        w.pass(5000).await;
        assert_eq!(
            (app.state(), app.service("a").unwrap().panics),
            (State::Running, 2)
        );
        let outcome = w.shut_down(&app).await;
        assert_eq!(
            (outcome.exit_code(), outcome.failures()[0].panicked),
            (1, true)
        );
    });
}

#[test]
fn panics_are_counted_apart_from_errors() {
    simulate(async |w| {
        let sup = w
            .supervise([w
                .child("a", &[Fail(0), Crash(0), Fail(0)])
                .restart(retry().max_restarts(2))])
            .await;
        let failure = sup.failures().recv().await;
        assert_eq!(
            (failure.restarts, failure.panicked, status(&sup, "a").panics),
            (2, false, 1)
        );
    });
}

#[test]
fn an_error_keeps_its_type_and_source_chain() {
    for act in [Fail(10), FailForGood(10)] {
        simulate(async |w| {
            let sup = w.supervise([w.child("a", &[act])]).await;
            let failure = sup.failures().recv().await;
            for error in [failure.error, status(&sup, "a").last_error.unwrap()] {
                assert!(error.downcast_ref::<Boom>().is_some());
                assert!(
                    std::error::Error::source(&error)
                        .unwrap()
                        .is::<std::io::Error>()
                );
                assert_eq!(error.to_string(), "boom");
            }
        });
    }
}

#[test]
fn another_librarys_cancelled_error_is_a_failure() {
    simulate(async |w| {
        let run = |_| async { Err(futures::future::Aborted.into()) };
        let sup = w
            .supervise([Child::new("a", run).restart(retry().max_restarts(2))])
            .await;
        assert_eq!(sup.failures().recv().await.restarts, 2);
    });
}

#[test]
fn of_finishing_failing_and_asking_for_shutdown_only_the_last_stops_the_tree() {
    simulate(async |w| {
        let acts = [
            ("a", Finish(10)),
            ("b", FailForGood(20)),
            ("c", AskForShutdown(5000)),
        ];
        let sup = w
            .supervise(acts.map(|(name, act)| w.child(name, &[act]).restart(retry())))
            .await;
        w.pass(4000).await;
        assert_eq!(sup.state(), State::Running);
        w.pass(9000).await;
        assert_eq!(
            (sup.state(), w.events(&["start"]).len()),
            (State::Stopped, 3)
        );
    });
}
