//! A panic outside a run's poll is caught and recorded, and the rest goes on.

use crate::support::*;

fn bomb() -> OnDrop<fn()> {
    OnDrop(|| panic!("bomb"))
}

fn never_returns(_: Context) -> std::future::Ready<RunResult> {
    panic!("bomb")
}

/// A child whose closure panics when it is dropped.
fn with_bomb_in_closure(w: &World, act: Act) -> Child {
    let (bomb, run) = (bomb(), w.script(&[act]));
    Child::new("a", move |cx| {
        let _held = &bomb;
        run(cx)
    })
}

/// A child whose future panics when it is dropped, whether or not it has finished.
fn with_bomb_in_future(w: &World, act: Act) -> Child {
    Child::new(
        "a",
        w.with(move |w, cx| {
            let (bomb, mut run) = (bomb(), w.script(&[act])(cx));
            std::future::poll_fn(move |task| {
                let _held = &bomb;
                run.poll_unpin(task)
            })
        }),
    )
}

#[test]
fn a_panic_in_the_closure_is_the_runs_panic() {
    simulate(async |w| {
        let sup = w
            .supervise([Child::new("a", never_returns).restart(retry().max_restarts(1))])
            .await;
        assert!(sup.failures().recv().await.panicked);
        assert_eq!(status(&sup, "a").panics, 2);
    });
}

#[test]
fn a_panic_whose_payload_is_not_text_is_caught() {
    simulate(async |w| {
        let sup = w
            .supervise([Child::new("a", |_| async { std::panic::panic_any(7) })])
            .await;
        assert!(status(&sup, "a").last_error.unwrap().is::<Panic>());
    });
}

#[test]
fn a_panic_in_a_hook_is_a_stop_error_and_the_run_still_winds_down() {
    simulate(async |w| {
        let sup = w
            .supervise([
                w.child("a", &[Linger(100)]).on_stop(never_returns),
                w.child("b", &[Linger(100)]).on_stop(w.hook(Crash(10))),
            ])
            .await;
        let report = sup.stop(AMPLE).await;
        assert_eq!(
            (report.unclean().len(), w.times("a end"), w.times("b end")),
            (2, vec![100], vec![100])
        );
        assert!(
            report
                .unclean()
                .iter()
                .all(|stop| stop.errors[0].is::<Panic>())
        );
    });
}

#[test]
fn a_panic_in_a_services_hook_is_named_and_the_next_service_stops() {
    simulate(async |w| {
        let app = w
            .control([
                w.service("db", &[Serve]),
                w.service("mailer", &[Serve]).on_stop(never_returns),
            ])
            .await;
        let outcome = w.shut_down(&app).await;
        assert_eq!(
            (outcome.is_clean(), outcome.stops()[1].is_clean()),
            (false, true)
        );
        assert_says(&outcome, "mailer");
    });
}

#[test]
fn a_panic_in_a_predicate_does_not_lose_the_failure() {
    simulate(async |w| {
        let sup = w
            .watch([w
                .child("a", &[Fail(0)])
                .valid_error(|_: &BoxError| panic!("bomb"))
                .restart(retry().max_restarts(1))])
            .await;
        w.pass(1000).await;
        assert_eq!(
            (
                status(&sup, "a").state,
                w.count("a start"),
                w.count("a reported")
            ),
            (ChildState::Failed, 2, 1)
        );
        assert!(!logged(&["bomb"]).is_empty());
    });
}

#[test]
fn a_panic_in_the_callback_does_not_end_the_deliveries() {
    simulate(async |w| {
        let (world, bomb) = (w.clone(), bomb());
        let builder = Supervisor::builder(w.runtime.clone()).on_failure(move |failure: Failure| {
            let _held = &bomb;
            world.note("reported");
            assert!(failure.name != "a", "first");
            async move { assert!(failure.name != "b", "second") }
        });
        let sup = w
            .launch(
                builder.build(),
                [("a", 1), ("b", 2), ("c", 3)].map(|(name, time)| w.child(name, &[Fail(time)])),
            )
            .await;
        w.pass(10).await;
        assert!(sup.stop(AMPLE).await.is_clean());
        w.pass(0).await;
        assert_eq!(w.count("reported"), 3);
        assert_eq!(
            ["first", "second", "bomb"].map(|message| logged(&[message]).len()),
            [1; 3]
        );
    });
}

#[test]
fn a_panic_in_a_destructor_is_recorded_and_the_stop_completes() {
    for act in [Serve, Hang, Finish(0), Fail(0)] {
        simulate(async |w| {
            for (n, build) in [with_bomb_in_closure, with_bomb_in_future]
                .into_iter()
                .enumerate()
            {
                let logged_before = logged(&["bomb"]).len();
                let sup = w.supervise([build(w, act), w.child("b", &[Serve])]).await;
                let report = sup.stop(ms(100)).await;
                assert!(
                    report
                        .unclean()
                        .iter()
                        .all(|stop| stop.kind != StopKind::Abandoned)
                );
                assert_eq!((w.count("b end"), w.holders()), (n + 1, 0));
                assert!(logged(&["bomb"]).len() > logged_before, "{act:?} {n}");
            }
        });
    }
}

#[test]
fn a_panic_in_the_destructor_of_a_child_that_never_ran_is_caught() {
    simulate(async |w| {
        let sup = w.supervisor();
        sup.attach(with_bomb_in_closure(w, Serve)).unwrap();
        sup.detach("a", AMPLE).await.unwrap();
        sup.attach(with_bomb_in_closure(w, Serve)).unwrap();
        sup.stop(AMPLE).await;
        assert_eq!((sup.state(), logged(&["bomb"]).len()), (State::Stopped, 2));
    });
}

#[test]
fn a_panic_in_an_errors_display_or_destructor_does_not_end_supervision() {
    simulate(async |w| {
        #[derive(Debug)]
        struct Hostile;
        impl std::fmt::Display for Hostile {
            fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                panic!("display")
            }
        }
        impl Drop for Hostile {
            fn drop(&mut self) {
                assert!(std::thread::panicking(), "destructor");
            }
        }
        impl std::error::Error for Hostile {}
        let run = |cx: Context| async move {
            Err(if cx.attempt() < 3 {
                Hostile.into()
            } else {
                Boom::boxed()
            })
        };
        let sup = w
            .supervise([Child::new("a", run).restart(retry().max_restarts(2))])
            .await;
        let failure = sup.failures().recv().await;
        assert_eq!((failure.restarts, failure.error.is::<Boom>()), (2, true));
    });
}

#[test]
fn a_panic_in_a_stop_when_future_is_logged() {
    simulate(async |w| {
        let app = w.control([w.service("a", &[Serve])]).await;
        app.stop_when(async { panic!("bomb") }.map(|()| ()));
        w.pass(0).await;
        assert_eq!(logged(&["bomb"]).len(), 1);
    });
}
