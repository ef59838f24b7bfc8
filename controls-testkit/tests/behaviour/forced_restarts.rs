//! Restarts that the library forces: `health_threshold`, and restarting by name.

use crate::support::*;

fn watchful() -> RestartPolicy {
    retry().health_threshold(3, ms(100))
}

#[test]
fn enough_failed_probes_in_a_row_are_one_failure_whatever_the_run_returns() {
    for (act, again) in [
        (Serve, 2300),
        (FailOnCancel, 2300),
        (Linger(500), 2800),
        (Hang, 10_300),
    ] {
        simulate(async |w| {
            let a = w.child("a", &[act, Serve]).status(w.probe(1050..1350));
            let a = a
                .on_stop(w.hook(Finish(0)))
                .restart(watchful().max_restarts(1));
            let sup = w.watch([a]).await;
            w.pass(20_000).await;
            assert_eq!(
                (w.times("a hook"), w.times("a start")),
                (vec![1300], vec![0, again]),
                "{act:?}"
            );
            assert_eq!((status(&sup, "a").restarts, w.count("a reported")), (1, 0));
        });
    }
}

#[test]
fn a_probe_that_passes_starts_the_count_afresh() {
    simulate(async |w| {
        let (first, second) = (w.probe(50..250), w.probe(350..550));
        let a = w.child("a", &[Serve]).status(move || first().and(second()));
        let _sup = w.supervise([a.restart(watchful())]).await;
        w.pass(5000).await;
        assert_eq!(w.events(&["a "]), ["a start"]);
    });
}

#[test]
fn an_unhealthy_unit_with_no_restart_left_fails_with_its_probes_error() {
    simulate(async |w| {
        let sick = w.child("sick", &[Serve]).status(w.probe(ALWAYS));
        let mad = w.child("mad", &[Serve]).status(|| panic!("bad probe"));
        let limit = |c: Child| {
            c.restart(watchful().max_restarts(1))
                .on_stop(w.hook(Finish(0)))
        };
        let sup = w.watch([sick, mad].map(limit)).await;
        w.pass(5000).await;
        for (name, error) in [("sick", "boom"), ("mad", "bad probe")] {
            assert_says(&status(&sup, name).last_error.unwrap(), error);
            let counts =
                ["start", "hook", "reported"].map(|what| w.count(&format!("{name} {what}")));
            assert_eq!(counts, [2, 2, 1]);
        }
    });
}

#[test]
fn a_setup_service_is_probed_only_once_ready_and_set_up_again_when_unhealthy() {
    simulate(async |w| {
        let a = w.setup("a", &[Finish(1000)]).status(w.probe(0..1500));
        let app = w
            .control([a.on_stop(w.hook(Finish(0))).restart(watchful())])
            .await;
        w.pass(5000).await;
        assert_eq!(
            w.events(&["start", "hook"]),
            ["a start", "a hook", "a start"]
        );
        assert!(w.times("probed")[0] >= 1000);
        assert_eq!(w.shut_down(&app).await.exit_code(), 0);
    });
}

#[test]
fn a_threshold_with_nothing_to_watch_is_refused_and_an_endless_interval_never_comes() {
    simulate(async |w| {
        let idle = w.child("idle", &[Serve]).status(w.probe(ALWAYS));
        let idle = idle.restart(retry().health_threshold(1, Duration::MAX));
        let sup = w.supervise([idle]).await;
        let refusal = sup.attach(w.child("blind", &[Serve]).restart(watchful()));
        assert_says(&refusal.unwrap_err(), "nothing to watch");
        w.pass(100_000).await;
        assert!(w.events(&["cancel", "probed"]).is_empty());
    });
}

#[test]
fn a_senseless_threshold_is_refused() {
    simulate(async |w| {
        for (failures, interval) in [(3, 0), (0, 100)] {
            let a = w
                .child("a", &[Serve])
                .restart(retry().health_threshold(failures, ms(interval)));
            assert!(matches!(
                w.supervisor().attach(a),
                Err(Error::InvalidPolicy { .. })
            ));
        }
    });
}

#[test]
fn a_hook_can_tell_why_its_unit_is_stopping() {
    simulate(async |w| {
        let hook = || {
            w.with(|w, cx| async move {
                w.note(format!(
                    "why: {} {:?}",
                    cx.name(),
                    cx.stop_reason().unwrap()
                ));
                Ok(())
            })
        };
        let sup = w
            .supervise([w.child("child", &[Serve]).on_stop(hook())])
            .await;
        let db = w
            .service("db", &[Serve])
            .status(w.probe(0..350))
            .restart(watchful());
        let api = w.service("api", &[Serve]).bound_to("db");
        let app = w.control([db, api].map(|s| s.on_stop(hook()))).await;
        w.pass(5000).await;
        sup.restart("child").unwrap();
        w.pass(10).await;
        sup.detach("child", AMPLE).await.unwrap();
        w.shut_down(&app).await;
        let mut whys = w.events(&["why"]);
        whys.sort();
        let expected = [
            "api Dependency",
            "api Shutdown",
            "child Detach",
            "child Restart",
            "db Shutdown",
            "db Unhealthy",
        ];
        assert_eq!(whys, expected.map(|why| format!("why: {why}")));
    });
}

#[test]
fn a_restart_by_name_stops_the_run_first_and_needs_no_policy() {
    for (act, again) in [(Linger(100), 100), (Hang, 8000), (FailOnCancel, 0)] {
        simulate(async |w| {
            let a = w.child("a", &[act, Serve]).on_stop(w.hook(Finish(0)));
            let sup = w.watch([a, w.child("b", &[Serve])]).await;
            assert_eq!((sup.restart("a"), sup.restart("a")), (Ok(()), Ok(())));
            w.pass(20_000).await;
            assert_eq!(
                (w.times("a start"), w.times("a end")),
                (vec![0, again], vec![again]),
                "{act:?}"
            );
            assert_eq!(w.events(&["hook", "reported", "b "]), ["b start", "a hook"]);
            assert_eq!(status(&sup, "a").restarts, 1);
        });
    }
}

#[test]
fn a_restart_by_name_ends_a_backoff() {
    simulate(async |w| {
        let policy = retry().backoff(Duration::MAX, Duration::MAX);
        let sup = w
            .supervise([w.child("a", &[Fail(0), Serve]).restart(policy)])
            .await;
        w.pass(500).await;
        sup.restart("a").unwrap();
        w.pass(0).await;
        assert_eq!(w.times("a start"), [0, 500]);
    });
}

#[test]
fn a_stop_overrides_a_restart_under_way() {
    simulate(async |w| {
        let a = w.child("a", &[Linger(100)]).on_stop(w.hook(Finish(0)));
        let sup = w.supervise([a]).await;
        sup.restart("a").unwrap();
        w.pass(50).await;
        assert!(sup.stop(AMPLE).await.is_clean());
        assert_eq!(
            (w.count("a start"), w.count("a hook"), w.now()),
            (1, 1, 100)
        );
    });
}

#[test]
fn a_restart_by_name_is_refused_for_a_unit_that_cannot_run_again() {
    simulate(async |w| {
        let sup = w
            .supervise([
                w.child("done", &[Finish(0)]),
                w.child("failed", &[Fail(0)]),
                w.child("up", &[Serve]),
                Child::once("once", w.script(&[Serve])),
                Child::of("nested", w.supervisor()),
            ])
            .await;
        for name in ["done", "failed"] {
            assert_eq!(
                sup.restart(name),
                Err(Error::AlreadyEnded { name: name.into() })
            );
        }
        for name in ["once", "nested"] {
            assert_eq!(
                sup.restart(name),
                Err(Error::RestartOnOnce { name: name.into() })
            );
        }
        assert_eq!(
            sup.restart("who"),
            Err(Error::UnknownName { name: "who".into() })
        );
        sup.stop(AMPLE).await;
        assert_eq!(sup.restart("up"), Err(Error::Stopped));
    });
}

#[test]
fn a_hooks_error_before_a_forced_restart_is_logged_and_the_unit_runs_again() {
    for hook in [Fail(0), Crash(0)] {
        simulate(async |w| {
            let a = w.service("a", &[Serve]).on_stop(w.hook(hook));
            let app = w.control([a]).await;
            app.restart("a").unwrap();
            w.pass(100).await;
            assert_eq!((w.count("a start"), logged(&["stop error"]).len()), (2, 1));
        });
    }
}

#[test]
fn a_restart_by_name_does_not_jump_a_dependency() {
    simulate(async |w| {
        let api = w.service("api", &[Serve]).depends_on("db");
        let app = w.control([w.setup("db", &[Finish(1000)]), api]).await;
        _ = app.restart("api");
        w.pass(5000).await;
        assert_eq!(w.times("api start"), [1000]);
    });
}
