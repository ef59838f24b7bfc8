//! Supervisors and controllers that run as units of one another.

use crate::support::*;

/// A supervisor that has not been started, so that its parent starts it.
fn holding(w: &World, children: impl IntoIterator<Item = Child>) -> Supervisor {
    let sup = w.supervisor();
    children
        .into_iter()
        .for_each(|child| sup.attach(child).unwrap());
    sup
}

/// `leaf` beneath `depth` owners, which are supervisors and controllers by turns.
fn buried(w: &World, depth: usize, leaf: Child) -> Child {
    (0..depth / 2).fold(leaf, |child, _| {
        Child::of(
            "controller",
            w.controller([Service::of("supervisor", holding(w, [child]))]),
        )
    })
}

#[test]
fn a_stop_returns_only_once_every_descendant_has_been_dropped() {
    for depth in [2, 6, 200] {
        simulate(async |w| {
            for (act, clean, took) in [(Linger(500), true, 500), (Hang, false, 1000)] {
                let root = w
                    .supervise([buried(w, depth, w.child("leaf", &[act]))])
                    .await;
                let began = w.now();
                assert_eq!(root.stop(ms(1000)).await.is_clean(), clean);
                assert_eq!((w.now() - began, w.holders()), (took, 0));
            }
            assert_eq!(w.count("leaf end"), 2);
        });
    }
}

#[test]
fn a_deep_tree_drains_and_stops_without_overflowing_the_stack() {
    simulate(async |w| {
        let leaf = w.child("leaf", &[AskForShutdown(10)]);
        let app = w
            .control([Service::of("tree", holding(w, [buried(w, 120, leaf)]))])
            .await;
        assert_eq!(
            (app.wait().await.exit_code(), w.now(), w.holders()),
            (0, 10, 0)
        );
    });
}

#[test]
fn aborting_a_unit_aborts_everything_beneath_it() {
    simulate(async |w| {
        let inner = holding(
            w,
            [buried(w, 2, w.child("leaf", &[Hang]).stop_timeout(AMPLE))],
        );
        let root = w.supervise([Child::of("inner", inner.clone())]).await;
        let result = root.detach("inner", ms(0)).await;
        assert!(
            matches!(
                result,
                Err(Error::DetachTimeout {
                    name_free: true,
                    ..
                })
            ),
            "{result:?}"
        );
        assert_eq!(
            (w.times("leaf end"), inner.state(), root.state()),
            (vec![0], State::Stopped, State::Running)
        );
    });
}

#[test]
fn a_descendants_deadline_is_its_parents() {
    for (budget, deadline) in [(1000, 1000), (30_000, 30_000)] {
        simulate(async |w| {
            let leaf = Child::new(
                "leaf",
                w.with(|w, cx| async move {
                    cx.cancelled().await;
                    w.note(format!("by {}", w.millis_at(cx.deadline().unwrap())));
                    Ok(())
                }),
            );
            let root = w.supervise([Child::of("inner", holding(w, [leaf]))]).await;
            root.stop(ms(budget)).await;
            assert_eq!(w.events(&["by"]), [format!("by {deadline}")]);
        });
    }
}

#[test]
fn a_shorter_second_budget_reaches_the_descendants() {
    simulate(async |w| {
        let root = w.supervise([buried(w, 4, w.child("leaf", &[Hang]))]).await;
        drop(root.stop(ms(5000)));
        w.pass(100).await;
        root.stop(ms(100)).await;
        assert_eq!((w.now(), w.times("leaf end")), (200, vec![200]));
    });
}

#[test]
fn a_stuck_descendant_does_not_hold_up_the_root() {
    simulate(async |w| {
        let root = w
            .supervise([buried(w, 2, w.child("leaf", &[Stuck(60_000)]))])
            .await;
        assert!(!root.stop(ms(1000)).await.is_clean());
        assert!((1100..=1300).contains(&w.now()), "{}", w.now());
        w.pass(1000).await;
        assert_eq!(logged(&["abandoned", "/leaf"]).len(), 1);
    });
}

#[test]
fn a_stuck_descendant_is_named_before_the_roots_stop_returns() {
    simulate(async |w| {
        let root = w
            .supervise([buried(w, 2, w.child("leaf", &[Stuck(60_000)]))])
            .await;
        root.stop(ms(1000)).await;
        assert_eq!(logged(&["abandoned", "/leaf"]).len(), 1);
    });
}

#[test]
fn descendants_drain_with_the_root_and_are_supervised_until_their_own_cancel() {
    simulate(async |w| {
        let inner = holding(
            w,
            [
                buried(w, 2, w.child("leaf", &[FinishOnDrain])),
                w.child("flaky", &[Fail(100), Serve]).restart(retry()),
            ],
        );
        let app = w
            .control([
                Service::of("inner", inner.clone()),
                w.service("http", &[Linger(3000)]),
            ])
            .await;
        app.stop();
        w.pass(2000).await;
        assert_eq!((inner.state(), inner.readiness()), (State::Running, Ok(())));
        inner.attach(w.child("late", &[FinishOnDrain])).unwrap();
        assert!(app.wait().await.is_clean());
        assert_eq!(
            (w.times("leaf end"), w.times("late end")),
            (vec![0], vec![2000])
        );
        assert_eq!(
            (w.times("flaky start"), w.times("flaky cancel")),
            (vec![0, 1100], vec![3000])
        );
    });
}

#[test]
fn stopping_a_branch_leaves_the_rest_of_the_tree_alone() {
    simulate(async |w| {
        let inner = holding(w, [w.child("leaf", &[Serve])]);
        let root = w
            .watch([
                Child::of("inner", inner.clone()),
                w.child("other", &[FinishOnDrain]),
            ])
            .await;
        inner.stop(AMPLE).await;
        w.pass(1000).await;
        assert_eq!(
            (status(&root, "inner").state, root.state()),
            (ChildState::Stopped, State::Running)
        );
        assert_eq!(w.events(&["end", "reported"]), ["leaf end"]);
    });
}

#[test]
fn request_shutdown_puts_the_root_in_stopping_before_it_returns() {
    simulate(async |w| {
        let app = w.controller([]);
        let root = app.downgrade();
        let leaf = Child::new(
            "leaf",
            w.with(move |w, cx| {
                cx.request_shutdown();
                w.note(format!("{:?}", root.upgrade().unwrap().state()));
                async { Ok(()) }
            }),
        );
        let app = w
            .boot(
                app,
                [Service::of("inner", holding(w, [buried(w, 2, leaf)]))],
            )
            .await;
        let outcome = app.wait().await;
        assert_eq!(
            (w.count("Stopping"), outcome.cause(), outcome.exit_code()),
            (1, &Cause::RequestedBy("leaf".into()), 0)
        );
    });
}

#[test]
fn a_supervisor_that_is_already_running_can_be_nested() {
    simulate(async |w| {
        let inner = w.supervise([w.child("leaf", &[Linger(100)])]).await;
        let app = w.control([Service::of("inner", inner.clone())]).await;
        assert!(w.shut_down(&app).await.is_clean());
        assert_eq!(
            (w.count("leaf start"), w.now(), inner.state()),
            (1, 100, State::Stopped)
        );
    });
}

#[test]
fn a_nested_supervisors_unclean_report_is_its_runs_error() {
    simulate(async |w| {
        let app = w
            .control([Service::of(
                "inner",
                holding(w, [w.child("mailer", &[FailOnCancel])]),
            )])
            .await;
        let outcome = w.shut_down(&app).await;
        let report = outcome.stops()[0].errors[0]
            .downcast_ref::<StopReport>()
            .unwrap();
        assert_eq!(
            (&*report.unclean()[0].name, outcome.exit_code()),
            ("mailer", 1)
        );
    });
}

#[test]
fn a_childs_failure_or_panic_does_not_reach_the_controller() {
    simulate(async |w| {
        let app = w
            .control([Service::of(
                "inner",
                holding(w, [w.child("a", &[Fail(0)]), w.child("b", &[Crash(0)])]),
            )])
            .await;
        assert_eq!(app.state(), State::Running);
        assert_eq!(w.shut_down(&app).await.exit_code(), 0);
    });
}

#[test]
fn running_a_stopped_owner_is_a_permanent_failure() {
    simulate(async |w| {
        let (sup, app) = (w.supervisor(), w.controller([]));
        join(sup.stop(AMPLE), w.shut_down(&app)).await;
        let root = w
            .watch(
                [Child::of("a", sup), Child::of("b", app)]
                    .map(|child| child.restart(RestartPolicy::always())),
            )
            .await;
        assert_eq!(w.events(&["reported"]).len(), 2);
        assert!(
            root.health()
                .iter()
                .all(|child| (child.state, child.restarts) == (ChildState::Failed, 0))
        );
    });
}

#[test]
fn a_run_that_drops_its_nested_owner_ends_only_when_that_has_stopped() {
    simulate(async |w| {
        let run = w.with(|w, cx| async move {
            let inner = holding(&w, [w.child("leaf", &[Linger(500)])]);
            futures::future::select(
                Component::run(&inner, cx.clone()),
                Box::pin(cx.sleep(ms(100))),
            )
            .await;
            Err(Boom::boxed())
        });
        let _root = w
            .watch([Child::new("a", run).restart(retry().max_restarts(1).backoff(ms(0), ms(0)))])
            .await;
        w.pass(5000).await;
        assert_eq!(
            (
                w.times("leaf start"),
                w.times("leaf end"),
                w.times("a reported")
            ),
            (vec![0, 600], vec![600, 1200], vec![700])
        );
    });
}
