//! Zero means now and `Duration::MAX` means never.

use crate::support::*;

const DAY: u64 = 86_400_000;

#[test]
fn an_endless_backoff_stays_backoff() {
    for jitter in [0.0, 0.2, 1.0] {
        simulate(async |w| {
            let sup = w
                .supervise([w
                    .child("a", &[Fail(0)])
                    .restart(retry().backoff(Duration::MAX, Duration::MAX).jitter(jitter))])
                .await;
            w.pass(100 * 365 * DAY).await;
            assert_eq!(
                (status(&sup, "a").state, w.count("a start")),
                (ChildState::Backoff, 1)
            );
        });
    }
}

#[test]
fn a_zero_backoff_lets_other_tasks_run() {
    simulate(async |w| {
        let run = w.with(|w, cx| async move {
            w.note("turn");
            if cx.attempt() < 1000 {
                Err(Boom::boxed())
            } else {
                Ok(())
            }
        });
        let sup = w.supervise([]).await;
        sup.attach(Child::new("a", run).restart(retry().backoff(ms(0), ms(0))))
            .unwrap();
        while w.count("turn") == 0 {
            w.runtime.sleep(ms(0)).await;
        }
        sup.stop(AMPLE).await;
        assert!(w.count("turn") < 1000);
    });
}

#[test]
fn an_endless_budget_never_aborts() {
    simulate(async |w| {
        let slow = || {
            w.child("a", &[Linger(365 * DAY)])
                .stop_timeout(Duration::MAX)
        };
        let (first, second) = join(w.supervise([slow()]), w.supervise([slow()])).await;
        let endless = Supervisor::builder(w.runtime.clone())
            .shutdown_timeout(Duration::MAX)
            .build();
        drop(
            w.launch(endless, [w.child("a", &[Linger(365 * DAY)])])
                .await,
        );
        let (detached, report) =
            join(first.detach("a", Duration::MAX), second.stop(Duration::MAX)).await;
        w.pass(0).await;
        assert_eq!(
            (detached, report.is_clean(), w.times("a end")),
            (Ok(()), true, vec![365 * DAY; 3])
        );
    });
}

#[test]
fn four_fifths_of_an_endless_shutdown_timeout_is_endless() {
    simulate(async |w| {
        let app = Controller::builder(w.runtime.clone())
            .shutdown_timeout(Duration::MAX)
            .build();
        let app = w
            .boot(
                app,
                [
                    w.service("a", &[Serve]),
                    w.service("b", &[Linger(500 * 365 * DAY)]),
                ],
            )
            .await;
        assert!(w.shut_down(&app).await.is_clean());
    });
}

#[test]
fn a_zero_budget_still_polls_the_run_and_its_hook_once() {
    for (act, clean) in [(Serve, true), (Linger(1), false)] {
        simulate(async |w| {
            let child = || w.child("a", &[act]).on_stop(w.hook(act));
            let sup = w.supervise([child()]).await;
            assert_eq!(sup.detach("a", ms(0)).await.is_ok(), clean);
            let sup = w.supervise([child()]).await;
            assert_eq!(sup.stop(ms(0)).await.is_clean(), clean);
            let sup = w.supervise([child().stop_timeout(ms(0))]).await;
            assert_eq!(sup.stop(AMPLE).await.is_clean(), clean);
            let sup = w.supervise([]).await;
            sup.attach(child()).unwrap();
            assert_eq!(sup.stop(ms(0)).await.is_clean(), clean);
            drop(
                w.launch(
                    Supervisor::builder(w.runtime.clone())
                        .shutdown_timeout(ms(0))
                        .build(),
                    [child()],
                )
                .await,
            );
            w.pass(0).await;
            assert_eq!(
                (w.times("a hook"), w.times("a end"), w.count("a cancel")),
                (vec![0; 5], vec![0; 5], 10)
            );
        });
    }
}

#[test]
fn a_zero_budget_still_polls_a_nested_run_and_its_hook_once() {
    simulate(async |w| {
        let inner = w
            .supervise([w.child("a", &[Serve]).on_stop(w.hook(Finish(0)))])
            .await;
        let root = w.supervise([Child::of("inner", inner)]).await;
        root.stop(ms(0)).await;
        assert_eq!(
            (w.count("a cancel"), w.count("a hook"), w.times("a end")),
            (1, 1, vec![0])
        );
    });
}

#[test]
fn a_zero_shutdown_timeout_still_gives_each_service_its_turn() {
    simulate(async |w| {
        let services = [("a", Serve), ("b", Hang), ("c", Serve)]
            .map(|(name, act)| w.service(name, &[act]).on_stop(w.hook(Finish(0))));
        let app = w
            .boot(
                Controller::builder(w.runtime.clone())
                    .shutdown_timeout(ms(0))
                    .build(),
                services,
            )
            .await;
        let outcome = w.shut_down(&app).await;
        assert_eq!(
            kinds(outcome.stops()),
            [
                ("c", StopKind::Clean),
                ("b", StopKind::Aborted),
                ("a", StopKind::Clean)
            ]
        );
        assert_eq!(
            (w.events(&["hook"]).concat(), w.now()),
            ("c hookb hooka hook".into(), 0)
        );
    });
}

#[test]
fn a_limit_that_could_never_be_reached_is_refused() {
    simulate(async |w| {
        for (policy, cause) in [
            (retry().at_most(1, ms(0)), "at_most"),
            (retry().max_restarts(3).reset_after(ms(0)), "reset_after"),
            (retry().backoff(ms(2), ms(1)), "above `max`"),
        ] {
            let refusal = w
                .supervisor()
                .attach(w.child("a", &[Serve]).restart(policy));
            assert_says(&refusal.unwrap_err(), cause);
        }
        let unlimited = Supervisor::builder(w.runtime.clone()).start_limit(1, ms(0));
        assert_says(&unlimited.build().start().unwrap_err(), "above zero");
    });
}

#[test]
fn a_backoff_from_zero_restarts_at_once_and_then_grows() {
    simulate(async |w| {
        let policy = retry().backoff(ms(0), ms(300));
        let _sup = w
            .supervise([w.child("a", &[Fail(0)]).restart(policy)])
            .await;
        w.pass(1000).await;
        assert_eq!(w.times("a start"), [0, 0, 100, 300, 600, 900]);
    });
}
