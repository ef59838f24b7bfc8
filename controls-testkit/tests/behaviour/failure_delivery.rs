//! A terminal failure is delivered to the owner, who decides what follows.

use crate::support::*;

/// Children "0", "1" and so on, which fail a millisecond apart.
fn failing(w: &World, count: u64) -> impl Iterator<Item = Child> {
    (0..count).map(|n| w.child(&n.to_string(), &[Fail(n + 1)]))
}

#[test]
fn an_ended_child_keeps_its_name_but_not_its_closure() {
    for (act, state) in [
        (Fail(0), ChildState::Failed),
        (Crash(0), ChildState::Failed),
        (Finish(0), ChildState::Stopped),
    ] {
        simulate(async |w| {
            let sup = w
                .supervise([w.child("a", &[act]).on_stop(w.hook(Finish(0)))])
                .await;
            assert_eq!((status(&sup, "a").state, w.holders()), (state, 0));
            assert!(matches!(
                sup.attach(w.child("a", &[Serve])),
                Err(Error::NameInUse { .. })
            ));
            sup.detach("a", ms(0)).await.unwrap();
            sup.attach(w.child("a", &[Serve])).unwrap();
        });
    }
}

#[test]
fn detach_when_done_removes_the_record_and_still_delivers() {
    for (act, reports) in [(Finish(0), 0), (Fail(0), 1)] {
        simulate(async |w| {
            let sup = w
                .watch([w
                    .child("a", &[Fail(0), act])
                    .restart(retry().max_restarts(1))
                    .detach_when_done()])
                .await;
            assert_eq!(status(&sup, "a").state, ChildState::Backoff);
            w.pass(1000).await;
            assert_eq!((sup.health().len(), w.count("a reported")), (0, reports));
            sup.attach(w.child("a", &[Serve])).unwrap();
        });
    }
}

#[test]
fn a_stale_failure_never_removes_a_namesake() {
    simulate(async |w| {
        let sup = w.supervise([w.child("a", &[Fail(10)])]).await;
        let failure = sup.failures().recv().await;
        sup.detach(&failure, AMPLE).await.unwrap();
        sup.attach(w.child("a", &[Serve])).unwrap();
        for stale in [
            sup.detach(&failure, AMPLE).await,
            sup.detach(failure.id, AMPLE).await,
        ] {
            assert!(matches!(stale, Err(Error::UnknownId { id }) if id == failure.id));
        }
        w.pass(0).await;
        assert_eq!(w.count("a cancel"), 0);
        sup.detach(status(&sup, "a").id, AMPLE).await.unwrap();
        assert_eq!(w.count("a cancel"), 1);
    });
}

#[test]
fn an_id_from_another_supervisor_removes_nobody() {
    simulate(async |w| {
        let ours = w.supervise([w.child("a", &[Serve])]).await;
        let theirs = w.supervise([w.child("b", &[Serve])]).await;
        let result = ours.detach(status(&theirs, "b").id, AMPLE).await;
        assert!(matches!(result, Err(Error::UnknownId { .. })), "{result:?}");
    });
}

#[test]
fn a_slow_callback_loses_nothing_and_stalls_nothing() {
    simulate(async |w| {
        let world = w.clone();
        let builder = Supervisor::builder(w.runtime.clone()).on_failure(move |failure: Failure| {
            let w = world.clone();
            async move {
                w.pass(1000).await;
                w.note(format!("reported {}", failure.name));
            }
        });
        let sup = w.launch(builder.build(), failing(w, 50)).await;
        sup.attach(
            w.child("a", &[Fail(0), Serve])
                .restart(retry().backoff(ms(70), ms(70))),
        )
        .unwrap();
        w.pass(100).await;
        sup.stop(AMPLE).await;
        assert_eq!((w.now(), w.times("a start")), (100, vec![0, 70]));
        w.pass(60_000).await;
        assert_eq!(
            w.events(&["reported"]),
            (0..50).map(|n| format!("reported {n}")).collect::<Vec<_>>()
        );
        assert_eq!(w.times("reported 49"), [50_001]);
        assert_eq!((sup.dropped_reports(), w.holders()), (0, 0));
    });
}

#[test]
fn an_unused_callback_is_dropped_by_the_stop() {
    simulate(async |w| {
        let sup = w.watch([]).await;
        sup.stop(AMPLE).await;
        w.pass(0).await;
        assert_eq!(w.holders(), 0);
    });
}

#[test]
fn the_callback_can_detach_attach_and_stop() {
    simulate(async |w| {
        let world = w.clone();
        let builder = Supervisor::builder(w.runtime.clone()).on_failure_with(
            move |sup: Supervisor, failure: Failure| {
                let w = world.clone();
                async move {
                    if failure.name == "a" {
                        sup.detach(&failure, AMPLE).await.unwrap();
                        sup.attach(w.child("b", &[Fail(10)])).unwrap();
                    } else {
                        sup.stop(AMPLE).await;
                        w.note("stopped");
                    }
                }
            },
        );
        let sup = w
            .launch(
                builder.build(),
                [w.child("a", &[Fail(10)]), w.child("c", &[Linger(30)])],
            )
            .await;
        w.pass(100).await;
        assert_eq!(
            (w.times("stopped"), sup.state()),
            (vec![50], State::Stopped)
        );
        assert!(sup.child("a").is_none());
    });
}

#[test]
fn failures_queued_when_the_last_handle_goes_are_still_delivered() {
    simulate(async |w| {
        let world = w.clone();
        let builder = Supervisor::builder(w.runtime.clone()).on_failure_with(
            move |_: Supervisor, _: Failure| {
                world.note("reported");
                world.runtime.sleep(ms(1000))
            },
        );
        let sup = w.launch(builder.build(), failing(w, 3)).await;
        w.pass(10).await;
        drop(sup);
        w.pass(5000).await;
        assert_eq!(w.count("reported"), 3);
    });
}

#[test]
fn a_controller_has_the_same_callback() {
    simulate(async |w| {
        let builder = Controller::builder(w.runtime.clone()).on_failure_with(
            |app: Controller, failure: Failure| async move {
                if failure.name == "b" {
                    app.stop();
                    app.wait().await;
                }
            },
        );
        let app = w
            .boot(
                builder.build(),
                [w.service("a", &[Fail(10)]), w.service("b", &[Fail(20)])],
            )
            .await;
        assert_eq!((app.wait().await.failures().len(), w.now()), (2, 20));
    });
}

#[test]
fn the_queue_exists_only_from_the_first_call() {
    simulate(async |w| {
        let sup = w.supervise(failing(w, 20)).await;
        w.pass(100).await;
        assert!(sup.failures().try_recv().is_none());
        assert_eq!(sup.dropped_reports(), 0);
    });
}

#[test]
fn a_full_queue_drops_and_counts_the_newest_while_the_callback_gets_all() {
    simulate(async |w| {
        let sup = w.watch(failing(w, 20)).await;
        let receivers = [sup.failures(), sup.failures()];
        w.pass(100).await;
        assert_eq!(
            (sup.dropped_reports(), w.events(&["reported"]).len()),
            (4, 20)
        );
        for n in 0..16 {
            assert_eq!(*receivers[n % 2].try_recv().unwrap().name, n.to_string());
        }
        assert!(receivers[0].try_recv().is_none());
        sup.attach(w.child("late", &[Fail(0)])).unwrap();
        assert_eq!(
            (&*receivers[1].recv().await.name, sup.dropped_reports()),
            ("late", 4)
        );
    });
}

#[test]
fn a_dropped_recv_neither_loses_a_failure_nor_keeps_it_from_another_receiver() {
    simulate(async |w| {
        let sup = w.supervise([w.child("a", &[Fail(10)])]).await;
        let (first, second, world) = (sup.failures(), sup.failures(), w.clone());
        let mut given_up = Box::pin(first.recv());
        assert!(given_up.as_mut().now_or_never().is_none());
        w.runtime
            .spawn(async move { world.note(format!("got {}", second.recv().await.name)) });
        w.pass(20).await;
        drop(given_up);
        w.pass(0).await;
        assert_eq!(w.count("got a"), 1);
    });
}

#[test]
fn the_stream_ends_after_the_stop_but_recv_never_does() {
    simulate(async |w| {
        let sup = w.supervise(failing(w, 3)).await;
        let stream = sup.failures();
        w.pass(10).await;
        sup.stop(AMPLE).await;
        assert_eq!(stream.count().await, 3);
        assert!(sup.failures().recv().now_or_never().is_none());
    });
}

#[test]
fn a_waiting_stream_is_woken_by_the_stop() {
    simulate(async |w| {
        let sup = w.supervise([w.child("a", &[Linger(500)])]).await;
        let stream = sup.failures();
        drop(sup);
        assert_eq!((stream.count().await, w.now()), (0, 500));
    });
}

#[test]
fn the_root_can_wait_for_a_nested_callback_that_outlasts_the_stop() {
    simulate(async |w| {
        let world = w.clone();
        let alert = move |_| {
            let w = world.clone();
            async move {
                w.pass(500).await;
                w.note("alerted");
            }
        };
        let pool = Supervisor::builder(w.runtime.clone())
            .on_failure(alert)
            .build();
        pool.attach(w.child("a", &[Fail(0)])).unwrap();
        let app = w.control([Service::of("pool", pool)]).await;
        w.shut_down(&app).await;
        assert_eq!(w.now(), 0);
        app.monitor().delivered().await;
        assert_eq!((w.now(), w.count("alerted")), (500, 1));
    });
}
