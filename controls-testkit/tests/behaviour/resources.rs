//! `needs` and `acquire`: units that follow a `Generational`.

use std::ops::Range;
use std::sync::Arc;

use crate::support::*;

/// Dies when `outage` begins, and cannot be built until it ends. Notes "built" and "released".
fn database(w: &World, outage: Range<u64>) -> Generational<()> {
    let (building, releasing, watching, dies) = (w.clone(), w.clone(), w.clone(), outage.start);
    let build = move || {
        let is_down = outage.contains(&building.now());
        if !is_down {
            building.note("built");
        }
        std::future::ready(if is_down { Err(Boom::boxed()) } else { Ok(()) })
    };
    let release = move |_: Arc<()>| {
        releasing.note("released");
        async { Ok(()) }
    };
    Generational::builder(w.runtime.clone(), build, release)
        .watch(move |_, _| {
            let w = watching.clone();
            async move {
                match dies.checked_sub(w.now()) {
                    Some(left) => w.runtime.sleep(ms(left)).await,
                    None => std::future::pending().await,
                }
                Err(Boom::boxed())
            }
        })
        .build()
}

fn each_second() -> RestartPolicy {
    retry().backoff(ms(1000), ms(1000))
}

#[test]
fn a_unit_stops_before_the_release_and_runs_again_with_the_next_generation() {
    simulate(async |w| {
        let db = database(w, 1000..5500);
        let consumer = w.service("consumer", &[Linger(300)]).needs(&db);
        let app = w
            .control([db.service("db").restart(each_second()), consumer])
            .await;
        w.pass(3000).await;
        assert_eq!(w.times("consumer end"), [1300]);
        assert_eq!(w.times("released"), [1300]);
        let waiting = service(&app, "consumer");
        assert_eq!(waiting.waits_for, Some(WaitReason::Resource));
        assert_says(&waiting.detail.unwrap(), "db");

        w.pass(10_000).await;
        assert_eq!(w.count("built"), 2);
        assert_eq!(w.times("consumer start"), w.times("built"));
        assert_eq!(gates(&app).await, [true; 3]);
        assert!(w.shut_down(&app).await.is_clean());
    });
}

#[test]
fn ten_thousand_children_ride_out_an_outage_with_no_restart_spent() {
    simulate_seed(0, async |w| {
        let db = database(w, 1000..35_000);
        let app = w.control([db.service("db").restart(each_second())]).await;
        // None has a restart to spend. A third notice the outage before the resource does,
        // and a third as they are stopped.
        let consumers = (0..10_000).map(|n| {
            let first = [Serve, Fail(900), FailOnCancel][n % 3];
            w.child(&n.to_string(), &[first, Serve]).needs(&db)
        });
        let pool = w.watch(consumers).await;
        w.pass(20_000).await;
        assert_eq!(pool.counts().waiting(WaitReason::Resource), 10_000);
        w.pass(20_000).await;

        let back = w.times("built")[1];
        for child in (0..10_000).map(|n| status(&pool, &n.to_string())) {
            assert_eq!(
                (child.state, w.millis_at(child.since), child.restarts),
                (ChildState::Running, back, 1)
            );
        }
        assert!(w.events(&["reported"]).is_empty());
        assert!(pool.stop(AMPLE).await.is_clean());
        assert!(w.shut_down(&app).await.is_clean());
    });
}

#[test]
fn the_return_keeps_to_the_start_limit() {
    simulate(async |w| {
        let db = database(w, 5000..5500);
        let _app = w.control([db.service("db").restart(each_second())]).await;
        let pool = Supervisor::builder(w.runtime.clone()).start_limit(1, ms(1000));
        let children = ["a", "b"].map(|name| w.child(name, &[Serve]).needs(&db));
        let _pool = w.launch(pool.build(), children).await;
        w.pass(20_000).await;
        let mut again = [w.times("a start")[1], w.times("b start")[1]];
        again.sort();
        assert_eq!(again, [6000, 7000]);
    });
}

#[test]
fn a_failure_with_no_outage_is_the_units_own() {
    simulate(async |w| {
        let db = database(w, 50_000..51_000);
        let _app = w.control([db.service("db").restart(each_second())]).await;
        let pool = w.watch([w.child("a", &[Fail(100)]).needs(&db)]).await;
        w.pass(60_000).await;
        assert_eq!(w.times("a reported"), [2100]);
        assert_eq!(w.times("a start"), [0]);
        assert_eq!(status(&pool, "a").state, ChildState::Failed);
    });
}

#[test]
fn a_resource_that_fails_permanently_fails_those_that_need_or_await_it() {
    simulate(async |w| {
        let db = database(w, 1000..2000);
        let _app = w.control([db.service("db")]).await;
        let awaits = Child::with("awaits", db.clone(), async |cx: Context, db| {
            cx.sleep(ms(1500)).await;
            db.acquire(&cx).await.map(drop)
        });
        let needs = w.child("needs", &[Serve]).needs(&db).restart(retry());
        let pool = w.watch([needs, awaits]).await;
        w.pass(5000).await;
        for name in ["needs", "awaits"] {
            assert_eq!(w.count(&format!("{name} reported")), 1);
            assert_says(&status(&pool, name).last_error.unwrap(), "needs \"db\"");
        }
    });
}

#[test]
fn a_bound_service_that_sees_the_outage_first_runs_again() {
    simulate(async |w| {
        let root = w.service("root", &[Fail(1000), Serve]).restart(retry());
        let bound = w.service("bound", &[Fail(900), Serve]).bound_to("root");
        let app = w.control([root, bound]).await;
        w.pass(5000).await;
        assert_eq!(w.times("bound start"), [0, 2000]);
        assert_eq!(gates(&app).await, [true; 3]);
    });
}

#[test]
fn acquire_waits_for_a_generation_and_its_cancel_is_a_clean_stop() {
    async fn sender(cx: Context, (w, db): (World, Generational<()>)) -> anyhow::Result<()> {
        loop {
            let lease = db.acquire(&cx).await?;
            w.note(format!("has {}", lease.generation()));
            cx.cancellable(lease.recalled()).await?;
        }
    }

    for (stop_at, second) in [(2000, vec![]), (9000, vec![4000])] {
        simulate(async |w| {
            let db = database(w, 1000..3500);
            let sender = Service::with("sender", (w.clone(), db.clone()), sender);
            let app = w
                .control([db.service("db").restart(each_second()), sender])
                .await;
            w.pass(stop_at).await;
            assert_eq!(
                (w.times("has 1"), w.times("has 2")),
                (vec![0], second.clone())
            );
            let outcome = w.shut_down(&app).await;
            assert!(outcome.is_clean(), "{outcome}");
        });
    }
}

#[test]
fn a_refused_lease_names_the_resource_and_its_last_error() {
    simulate(async |w| {
        let db = database(w, 1000..9000);
        let _app = w.control([db.service("db").restart(each_second())]).await;
        w.pass(2500).await;
        let refusal = db.lease().map(drop).unwrap_err();
        assert_says(&refusal, "\"db\" is not available");
        assert_says(&refusal, "boom");
    });
}

#[test]
fn a_stop_does_not_wait_for_a_connect_that_hangs() {
    simulate(async |w| {
        let db = Generational::new(
            w.runtime.clone(),
            std::future::pending,
            |_: Arc<()>| async { Ok(()) },
        );
        let app = w.control([db.service("db")]).await;
        let outcome = w.shut_down(&app).await;
        assert!(outcome.is_clean(), "{outcome}");
        assert_eq!(w.now(), 100);
    });
}

#[test]
fn a_failed_resource_and_its_follower_can_be_restarted_together() {
    simulate(async |w| {
        let db = database(w, 1000..2000);
        let a = w.child("a", &[Serve]).needs(&db).keep_closure();
        let pool = w.watch([db.child("db").keep_closure(), a]).await;
        w.pass(4000).await;
        pool.restart("a").unwrap();
        w.pass(1000).await;
        assert_eq!(w.times("a reported"), [1000, 4000]);

        pool.restart("db").unwrap();
        pool.restart("a").unwrap();
        w.pass(1000).await;
        assert_eq!(w.times("a start"), [0, 5000]);
        assert_eq!(w.count("a reported"), 2);
    });
}
