//! An executor may drop a task inside `spawn` or at any later time.

use crate::support::*;

#[test]
fn a_task_dropped_inside_spawn_is_a_terminal_failure() {
    simulate(async |w| {
        let sup = w.watch([]).await;
        let failures = sup.failures();
        w.executor.close();
        sup.attach(
            w.child("a", &[Serve])
                .restart(retry())
                .on_stop(w.hook(Finish(0))),
        )
        .unwrap();
        assert_eq!(
            (failures.recv().await.restarts, status(&sup, "a").state),
            (0, ChildState::Failed)
        );
        sup.stop(AMPLE).await;
        assert_eq!((w.now(), w.count("a start"), w.count("a hook")), (0, 0, 0));
    });
}

#[test]
fn a_task_dropped_later_is_a_terminal_failure() {
    for (act, polled) in [(Serve, false), (Serve, true), (Fail(0), true)] {
        simulate(async |w| {
            let sup = w.supervise([]).await;
            let failures = sup.failures();
            sup.attach(w.child("a", &[act]).restart(retry())).unwrap();
            if polled {
                w.pass(0).await;
            }
            w.executor.drop_tasks();
            w.pass(60_000).await;
            assert_eq!(&*failures.try_recv().unwrap().name, "a");
            assert_eq!(
                (status(&sup, "a").state, w.count("a start"), w.holders()),
                (ChildState::Failed, polled.into(), 0)
            );
        });
    }
}

#[test]
fn a_task_dropped_while_it_stops_is_aborted() {
    simulate(async |w| {
        let sup = w.supervise([w.child("a", &[Hang])]).await;
        let stop = sup.stop(AMPLE);
        w.pass(100).await;
        w.executor.drop_first_task();
        assert_eq!(
            (kinds(stop.await.unclean()), w.now()),
            (vec![("a", StopKind::Aborted)], 100)
        );
    });
}

#[test]
fn deadlines_have_expired_when_no_task_can_keep_them() {
    simulate(async |w| {
        let sup = w.supervise([w.child("a", &[Hang])]).await;
        let app = w
            .control([w.service("b", &[Hang]), w.service("c", &[Hang])])
            .await;
        w.executor.close();
        let (report, outcome) = join(sup.stop(AMPLE), w.shut_down(&app)).await;
        assert_eq!(
            (report.is_clean(), outcome.exit_code(), w.now()),
            (false, 1, 0)
        );
        w.pass(0).await;
        assert_eq!(w.holders(), 0);
    });
}

#[test]
fn a_whole_tree_whose_tasks_are_dropped_still_ends() {
    simulate(async |w| {
        let inner = w.watch([w.child("leaf", &[Serve])]).await;
        let app = w
            .control([
                Service::of("inner", inner.clone()),
                w.service("a", &[Serve]).on_stop(w.hook(Finish(0))),
            ])
            .await;
        w.executor.close();
        w.executor.drop_tasks();
        w.pass(0).await;
        assert_eq!(
            (w.shut_down(&app).await.exit_code(), inner.state(), w.now()),
            (1, State::Stopped, 0)
        );
    });
}

#[test]
fn a_stop_ends_at_once_when_the_task_that_keeps_its_deadline_is_dropped_too() {
    simulate(async |w| {
        let sup = w.supervise([w.child("a", &[Hang])]).await;
        let stop = sup.stop(AMPLE);
        w.pass(100).await;
        w.executor.drop_tasks();
        assert_eq!((stop.await.unclean().len(), w.now()), (1, 100));
    });
}
