//! Runs whose future has ended while a subtask or a thread of theirs has not.

use std::future::pending;

use futures::future::BoxFuture;

use crate::support::*;

/// A run that does `acts`. The first run leaves a thread behind for `millis`.
fn holding(
    w: &World,
    millis: u64,
    acts: &'static [Act],
) -> impl Fn(Context) -> BoxFuture<'static, RunResult> + use<> {
    w.with(move |w, cx| {
        if cx.attempt() == 1 {
            let guard = cx.hold();
            w.runtime.spawn(cx.sleep(ms(millis)).map(|()| drop(guard)));
        }
        w.script(acts)(cx)
    })
}

/// A run that spawns ten subtasks, which each note "saved" after `millis`, and then does `act`.
fn saving(
    w: &World,
    millis: u64,
    act: Act,
) -> impl Fn(Context) -> BoxFuture<'static, RunResult> + use<> {
    w.with(move |w, cx| {
        for _ in 0..10 {
            let w = w.clone();
            cx.spawn(cx.sleep(ms(millis)).map(move |()| w.note("saved")));
        }
        cx.spawn_background(pending::<()>());
        w.script(&[act])(cx)
    })
}

#[test]
fn a_failure_shows_at_once_and_only_the_restart_waits() {
    simulate(async |w| {
        let app = w
            .control([Service::new("a", holding(w, 20_000, &[Fail(10), Serve])).restart(retry())])
            .await;
        let mut events = app.events();
        w.pass(10).await;
        assert!(matches!(
            events.try_recv().unwrap().kind,
            EventKind::RunFailed { .. }
        ));
        assert_says(&error_of(&app.readiness().await, "a"), "backoff: boom");
        assert_says(&service(&app, "a").held_by.unwrap(), "held_runs.rs");

        w.pass(8099).await;
        assert_eq!(service(&app, "a").state, ChildState::Backoff);
        w.pass(1).await;
        assert_eq!(verdicts(&app, "a").await, [ERROR; 3]);
        assert_eq!(
            logged(&["ERROR", "abandoned", "unit=a", "held_runs.rs"]).len(),
            1
        );

        w.pass(20_000).await;
        assert_eq!(
            (w.times("a start"), gates(&app).await),
            (vec![0, 20_000], [true; 3])
        );
    });
}

#[test]
fn a_terminal_failure_is_delivered_while_a_subtask_is_stuck() {
    simulate(async |w| {
        let run = w.with(|w, cx| {
            cx.spawn(w.hook(Stuck(60_000))(cx.clone()));
            w.script(&[Fail(10)])(cx)
        });
        let sup = w.watch([Child::new("a", run)]).await;
        w.pass(11).await;
        assert_eq!(
            (w.times("a reported"), status(&sup, "a").state),
            (vec![10], ChildState::Failed)
        );
        w.pass(9000).await;
        assert_eq!(status(&sup, "a").state, ChildState::Abandoned);
        assert_says(&sup.stop(AMPLE).await, "held by the subtask spawned at");
    });
}

#[test]
fn a_failure_begins_the_shutdown_and_the_hook_runs_though_a_thread_is_stuck() {
    simulate(async |w| {
        let service = Service::new("a", holding(w, 60_000, &[Fail(10)])).on_stop(w.hook(Finish(5)));
        let outcome = w
            .boot(w.builder().stop_on_failure().build(), [service])
            .await
            .wait()
            .await;
        assert_eq!((w.times("a hook"), w.now()), (vec![10], 8110));
        assert_says(&outcome, "boom");
        assert_eq!(kinds(outcome.stops()), [("a", StopKind::Abandoned)]);
    });
}

#[test]
fn a_stop_does_not_wait_again_for_a_thread_that_was_abandoned() {
    simulate(async |w| {
        let child = Child::new("a", holding(w, 100_000, &[Fail(0)])).restart(retry());
        let sup = w.supervise([child.on_stop(w.hook(Finish(50)))]).await;
        w.pass(9000).await;
        assert_eq!(
            kinds(sup.stop(AMPLE).await.unclean()),
            [("a", StopKind::Abandoned)]
        );
        assert_eq!(w.now(), 9050);
    });
}

#[test]
fn a_stop_error_is_reported_though_the_unit_is_abandoned() {
    simulate(async |w| {
        let sup = w
            .supervise([Child::new("a", holding(w, 60_000, &[FailOnCancel]))])
            .await;
        assert_says(&sup.stop(ms(100)).await, "boom");
    });
}

#[test]
fn the_policy_goes_on_when_a_thread_that_was_abandoned_in_a_forced_restart_returns() {
    for (policy, starts, reports) in [
        (retry(), vec![0, 21_000], vec![]),
        (retry().max_restarts(0), vec![0], vec![9100]),
    ] {
        simulate(async |w| {
            let child = Child::new("a", holding(w, 20_000, &[Serve])).status(w.probe(0..2000));
            let sup = w
                .watch([child.restart(policy.clone().health_threshold(1, ms(1000)))])
                .await;
            w.pass(10_000).await;
            assert_eq!(status(&sup, "a").state, ChildState::Abandoned);
            w.pass(20_000).await;
            assert_eq!(
                (&w.times("a start"), &w.times("a reported")),
                (&starts, &reports)
            );
        });
    }
}

#[test]
fn a_unit_that_was_abandoned_in_a_restart_by_name_can_be_detached() {
    simulate(async |w| {
        let sup = w
            .supervise([Child::new("a", holding(w, 20_000, &[Serve]))])
            .await;
        sup.restart("a").unwrap();
        w.pass(9000).await;
        assert_says(&sup.detach("a", AMPLE).await.unwrap_err(), "abandoned");
        w.pass(20_000).await;
        assert_eq!((w.count("a start"), sup.counts().total()), (1, 0));
    });
}

#[test]
fn subtasks_are_awaited_after_a_clean_stop_and_cutting_one_is_unclean() {
    for (millis, saved, exit_code) in [(500, 10, 0), (9000, 0, 1)] {
        simulate(async |w| {
            let app = w
                .control([Service::new("a", saving(w, millis, Serve))])
                .await;
            assert_eq!(
                (w.shut_down(&app).await.exit_code(), w.count("saved")),
                (exit_code, saved)
            );
        });
    }
}

#[test]
fn a_child_that_finishes_waits_for_its_subtasks_and_one_that_fails_drops_them() {
    for (act, saved) in [(Finish(10), 10), (Fail(10), 0), (Crash(10), 0)] {
        simulate(async |w| {
            let sup = w
                .supervise([Child::new("a", saving(w, 100_000, act))])
                .await;
            w.pass(99_999).await;
            assert_eq!(status(&sup, "a").state == ChildState::Running, saved > 0);
            w.pass(1).await;
            assert_eq!(
                (w.count("saved"), sup.counts().of(ChildState::Running)),
                (saved, 0)
            );
        });
    }
}

#[test]
fn a_service_that_returns_ok_unasked_has_failed_and_drops_its_subtasks() {
    simulate(async |w| {
        let app = w
            .control([Service::new("a", saving(w, 100, Finish(10)))])
            .await;
        w.pass(200).await;
        assert_eq!(
            (service(&app, "a").state, w.count("saved")),
            (ChildState::Failed, 0)
        );
    });
}

#[test]
fn the_subtasks_of_cleanups_and_of_periodic_jobs_are_awaited_too() {
    simulate(async |w| {
        let cleanup = Service::cleanup("a", saving(w, 100, Finish(0)));
        let app = w
            .control([
                cleanup,
                Service::every("b", AMPLE, saving(w, 100, Finish(0))),
            ])
            .await;
        assert!(w.shut_down(&app).await.is_clean());
        assert_eq!((w.count("saved"), w.now()), (20, 200));
    });
}

#[test]
fn a_subtask_sees_its_runs_return_as_a_cancel_and_can_still_spawn() {
    simulate(async |w| {
        let run = w.with(|w, cx| async move {
            let own = cx.clone();
            cx.spawn(async move {
                own.cancelled().await;
                own.spawn(own.sleep(ms(50)).map(move |()| w.note("flushed")));
            });
            Ok(())
        });
        let sup = w.supervise([Child::new("a", run)]).await;
        w.pass(50).await;
        assert_eq!(
            (w.times("flushed"), status(&sup, "a").state),
            (vec![50], ChildState::Stopped)
        );
    });
}

#[test]
fn the_error_of_a_detached_subtask_is_logged() {
    simulate(async |w| {
        let run = w.with(|w, cx| async move {
            cx.spawn(w.hook(Fail(10))(cx.clone()));
            _ = cx.spawn(w.hook(Fail(5))(cx.clone())).await;
            Ok(())
        });
        let _sup = w.supervise([Child::new("a", run)]).await;
        w.pass(10).await;
        assert_eq!(
            logged(&["detached subtask failed", "unit=a", "boom"]).len(),
            1
        );
    });
}

/// Runs a fresh supervisor `depth` levels deep. The first child at the bottom leaves a thread behind.
fn nested_stuck(w: &World, name: &str, depth: usize) -> Child {
    let run = w.with(move |w, cx| {
        let leaf = w.with(|w, cx| async move {
            w.note("leaf");
            if w.count("leaf") == 1 {
                let guard = cx.hold();
                w.runtime.spawn(cx.sleep(ms(20_000)).map(|()| drop(guard)));
            }
            cx.cancelled().await;
            Ok(())
        });
        let around = |child| {
            let owner = w.supervisor();
            owner.attach(child).unwrap();
            owner
        };
        let top = (1..depth).fold(around(Child::new("leaf", leaf)), |inner, _| {
            around(Child::of("inner", inner))
        });
        async move { top.run(cx).await }
    });
    Child::new(name, run).stop_timeout(ms(100))
}

#[test]
fn what_a_nested_owner_has_abandoned_holds_up_a_restart_and_a_replacement() {
    for (depth, is_replaced) in [(1, false), (1, true), (3, false), (3, true)] {
        simulate(async |w| {
            let sup = w.supervise([nested_stuck(w, "a", depth)]).await;
            if is_replaced {
                let replaced = sup.replace(nested_stuck(w, "a", depth), ms(100)).await;
                assert!(matches!(
                    replaced,
                    Err(Error::DetachTimeout {
                        name_free: false,
                        ..
                    })
                ));
            } else {
                sup.restart("a").unwrap();
            }
            w.pass(1000).await;
            assert_eq!(status(&sup, "a").state, ChildState::Abandoned);
            w.pass(20_000).await;
            assert_eq!(w.times("leaf"), [0, 20_000]);
            assert!(sup.stop(AMPLE).await.is_clean());
        });
    }
}

#[test]
fn a_clean_run_is_abandoned_while_a_unit_that_was_abandoned_beneath_it_holds_it() {
    simulate(async |w| {
        let inner = w.supervisor();
        inner
            .attach(Child::new("stuck", holding(w, 100_000, &[Serve])))
            .unwrap();
        let outer = Child::once("outer", |cx| async move {
            let (run, soon) = (
                Box::pin(Component::run(&inner, cx.clone())),
                cx.sleep(ms(10)),
            );
            futures::future::select(run, soon).await;
            Ok(())
        });
        let sup = w.supervise([outer]).await;
        w.pass(9000).await;
        let outer = status(&sup, "outer");
        assert_eq!(
            (outer.state, outer.in_trouble),
            (ChildState::Abandoned, true)
        );
        assert_eq!(sup.counts().of(ChildState::Abandoned), 1);
    });
}
