//! Every call on a supervisor, in every state.

use crate::support::*;

/// A supervisor in `state` with one child, "a", that takes a second to stop.
async fn supervisor_in(w: &World, state: State) -> Supervisor {
    let sup = w.supervisor();
    sup.attach(w.child("a", &[Linger(1000)])).unwrap();
    if state != State::New {
        sup.start().unwrap();
    }
    w.pass(0).await;
    match state {
        State::Stopping => drop(sup.stop(AMPLE)),
        State::Stopped => drop(sup.stop(AMPLE).await),
        _ => {}
    }
    assert_eq!(sup.state(), state);
    sup
}

#[test]
fn attach_keeps_launches_or_refuses_by_state() {
    for (state, result, child, runs) in [
        (State::New, Ok(()), Some(ChildState::Pending), 0),
        (State::Running, Ok(()), Some(ChildState::Running), 1),
        (State::Stopping, Err(Error::Stopped), None, 0),
        (State::Stopped, Err(Error::Stopped), None, 0),
    ] {
        simulate(async |w| {
            let sup = supervisor_in(w, state).await;
            assert_eq!(sup.attach(w.child("b", &[Serve])), result);
            w.pass(0).await;
            assert_eq!(sup.child("b").map(|b| b.state), child);
            assert_eq!(w.count("b start"), runs);
        });
    }
}

#[test]
fn start_launches_once_and_never_after_a_stop() {
    for (state, result, after) in [
        (State::New, Ok(()), State::Running),
        (State::Running, Ok(()), State::Running),
        (State::Stopping, Err(Error::Stopped), State::Stopping),
        (State::Stopped, Err(Error::Stopped), State::Stopped),
    ] {
        simulate(async |w| {
            let sup = supervisor_in(w, state).await;
            assert_eq!(sup.start(), result);
            w.pass(0).await;
            assert_eq!((sup.state(), w.count("a start")), (after, 1));
        });
    }
}

#[test]
fn start_spawns_in_attach_order() {
    simulate(async |w| {
        let sup = w.supervisor();
        for name in ["zulu", "gone", "alfa"] {
            sup.attach(w.child(name, &[Serve])).unwrap();
        }
        sup.detach("gone", AMPLE).await.unwrap();
        sup.attach(w.child("mike", &[Serve])).unwrap();
        sup.start().unwrap();
        let names = ["zulu", "alfa", "mike"];
        let labels = w.executor.labels();
        let spawned: Vec<_> = labels
            .iter()
            .filter_map(|label| names.into_iter().find(|name| label.contains(name)))
            .collect();
        assert_eq!(spawned, names);
    });
}

#[test]
fn detach_waits_only_for_a_child_that_is_running() {
    for (state, wait, cancels) in [
        (State::New, 0, 0),
        (State::Running, 1000, 1),
        (State::Stopping, 1000, 1),
        (State::Stopped, 0, 1),
    ] {
        simulate(async |w| {
            let sup = supervisor_in(w, state).await;
            let began = w.now();
            assert_eq!(sup.detach("a", AMPLE).await, Ok(()));
            assert_eq!((w.now() - began, w.count("a cancel")), (wait, cancels));
            assert!(sup.child("a").is_none() && sup.health().is_empty());
            assert_eq!(w.holders(), 0);
        });
    }
}

#[test]
fn stop_ends_in_stopped_permanently() {
    for (state, wait, runs) in [
        (State::New, 0, 0),
        (State::Running, 1000, 1),
        (State::Stopping, 1000, 1),
        (State::Stopped, 0, 1),
    ] {
        simulate(async |w| {
            let sup = supervisor_in(w, state).await;
            let began = w.now();
            assert!(sup.stop(AMPLE).await.is_clean());
            assert_eq!((w.now() - began, sup.state()), (wait, State::Stopped));
            assert_eq!(sup.start(), Err(Error::Stopped));
            w.pass(0).await;
            assert_eq!(
                (w.count("a start"), w.count("a end"), w.holders()),
                (runs, runs, 0)
            );
        });
    }
}

#[test]
fn readiness_and_health_follow_the_state() {
    for (state, readiness, child) in [
        (State::New, Err(Error::NotStarted), ChildState::Pending),
        (State::Running, Ok(()), ChildState::Running),
        (State::Stopping, Err(Error::Stopped), ChildState::Stopping),
        (State::Stopped, Err(Error::Stopped), ChildState::Stopped),
    ] {
        simulate(async |w| {
            let sup = supervisor_in(w, state).await;
            w.pass(0).await;
            assert_eq!(sup.readiness(), readiness);
            assert_eq!(status(&sup, "a").state, child);
            assert_eq!(
                sup.health().iter().map(|a| a.state).collect::<Vec<_>>(),
                [child]
            );
        });
    }
}

#[test]
fn a_supervisor_stays_ready_when_every_child_has_failed() {
    simulate(async |w| {
        let sup = w
            .supervise([w.child("a", &[Fail(0)]), w.child("b", &[Crash(0)])])
            .await;
        assert!(
            sup.health()
                .iter()
                .all(|child| child.state == ChildState::Failed)
        );
        assert_eq!((sup.state(), sup.readiness()), (State::Running, Ok(())));
        sup.stop(AMPLE).await;
        let last_known = status(&sup, "a");
        assert_eq!(last_known.state, ChildState::Failed);
        assert!(last_known.last_error.unwrap().is::<Boom>());
    });
}

#[test]
fn health_is_a_snapshot_in_attach_order() {
    simulate(async |w| {
        let sup = w
            .supervise(["c", "a", "b"].map(|name| w.child(name, &[Serve])))
            .await;
        sup.detach("c", AMPLE).await.unwrap();
        sup.attach(w.child("c", &[Serve])).unwrap();
        w.pass(0).await;
        let health = sup.health();
        sup.stop(AMPLE).await;
        assert_eq!(
            health
                .iter()
                .map(|child| child.name.to_string())
                .collect::<Vec<_>>(),
            ["a", "b", "c"]
        );
        assert!(
            health
                .iter()
                .all(|child| child.state == ChildState::Running)
        );
    });
}

#[test]
fn children_stop_side_by_side_and_the_slowest_sets_the_time() {
    simulate(async |w| {
        let sup = w
            .supervise([
                w.child("a", &[Linger(3000)]),
                w.child("b", &[Linger(2000)]),
                w.child("c", &[Serve]),
            ])
            .await;
        let report = sup.stop(AMPLE).await;
        assert_eq!(
            (w.now(), report.stopped(), report.is_clean()),
            (3000, 3, true)
        );
        for cancel in ["a cancel", "b cancel", "c cancel"] {
            assert_eq!(w.times(cancel), [0]);
        }
    });
}

#[test]
fn two_stops_share_the_earlier_deadline_and_one_report() {
    for (first, second, deadline) in [(5000, 1000, 1500), (2000, 9000, 2000)] {
        simulate(async |w| {
            let sup = w.supervise([w.child("a", &[Hang])]).await;
            let first = sup.stop(ms(first));
            w.pass(500).await;
            let (first, second) = join(first, sup.stop(ms(second))).await;
            assert_eq!((w.now(), w.times("a end")), (deadline, vec![deadline]));
            for report in [first, second, sup.stop(AMPLE).await] {
                assert_eq!(
                    (kinds(report.unclean()), report.stopped()),
                    (vec![("a", StopKind::Aborted)], 1)
                );
            }
        });
    }
}

#[test]
fn detach_and_stop_take_effect_though_their_futures_are_dropped() {
    simulate(async |w| {
        let sup = w
            .supervise([w.child("a", &[Hang]), w.child("b", &[Hang])])
            .await;
        drop(sup.detach("a", ms(1000)));
        w.pass(1000).await;
        assert_eq!(w.times("a end"), [1000]);
        assert!(sup.child("a").is_none());
        let mut stop = Box::pin(sup.stop(ms(1000)));
        assert!(stop.as_mut().now_or_never().is_none());
        drop(stop);
        w.pass(1000).await;
        assert_eq!(
            (w.times("b end"), sup.state()),
            (vec![2000], State::Stopped)
        );
    });
}

#[test]
fn stop_waits_for_a_child_that_is_being_detached() {
    simulate(async |w| {
        let sup = w.supervise([w.child("a", &[Hang])]).await;
        let (detached, _) = join(sup.detach("a", AMPLE), sup.stop(ms(1000))).await;
        assert!(matches!(
            detached,
            Err(Error::DetachTimeout {
                name_free: true,
                ..
            })
        ));
        assert_eq!((w.now(), w.times("a end")), (1000, vec![1000]));
    });
}

#[test]
fn a_launched_child_gets_its_first_run_though_stopped_before_its_first_poll() {
    simulate(async |w| {
        let sup = w.supervise([]).await;
        sup.attach(w.child("a", &[Serve]).on_stop(w.hook(Finish(0))))
            .unwrap();
        assert!(sup.stop(AMPLE).await.is_clean());
        assert_eq!(
            (w.count("a start"), w.count("a cancel"), w.count("a hook")),
            (1, 1, 1)
        );
    });
}

#[test]
fn detaching_one_child_spends_nothing_of_its_siblings() {
    simulate(async |w| {
        let sup = w
            .watch(["a", "b"].map(|name| {
                w.child(name, &[Serve])
                    .restart(RestartPolicy::always().max_restarts(1))
            }))
            .await;
        sup.detach("a", AMPLE).await.unwrap();
        w.pass(60_000).await;
        let b = status(&sup, "b");
        assert_eq!(
            (sup.state(), b.state, b.restarts),
            (State::Running, ChildState::Running, 0)
        );
        assert_eq!(
            (
                w.count("a start"),
                w.count("b cancel"),
                w.count("a reported")
            ),
            (1, 0, 0)
        );
    });
}
