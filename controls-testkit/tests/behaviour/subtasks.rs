//! Tasks that a run spawns, and that cannot outlive it.

use std::future::pending;

use futures::channel::oneshot;
use futures::future::BoxFuture;

use crate::support::*;

/// A run that spawns `subtask`, which notes "sub start" and "sub end", and then does `act`.
fn spawning(
    w: &World,
    subtask: Act,
    act: Act,
) -> impl Fn(Context) -> BoxFuture<'static, RunResult> + use<> {
    w.with(move |w, cx| {
        let (own, work) = (w.clone(), w.hook(subtask)(cx.clone()));
        cx.spawn(async move {
            own.note("sub start");
            let _end = OnDrop(|| own.note("sub end"));
            work.await
        });
        w.script(&[act])(cx)
    })
}

/// Never ends, and panics when it is dropped.
fn bomb() -> impl Future<Output = ()> {
    let bomb = OnDrop(|| panic!("dropped"));
    async move {
        let _held = bomb;
        pending().await
    }
}

#[test]
fn subtasks_run_side_by_side_and_give_their_outputs() {
    simulate(async |w| {
        let run = w.with(|w, cx| async move {
            let [slow, quick] = [300, 100].map(|n| cx.spawn(cx.sleep(ms(n)).map(move |()| n)));
            w.note(format!("{:?}", (slow.await, quick.await)));
            Ok(())
        });
        let _sup = w.supervise([Child::new("a", run)]).await;
        w.pass(1000).await;
        assert_eq!(w.times("(Some(300), Some(100))"), [300]);
    });
}

#[test]
fn a_detached_subtask_is_dropped_before_the_next_run_begins() {
    for (subtask, act) in [
        (Linger(50), Finish(100)),
        (Hang, Fail(100)),
        (Hang, Crash(100)),
    ] {
        simulate(async |w| {
            let at_once = RestartPolicy::always().backoff(ms(0), ms(0));
            let child = Child::new("a", spawning(w, subtask, act)).restart(at_once.max_restarts(1));
            let _sup = w.watch([child]).await;
            w.pass(1000).await;
            let run = ["a start", "a end", "sub end"];
            let events = w.events(&["a start", "end", "reported"]);
            assert_eq!(events, [&run[..], &run, &["a reported"]].concat());
        });
    }
}

#[test]
fn subtasks_last_while_their_run_winds_down_and_are_gone_when_the_stop_returns() {
    for (act, end) in [(Linger(100), 500), (FailOnCancel, 0), (Hang, 500)] {
        simulate(async |w| {
            let child = Child::new("a", spawning(w, Hang, act));
            let sup = w.supervise([child]).await;
            assert!(!sup.stop(ms(500)).await.is_clean());
            assert_eq!((w.times("sub end"), w.holders()), (vec![end], 0));
        });
    }
}

#[test]
fn a_run_that_waits_for_its_detached_subtasks_gives_them_the_stop_budget() {
    for (slowest, end, is_clean) in [(300, 300, true), (900, 500, false)] {
        simulate(async |w| {
            let run = w.with(move |w, cx| async move {
                let _end = OnDrop(|| w.note("a end"));
                let _guard = cx.hold();
                cx.subtasks_ended().await;
                let own = cx.clone();
                cx.spawn(cx.sleep(ms(50)));
                cx.spawn(async move {
                    own.sleep(ms(100)).await;
                    own.spawn(own.sleep(ms(slowest - 100)));
                });
                cx.cancelled().await;
                futures::join!(cx.subtasks_ended(), cx.subtasks_ended());
                Ok(())
            });
            let sup = w.supervise([Child::new("a", run)]).await;
            assert_eq!(sup.stop(ms(500)).await.is_clean(), is_clean);
            assert_eq!(w.times("a end"), [end]);
        });
    }
}

#[test]
fn a_context_that_has_outlived_its_run_does_not_wait_for_the_next_runs_subtasks() {
    simulate(async |w| {
        let run = w.with(|w, cx| async move {
            cx.spawn(pending::<()>());
            if cx.attempt() > 1 {
                return pending().await;
            }
            cx.runtime().clone().spawn(async move {
                cx.sleep(ms(100)).await;
                cx.subtasks_ended().await;
                w.note("none left");
            });
            Err("reset".into())
        });
        let at_once = RestartPolicy::on_failure().backoff(ms(0), ms(0));
        let sup = w.supervise([Child::new("a", run).restart(at_once)]).await;
        w.pass(1000).await;
        assert_eq!(w.times("none left"), [100]);
        sup.stop(ms(0)).await;
    });
}

#[test]
fn an_abort_drops_the_subtasks_of_a_run_whose_thread_is_stuck() {
    simulate(async |w| {
        let child = Child::new("a", spawning(w, Hang, Stuck(5000)));
        let report = w.supervise([child]).await.stop(ms(500)).await;
        assert_eq!(kinds(report.unclean()), [("a", StopKind::Abandoned)]);
        assert_eq!(w.times("sub end"), [500]);
    });
}

#[test]
fn a_stuck_subtask_holds_back_the_restart_and_is_abandoned_at_a_stop() {
    simulate(async |w| {
        let child = Child::new("a", spawning(w, Stuck(5000), Fail(10))).restart(retry());
        let sup = w.supervise([child]).await;
        w.pass(6005).await;
        assert_eq!(w.times("a start"), [0, 5000]);
        let report = sup.stop(ms(500)).await;
        assert_eq!(kinds(report.unclean()), [("a", StopKind::Abandoned)]);
    });
}

#[test]
fn a_run_that_awaits_its_subtask_never_sees_it_cut_off() {
    for (act, panics) in [(Hang, 0), (Crash(10), 1)] {
        simulate(async |w| {
            let run = w.with(move |w, cx| async move {
                cx.spawn(w.hook(act)(cx.clone())).await;
                w.note("went on");
                Ok(())
            });
            let sup = w.supervise([Child::new("a", run)]).await;
            sup.stop(ms(500)).await;
            assert_eq!((w.count("went on"), status(&sup, "a").panics), (0, panics));
        });
    }
}

#[test]
fn outside_its_run_a_subtask_that_was_cut_off_or_came_too_late_gives_none() {
    simulate(async |w| {
        let (send, sent) = oneshot::channel();
        let run = |cx: Context| async move {
            send.send((cx.spawn_background(pending::<u8>()), cx.clone()))
                .unwrap();
            cx.sleep(ms(100)).await;
            Ok(())
        };
        let _sup = w.supervise([Child::once("a", run)]).await;
        let (subtask, stale) = sent.await.unwrap();
        assert_eq!((subtask.await, w.now()), (None, 100));
        let own = w.clone();
        let late = stale.spawn(async move { own.note("polled") });
        assert_eq!((w.holders(), late.now_or_never()), (0, Some(None)));
        assert_eq!(w.count("polled"), 0);
    });
}

#[test]
fn a_subtasks_panic_ends_the_run_and_goes_to_the_policy() {
    simulate(async |w| {
        let child = Child::new("a", spawning(w, Crash(100), Serve));
        let sup = w.supervise([child.restart(retry().max_restarts(1))]).await;
        let failure = sup.failures().recv().await;
        assert_eq!(
            failure.error.downcast_ref().map(Panic::message),
            Some("crash")
        );
        assert!(failure.panicked);
        assert_eq!(w.times("a end"), [100, 1200]);
        assert_eq!(status(&sup, "a").panics, 2);
    });
}

#[test]
fn a_panic_in_a_subtasks_destructor_is_the_runs_and_hides_nothing() {
    for (act, error, also_logged, runs) in [
        (Finish(10), "dropped", "dropped", 2),
        (Fail(10), "dropped", "boom", 2),
        (FailForGood(10), "dropped", "boom", 1),
        (Crash(10), "crash", "dropped", 2),
    ] {
        simulate(async |w| {
            let run = w.with(move |w, cx| {
                cx.spawn_background(bomb());
                cx.spawn_background(bomb());
                w.script(&[act])(cx)
            });
            let child = Child::new("a", run).restart(retry().max_restarts(1));
            let sup = w.supervise([child]).await;
            let failure = sup.failures().recv().await;
            assert_says(&failure.error, error);
            assert_eq!((failure.panicked, status(&sup, "a").panics), (true, runs));
            assert!(!logged(&["WARN", also_logged]).is_empty(), "{act:?}");
        });
    }
}

#[test]
fn a_panic_in_the_destructor_of_an_output_that_nobody_awaits_is_the_runs() {
    simulate(async |w| {
        let run = w.with(|w, cx| {
            cx.spawn(async { OnDrop(|| panic!("dropped")) });
            w.script(&[Serve])(cx)
        });
        let sup = w.supervise([Child::new("a", run)]).await;
        assert_eq!(status(&sup, "a").panics, 1);
    });
}

#[test]
fn a_subtasks_panic_is_the_processs_even_after_a_setups_ok_or_during_its_stop() {
    simulate(async |w| {
        for service in [
            Service::new("a", spawning(w, Crash(100), Serve)),
            Service::setup("a", spawning(w, Crash(100), Finish(0))),
        ] {
            let app = w.control([service.restart(retry())]).await;
            assert_eq!(app.wait().await.exit_code(), 101);
        }
        let service = Service::setup("a", spawning(w, CrashOnCancel, Finish(0)));
        let app = w.control([service]).await;
        assert_eq!(w.shut_down(&app).await.exit_code(), 101);
    });
}

#[test]
fn a_setup_service_that_recovers_from_a_subtasks_panic_is_set_up_again() {
    simulate(async |w| {
        let setup = Service::setup("a", spawning(w, Crash(100), Finish(0)));
        let app = w.control([setup.recover_panics().restart(retry())]).await;
        w.pass(500).await;
        assert_eq!(verdicts(&app, "a").await, [ERROR, OK, ERROR]);
        w.pass(650).await;
        assert_eq!(verdicts(&app, "a").await, [OK; 3]);
    });
}

#[test]
fn a_setup_services_subtasks_are_awaited_within_its_budget() {
    for (act, end, exit_code) in [(Linger(200), 1200, 0), (Hang, 1500, 1)] {
        simulate(async |w| {
            let setup = Service::setup("a", spawning(w, act, Finish(0)));
            let app = w.control([setup.stop_timeout(ms(500))]).await;
            w.pass(1000).await;
            assert_eq!(w.shut_down(&app).await.exit_code(), exit_code);
            assert_eq!((w.times("sub end"), w.now()), (vec![end], end));
        });
    }
}

#[test]
fn the_panic_of_a_late_hooks_subtask_is_a_stop_error() {
    simulate(async |w| {
        let hook = |cx: Context| async move {
            assert_eq!(cx.spawn(async { panic!("crash") }).await, None::<()>);
            Ok(())
        };
        let child = w.child("a", &[Fail(0)]).restart(retry()).on_stop(hook);
        let sup = w.supervise([child]).await;
        assert_says(&sup.stop(AMPLE).await.unclean()[0].errors[0], "crash");
        assert_eq!(status(&sup, "a").panics, 0);
    });
}

#[test]
fn a_subtask_of_a_periodic_job_lasts_as_long_as_the_run() {
    simulate(async |w| {
        let child = Child::every("a", ms(1000), spawning(w, Crash(1500), Finish(0)));
        let sup = w.supervise([child]).await;
        w.pass(5000).await;
        assert_eq!(
            (w.times("sub end"), status(&sup, "a").panics),
            (vec![1500; 2], 1)
        );
    });
}

#[test]
fn a_subtask_that_the_executor_drops_gives_none_and_holds_nothing_up() {
    for is_closed in [true, false] {
        simulate(async |w| {
            let run = w.with(move |w, cx| async move {
                w.executor.forget_tasks();
                if is_closed {
                    w.executor.close();
                }
                let subtask = cx.spawn(pending::<()>());
                cx.sleep(ms(10)).await;
                w.executor.drop_tasks();
                w.note(format!("{:?}", subtask.await));
                Ok(())
            });
            let sup = w.supervise([Child::new("a", run)]).await;
            w.pass(10).await;
            assert_eq!(
                (w.count("None"), status(&sup, "a").state),
                (1, ChildState::Stopped)
            );
        });
    }
}

#[test]
fn subtasks_go_when_the_executor_drops_their_units_task() {
    simulate(async |w| {
        let child = Child::new("a", spawning(w, Hang, Serve));
        let _sup = w.supervise([child]).await;
        w.executor.drop_first_task();
        w.pass(0).await;
        assert_eq!(w.times("sub end"), [0]);
    });
}

#[test]
fn a_subtask_has_its_runs_span_and_a_label_that_says_where_it_was_spawned() {
    simulate(async |w| {
        let (send, sent) = oneshot::channel();
        let run = |cx: Context| async move {
            cx.spawn(async { tracing::info!("from inside") });
            send.send(cx.clone()).unwrap();
            cx.cancelled().await;
            Ok(())
        };
        let _sup = w.supervise([Child::once("a", run)]).await;
        let cx = sent.await.unwrap();
        cx.spawn(async { tracing::info!("from outside") }).await;
        assert_eq!(logged(&["INFO run{unit=a attempt=1}: from"]).len(), 2);
        let label = format!("the subtask of \"a\" spawned at {}", file!());
        assert_says(&w.executor.labels()[1], &label);
    });
}
