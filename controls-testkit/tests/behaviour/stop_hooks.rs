//! When a unit's stop hook runs, and when it does not.

use crate::support::*;

#[test]
fn the_hook_runs_beside_the_run_and_can_be_what_ends_it() {
    simulate(async |w| {
        let (close, closed) = futures::channel::mpsc::unbounded::<()>();
        let run = |_| async move {
            closed.count().await;
            Ok(())
        };
        let hook = move |cx: Context| {
            let close = close.clone();
            async move {
                cx.sleep(ms(300)).await;
                close.close_channel();
                Ok(())
            }
        };
        let sup = w.supervise([Child::once("a", run).on_stop(hook)]).await;
        assert_eq!((sup.stop(AMPLE).await.is_clean(), w.now()), (true, 300));
    });
}

#[test]
fn a_stop_waits_for_both_the_run_and_the_hook() {
    for (run, hook) in [(100, 700), (700, 100)] {
        simulate(async |w| {
            let sup = w
                .supervise([w.child("a", &[Linger(run)]).on_stop(w.hook(Finish(hook)))])
                .await;
            assert_eq!(
                (sup.stop(AMPLE).await.is_clean(), w.now(), w.times("a hook")),
                (true, 700, vec![0])
            );
        });
    }
}

#[test]
fn the_hook_runs_once_however_many_callers_reach_the_unit() {
    simulate(async |w| {
        let sup = w
            .supervise([w.child("a", &[Linger(500)]).on_stop(w.hook(Finish(0)))])
            .await;
        let first = sup.detach("a", AMPLE);
        w.pass(100).await;
        let results = futures::join!(
            first,
            sup.detach("a", AMPLE),
            sup.stop(AMPLE),
            sup.stop(AMPLE)
        );
        assert_eq!(
            (results.0, results.1, w.count("a hook"), w.now()),
            (Ok(()), Ok(()), 1, 500)
        );
    });
}

#[test]
fn the_hook_does_not_run_between_restarts_but_does_for_a_unit_in_backoff() {
    simulate(async |w| {
        let sup = w
            .supervise([w
                .child("a", &[Fail(0), Crash(0)])
                .restart(retry())
                .on_stop(w.hook(Finish(0)))])
            .await;
        w.pass(5000).await;
        sup.stop(AMPLE).await;
        assert_eq!((w.count("a start"), w.times("a hook")), (3, vec![5000]));
    });
}

#[test]
fn a_unit_that_never_ran_gets_no_hook() {
    simulate(async |w| {
        let sup = w.supervisor();
        for name in ["a", "b"] {
            sup.attach(w.child(name, &[Serve]).on_stop(w.hook(Finish(0))))
                .unwrap();
        }
        sup.detach("a", AMPLE).await.unwrap();
        sup.stop(AMPLE).await;
        let app = w.controller([w.service("c", &[Serve]).on_stop(w.hook(Finish(0)))]);
        app.start().unwrap();
        assert!(w.shut_down(&app).await.is_clean());
        w.pass(1000).await;
        assert_eq!(w.events(&[""]), [""; 0]);
    });
}

#[test]
fn a_child_that_ends_permanently_gets_its_hook_then_and_a_service_at_its_turn() {
    for act in [Finish(100), Fail(100), FailForGood(100)] {
        simulate(async |w| {
            let sup = w
                .supervise([w.child("a", &[act]).on_stop(w.hook(Finish(0)))])
                .await;
            let app = w
                .control([
                    w.service("b", &[act]).on_stop(w.hook(Finish(0))),
                    w.service("c", &[Linger(500)]),
                ])
                .await;
            w.pass(1000).await;
            join(sup.stop(AMPLE), w.shut_down(&app)).await;
            assert_eq!(
                (w.times("a hook"), w.times("b hook")),
                (vec![100], vec![1500])
            );
        });
    }
}

#[test]
fn the_hook_of_a_child_that_ended_by_itself_has_a_deadline() {
    simulate(async |w| {
        let sup = w
            .watch([w
                .child("a", &[Fail(0)])
                .on_stop(w.hook(Hang))
                .stop_timeout(ms(2000))])
            .await;
        w.pass(2000).await;
        assert_eq!(
            (status(&sup, "a").state, w.count("a reported")),
            (ChildState::Failed, 1)
        );
        assert_eq!(w.holders(), 1, "only the callback is left");
    });
}

#[test]
fn a_hook_that_hangs_is_aborted() {
    simulate(async |w| {
        let sup = w
            .supervise([w.child("a", &[Serve]).on_stop(w.hook(Hang))])
            .await;
        let report = sup.stop(ms(1000)).await;
        assert_eq!(
            (kinds(report.unclean()), w.now(), w.holders()),
            (vec![("a", StopKind::Aborted)], 1000, 0)
        );
    });
}

#[test]
fn the_errors_of_the_run_and_the_hook_are_both_kept() {
    simulate(async |w| {
        let sup = w
            .supervise([w.child("mailer", &[FailOnCancel]).on_stop(w.hook(Fail(10)))])
            .await;
        let report = sup.stop(AMPLE).await;
        assert_eq!(report.unclean()[0].errors.len(), 2);
        assert_says(&report, "mailer");
    });
}

#[test]
fn a_components_stop_is_its_hook() {
    simulate(async |w| {
        struct Server(World);
        #[async_trait]
        impl Component for Server {
            async fn run(&self, cx: Context) -> RunResult {
                self.0.script(&[Serve])(cx).await
            }
            async fn stop(&self, cx: Context) -> RunResult {
                self.0.hook(Fail(200))(cx).await
            }
        }
        let sup = w.supervise([Child::of("a", Server(w.clone()))]).await;
        assert!(sup.stop(AMPLE).await.unclean()[0].errors[0].is::<Boom>());
        assert_eq!((w.count("a hook"), w.now()), (1, 200));
    });
}
