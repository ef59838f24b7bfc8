//! What the heartbeat and the health threshold watch, and from when.

use std::future::pending;

use crate::support::*;

/// Its second run hangs before it is ready. The others beat every 100 ms, and the first fails at 1 s.
fn reconnecting(w: &World) -> Service {
    let run = w.with(|w, cx| async move {
        w.note("start");
        if cx.attempt() == 2 {
            cx.cancelled().await;
            return Ok(());
        }
        cx.ready();
        while cx.until_cancelled(cx.sleep(ms(100))).await.is_some() {
            cx.heartbeat();
            if w.now() == 1000 {
                return Err(Boom::boxed());
            }
        }
        Ok(())
    });
    Service::new("a", run).notifies_ready()
}

#[test]
fn a_reconnect_that_hangs_misses_its_heartbeat() {
    simulate(async |w| {
        let app = w
            .control([reconnecting(w).heartbeat_timeout(ms(500)).restart(retry())])
            .await;
        w.pass(2499).await;
        assert_eq!(verdicts(&app, "a").await, [ERROR, OK, ERROR]);
        w.pass(2).await;
        assert_says(&error_of(&app.liveness().await, "a"), "no heartbeat");
    });
}

#[test]
fn a_threshold_uses_what_there_is_and_ends_a_reconnect_that_hangs() {
    let signs: [fn(&World, Service) -> Service; 4] = [
        |w, service| service.status(w.probe(2000..4000)),
        |w, service| service.liveness(w.probe(2000..4000)),
        |w, service| service.readiness(w.probe(2000..4000)),
        |_, service| service.heartbeat_timeout(ms(200)),
    ];
    for with_sign in signs {
        simulate(async |w| {
            let service = reconnecting(w).restart(retry().health_threshold(2, ms(300)));
            let app = w.control([with_sign(w, service)]).await;
            w.pass(10_000).await;
            assert_eq!(
                (w.times("start"), gates(&app).await),
                (vec![0, 2000, 4600], [true; 3])
            );
        });
    }
}

#[test]
fn the_first_run_may_take_as_long_as_it_needs() {
    simulate(async |w| {
        let service = Service::new("a", |_| pending())
            .notifies_ready()
            .heartbeat_timeout(ms(10));
        let app = w
            .control([service.restart(retry().health_threshold(1, ms(10)))])
            .await;
        w.pass(60_000).await;
        assert_eq!(
            (
                verdicts(&app, "a").await[1],
                crate::support::service(&app, "a").restarts
            ),
            (OK, 0)
        );
    });
}

#[test]
fn a_reconnect_that_is_only_slow_succeeds_in_the_end() {
    simulate(async |w| {
        let service = w
            .ready_after("a", 5000, &[Fail(6000), Serve])
            .heartbeat_timeout(ms(100));
        let policy = retry().backoff(ms(0), ms(0)).health_threshold(2, ms(1000));
        let app = w.control([service.restart(policy)]).await;
        w.pass(17_500).await;
        assert_eq!(w.times("a start"), [0, 6000, 8000, 12_000]);
        assert!(crate::support::service(&app, "a").ready);
    });
}

#[test]
fn a_resource_whose_rebuild_hangs_is_built_again() {
    simulate(async |w| {
        let own = w.clone();
        let build = move || {
            own.note("build");
            own.runtime
                .sleep(if own.count("build") == 2 {
                    Duration::MAX
                } else {
                    ms(10)
                })
                .map(Ok)
        };
        let db = Generational::new(w.runtime.clone(), build, |_| async { Ok(()) });
        let _app = w
            .control([db
                .service("db")
                .restart(retry().health_threshold(2, ms(100)))])
            .await;
        w.pass(100).await;
        db.lease().unwrap().fail("reset");
        w.pass(20_000).await;
        assert_eq!((w.count("build"), db.lease().is_ok()), (3, true));
    });
}

#[test]
fn the_probes_are_not_called_while_the_heartbeat_is_stale() {
    simulate(async |w| {
        let service = w.service("a", &[Serve]).heartbeat_timeout(ms(5));
        let policy = RestartPolicy::on_failure().health_threshold(3, ms(10));
        let (probed, probes) = std::sync::mpsc::channel();
        let service = service.status(move || Ok(probed.send(())?)).restart(policy);
        let app = w.control([service]).await;
        w.pass(100).await;
        assert_eq!(app.service("a").unwrap().state, ChildState::Backoff);
        assert_eq!(probes.try_iter().count(), 0);
    });
}
