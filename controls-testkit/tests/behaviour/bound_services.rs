//! `bound_to`: dependants that stop and start again with their dependency.

use crate::support::*;

/// Fails at 1 s and runs again from 2 s. Each run is ready after 100 ms.
fn flaky_root(w: &World) -> Service {
    w.ready_after("root", 100, &[Fail(1000), Serve])
        .restart(retry())
}

fn bound(w: &World, name: &str, to: &str, act: Act) -> Service {
    w.ready_after(name, 100, &[act]).bound_to(to)
}

#[test]
fn a_dependant_stops_before_its_dependency_runs_again_and_starts_when_that_is_ready() {
    for (linger, again) in [(0, 2000), (3000, 4000)] {
        simulate(async |w| {
            let b = bound(w, "b", "root", Linger(linger)).on_stop(w.hook(Finish(0)));
            let app = w.control([flaky_root(w), b]).await;
            w.pass(10_000).await;
            assert_eq!(w.times("root start"), [0, again]);
            assert_eq!(w.times("b start"), [100, again + 100]);
            assert_eq!(w.count("b hook"), 1);
            assert_eq!(gates(&app).await, [true; 3]);
            assert_eq!(w.shut_down(&app).await.exit_code(), 0);
        });
    }
}

#[test]
fn following_a_dependency_costs_nothing_of_the_dependants_budget() {
    simulate(async |w| {
        let root = w.service("root", &[Fail(10), Fail(10), Fail(10), Serve]);
        let policy = retry().max_restarts(1).at_most(1, AMPLE);
        let b = w.service("b", &[Serve, Serve, Serve, Fail(10), Serve]);
        let app = w
            .control([root.restart(retry()), b.restart(policy).bound_to("root")])
            .await;
        w.pass(20_000).await;
        assert_eq!(w.times("b start"), [0, 1010, 3020, 7030, 8040]);
        assert_eq!(gates(&app).await, [true; 3]);
    });
}

#[test]
fn a_chain_stops_from_the_leaf_and_starts_from_the_root() {
    simulate(async |w| {
        let (b, c) = (
            bound(w, "b", "root", Linger(50)),
            bound(w, "c", "b", Linger(50)),
        );
        let _app = w.control([flaky_root(w), b, c]).await;
        w.pass(5000).await;
        assert_eq!(
            w.events(&["cancel", "end"]),
            ["root end", "c cancel", "c end", "b cancel", "b end"]
        );
        assert_eq!(
            (w.times("b start"), w.times("c start")),
            (vec![100, 2100], vec![200, 2200])
        );
    });
}

#[test]
fn the_tip_of_a_diamond_stops_first_and_starts_once_after_both_sides() {
    simulate(async |w| {
        let left = bound(w, "left", "root", Linger(50));
        let right = w
            .ready_after("right", 300, &[Linger(2000)])
            .bound_to("root");
        let tip = bound(w, "tip", "left", Linger(50)).bound_to("right");
        let _app = w.control([flaky_root(w), left, right, tip]).await;
        w.pass(10_000).await;
        let tip_end = w.times("tip end");
        assert_eq!(
            (&w.times("left cancel"), &w.times("right cancel")),
            (&tip_end, &tip_end)
        );
        let again = w.times("right end")[0];
        assert_eq!(w.times("root start"), [0, again]);
        assert_eq!(w.times("tip start"), [400, again + 400]);
    });
}

#[test]
fn a_bound_setup_service_runs_its_hook_and_then_runs_again() {
    simulate(async |w| {
        let b = w.setup("b", &[Finish(10)]).on_stop(w.hook(Finish(10)));
        let _app = w.control([flaky_root(w), b.bound_to("root")]).await;
        w.pass(5000).await;
        assert_eq!(
            w.events(&["b "]),
            ["b start", "b end", "b hook", "b start", "b end"]
        );
    });
}

#[test]
fn a_dependant_that_ignores_its_cancel_is_aborted_and_still_runs_again() {
    for (timeout, again) in [(Some(ms(3000)), 4000), (None, 9000)] {
        simulate(async |w| {
            let b = w.service("b", &[Hang, Serve]).bound_to("root");
            let b = timeout.into_iter().fold(b, Service::stop_timeout);
            let _app = w.control([flaky_root(w), b]).await;
            w.pass(20_000).await;
            assert_eq!(w.times("root start"), [0, again]);
            assert_eq!(w.times("b start"), [100, again + 100]);
        });
    }
}

#[test]
fn a_dependant_in_backoff_waits_for_its_dependency_too() {
    simulate(async |w| {
        let b = w.service("b", &[Fail(400), Serve]).restart(retry());
        let _app = w.control([flaky_root(w), b.bound_to("root")]).await;
        w.pass(5000).await;
        assert_eq!(w.times("b start"), [100, 2100]);
    });
}

#[test]
fn a_dependant_that_failed_permanently_neither_returns_nor_holds_up_its_dependency() {
    simulate(async |w| {
        let _app = w
            .control([flaky_root(w), bound(w, "b", "root", FailForGood(200))])
            .await;
        w.pass(5000).await;
        assert_eq!(
            (w.times("root start"), w.times("b start")),
            (vec![0, 2000], vec![100])
        );
    });
}

#[test]
fn a_dependency_that_fails_permanently_stops_and_fails_its_bound_dependants() {
    simulate(async |w| {
        let mid = bound(w, "mid", "root", Linger(50)).on_stop(w.hook(Finish(0)));
        let leaf = bound(w, "leaf", "mid", Linger(50)).restart(retry());
        let app = w
            .control([w.service("root", &[Fail(1000)]), mid, leaf])
            .await;
        w.pass(10_000).await;
        assert_eq!(w.events(&["cancel"]), ["leaf cancel", "mid cancel"]);
        for name in ["mid", "leaf"] {
            assert_eq!(verdicts(&app, name).await, [ERROR; 3]);
        }
        assert_says(&service(&app, "mid").last_error.unwrap(), "root");
        assert_eq!(w.shut_down(&app).await.failures().len(), 3);
        assert_eq!(w.count("mid hook"), 1);
    });
}

#[test]
fn a_shutdown_at_any_point_of_a_restart_starts_nothing_more() {
    for at in [1010, 1060, 1500, 2050, 2150] {
        simulate(async |w| {
            let (b, c) = (
                bound(w, "b", "root", Linger(50)),
                bound(w, "c", "b", Linger(50)),
            );
            let app = w
                .control([flaky_root(w), b, c.on_stop(w.hook(Finish(0)))])
                .await;
            w.pass(at).await;
            let starts = w.events(&["start"]);
            assert_eq!(w.shut_down(&app).await.exit_code(), 0, "at {at}");
            assert_eq!(w.events(&["start"]), starts, "at {at}");
            assert_eq!(w.count("c hook"), 1, "at {at}");
        });
    }
}

#[test]
fn a_chain_of_five_thousand_starts_restarts_fails_and_stops() {
    const LINKS: usize = 5000;
    for (acts, runs, failures) in [
        ([Fail(1000), Finish(0)], 1, 0),
        ([FailForGood(0); 2], 0, LINKS + 1),
        ([Finish(0); 2], 2, 0),
        ([Finish(0), FailForGood(0)], 1, LINKS + 1),
    ] {
        simulate_seed(0, async |w| {
            let app = w.builder().stop_order(StopOrder::Dependencies).build();
            app.register(w.setup("0", &acts).restart(retry())).unwrap();
            let link = |n: usize| {
                w.service(&n.to_string(), &[Serve])
                    .bound_to((n - 1).to_string())
            };
            let app = w.boot(app, (1..=LINKS).map(link)).await;
            if service(&app, "0").ready {
                app.restart("0").unwrap();
            }
            w.pass(10_000).await;
            assert_eq!(w.count(&format!("{LINKS} start")), runs, "{acts:?}");
            assert_eq!(
                w.shut_down(&app).await.failures().len(),
                failures,
                "{acts:?}"
            );
        });
    }
}
