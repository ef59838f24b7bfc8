//! Services whose `Ok` means "started", and services that only clean up.

use crate::support::*;

#[test]
fn a_setup_service_is_ready_once_it_returns_and_then_its_probes_speak() {
    simulate(async |w| {
        let migrate = w.setup("a", &[Finish(100)]).status(w.probe(500..600));
        let app = w.control([migrate.restart(retry())]).await;
        assert_eq!(verdicts(&app, "a").await, [ERROR, OK, ERROR]);
        w.pass(100).await;
        assert_eq!(verdicts(&app, "a").await, [OK; 3]);
        w.pass(400).await;
        assert_eq!(verdicts(&app, "a").await, [ERROR, OK, ERROR]);
        w.pass(60_000).await;
        assert_eq!(w.shut_down(&app).await.exit_code(), 0);
        assert_eq!(w.times("a start"), [0]);
    });
}

#[test]
fn a_setup_run_is_judged_like_any_services_unless_it_returns_ok() {
    for (acts, starts, exit_code) in [
        (&[Fail(10), Finish(10)][..], 2, 0),
        (&[Fail(10)], 2, 1),
        (&[FailForGood(10)], 1, 1),
        (&[Crash(10)], 1, 101),
        (&[Serve], 1, 0),
        (&[FinishOnDrain], 1, 0),
        (&[FailOnCancel], 1, 1),
    ] {
        simulate(async |w| {
            let setup = w.setup("a", acts).restart(retry().max_restarts(1));
            let app = w.control([setup]).await;
            w.pass(10_000).await;
            let outcome = w.shut_down(&app).await;
            let got = (w.count("a start"), outcome.exit_code());
            assert_eq!(got, (starts, exit_code), "{acts:?}");
        });
    }
}

#[test]
fn a_setup_service_can_recover_from_a_panic_or_have_its_error_accepted() {
    simulate(async |w| {
        let a = w.setup("a", &[Crash(0), Finish(0)]).recover_panics();
        let b = w.setup("b", &[Fail(0)]).valid_error(|_| true);
        let app = w.control([a, b].map(|s| s.restart(retry()))).await;
        w.pass(5000).await;
        assert_eq!(verdicts(&app, "a").await, [OK; 3]);
        assert_eq!(verdicts(&app, "b").await, [OK; 3]);
        assert_eq!(w.shut_down(&app).await.exit_code(), 0);
    });
}

#[test]
fn a_setup_services_context_lasts_until_its_turn_when_its_hook_runs() {
    simulate(async |w| {
        let run = w.with(|w, cx| async move {
            let cancelled = cx.cancelled().map(move |()| w.note("background cancel"));
            cx.runtime().spawn(cancelled);
            Ok(())
        });
        let server = Service::setup("a", run).on_stop(w.hook(Finish(50)));
        let app = w.control([server, w.service("b", &[Linger(100)])]).await;
        w.pass(1000).await;
        assert!(w.shut_down(&app).await.is_clean());
        assert_eq!(w.times("background cancel"), [1100]);
        assert_eq!((w.times("a hook"), w.now()), (vec![1100], 1150));
    });
}

#[test]
fn a_cleanup_service_is_ready_at_once_and_works_only_at_its_turn() {
    for (act, exit_code, end) in [(Finish(50), 0, 1150), (Fail(50), 1, 1150), (Hang, 1, 9000)] {
        simulate(async |w| {
            let pool = Service::cleanup("pool", w.hook(act));
            let api = w.service("api", &[Linger(100)]).depends_on("pool");
            let app = w.control([pool, api]).await;
            assert_eq!(gates(&app).await, [true; 3]);
            w.pass(1000).await;
            let outcome = w.shut_down(&app).await;
            assert_eq!(w.times("pool hook"), [1100]);
            assert_eq!((outcome.exit_code(), w.now()), (exit_code, end), "{act:?}");
        });
    }
}

#[test]
fn a_signal_during_a_migration_runs_its_hook_and_starts_nothing_more() {
    simulate(async |w| {
        let migrate = w.setup("migrate", &[Serve]).on_stop(w.hook(Finish(0)));
        let api = w.service("api", &[Serve]).on_stop(w.hook(Finish(0)));
        let app = w.control([migrate, api.depends_on("migrate")]).await;
        app.stop_on_signal(15);
        let outcome = app.wait().await;
        assert_eq!(
            (outcome.cause(), outcome.exit_code()),
            (&Cause::Signal(15), 0)
        );
        assert_eq!(w.events(&["hook", "api"]), ["migrate hook"]);
    });
}

#[test]
fn a_cleanup_runs_though_the_stop_follows_the_start_at_once() {
    simulate(async |w| {
        let app = w.controller([Service::cleanup("pool", w.hook(Finish(0)))]);
        app.start().unwrap();
        w.shut_down(&app).await;
        assert_eq!(w.count("pool hook"), 1);
    });
}

#[test]
fn a_setup_that_notifies_has_started_when_it_returns_and_is_ready_when_it_says_so() {
    simulate(async |w| {
        let setup = Service::setup("a", |cx: Context| async move {
            let own = cx.clone();
            cx.spawn(async move {
                own.sleep(ms(10)).await;
                own.ready();
            });
            Ok(())
        });
        let app = w.control([setup.notifies_ready()]).await;
        assert_eq!((app.ready().await, w.now()), (Ok(()), 10));
    });
}
