//! Stopping one unit: the cancel, the abort and abandonment.

use crate::support::*;

/// A run that notes why it was cancelled and by when it must end, and then hangs.
fn inquisitive(w: &World) -> Child {
    Child::new(
        "a",
        w.with(|w, cx| async move {
            w.note(format!("{:?} {:?}", cx.stop_reason(), cx.deadline()));
            join(cx.cancelled(), cx.draining()).await;
            w.note(format!(
                "{:?} {:?}",
                cx.stop_reason(),
                cx.deadline().map(|at| w.millis_at(at))
            ));
            w.script(&[Hang])(cx).await
        }),
    )
}

#[test]
fn a_cancel_carries_its_reason_and_the_earliest_deadline() {
    for (timeout, budget, deadline) in [
        (None, 20_000, 20_000),
        (Some(1000), 2000, 1000),
        (Some(3000), 2000, 2000),
    ] {
        simulate(async |w| {
            let child = || match timeout {
                Some(time) => inquisitive(w).stop_timeout(ms(time)),
                None => inquisitive(w),
            };
            let (first, second) = join(w.supervise([child()]), w.supervise([child()])).await;
            let _ = join(first.detach("a", ms(budget)), second.stop(ms(budget))).await;
            assert_eq!(w.count("None None"), 2);
            assert_eq!(w.times(&format!("Some(Detach) Some({deadline})")), [0]);
            assert_eq!(w.times(&format!("Some(Shutdown) Some({deadline})")), [0]);
            assert_eq!(w.times("a end"), [deadline; 2]);
        });
    }
}

#[test]
fn a_stop_with_no_caller_has_the_units_timeout_or_the_owners_or_eight_seconds() {
    for (unit, owner, deadline) in [
        (None, None, 8000),
        (None, Some(3000), 3000),
        (Some(1000), Some(3000), 1000),
        (Some(5000), Some(3000), 5000),
        (Some(20_000), None, 20_000),
    ] {
        simulate(async |w| {
            let (mut child, mut builder) = (
                w.child("a", &[Hang]),
                Supervisor::builder(w.runtime.clone()),
            );
            if let Some(time) = unit {
                child = child.stop_timeout(ms(time));
            }
            if let Some(time) = owner {
                builder = builder.shutdown_timeout(ms(time));
            }
            drop(w.launch(builder.build(), [child]).await);
            w.pass(60_000).await;
            assert_eq!(w.times("a end"), [deadline]);
        });
    }
}

#[test]
fn each_child_is_aborted_at_its_own_deadline() {
    simulate(async |w| {
        let hang = |name: &str, time| w.child(name, &[Hang]).stop_timeout(ms(time));
        let sup = w
            .supervise([
                hang("a", 3000),
                hang("b", 1000),
                hang("c", 1050),
                hang("d", 9000),
            ])
            .await;
        let report = sup.stop(ms(5000)).await;
        for (name, deadline) in [("a", 3000), ("b", 1000), ("c", 1050), ("d", 5000)] {
            let stop = report
                .unclean()
                .iter()
                .find(|stop| stop.name == name)
                .unwrap();
            assert_eq!((stop.kind, stop.took), (StopKind::Aborted, ms(deadline)));
            assert_eq!(w.times(&format!("{name} end")), [deadline]);
        }
    });
}

#[test]
fn a_child_that_ignores_its_detach_is_dropped_and_its_siblings_go_on() {
    simulate(async |w| {
        let sup = w
            .supervise([w.child("a", &[Hang]), w.child("b", &[Serve])])
            .await;
        let error = sup.detach("a", ms(2000)).await.unwrap_err();
        assert!(matches!(&error, Error::DetachTimeout { name, name_free: true } if *name == "a"));
        assert_eq!(
            (w.times("a end"), w.now(), w.count("b cancel")),
            (vec![2000], 2000, 0)
        );
        sup.attach(w.child("a", &[Serve])).unwrap();
        assert!(sup.stop(AMPLE).await.is_clean());
    });
}

#[test]
fn a_child_holds_its_name_while_it_is_being_detached() {
    simulate(async |w| {
        let sup = w.supervise([w.child("a", &[Linger(500)])]).await;
        let detach = sup.detach("a", AMPLE);
        assert!(matches!(
            sup.attach(w.child("a", &[Serve])),
            Err(Error::NameInUse { .. })
        ));
        w.pass(500).await;
        sup.attach(w.child("a", &[Serve])).unwrap();
        assert_eq!((detach.await, w.now()), (Ok(()), 500));
        assert!(sup.child("a").is_some());
    });
}

#[test]
fn an_abandoned_child_holds_its_name_until_it_really_ends() {
    simulate(async |w| {
        let sup = w.supervise([w.child("a", &[Stuck(5000)])]).await;
        let result = sup.detach("a", ms(1000)).await;
        assert!(matches!(
            result,
            Err(Error::DetachTimeout {
                name_free: false,
                ..
            })
        ));
        assert_eq!(
            (w.now(), status(&sup, "a").state),
            (1100, ChildState::Abandoned)
        );
        assert!(matches!(
            sup.attach(w.child("a", &[Serve])),
            Err(Error::NameInUse { .. })
        ));
        assert!(matches!(
            sup.detach("a", ms(0)).await,
            Err(Error::DetachTimeout {
                name_free: false,
                ..
            })
        ));
        w.pass(4000).await;
        assert_eq!(w.times("a end"), [5000]);
        sup.attach(w.child("a", &[Serve])).unwrap();
    });
}

#[test]
fn each_confirmed_abort_gives_the_rest_another_100_ms() {
    simulate(async |w| {
        let sup = w
            .supervise(
                [("a", 1080), ("b", 1160), ("c", 1240), ("d", 5000)]
                    .map(|(name, time)| w.child(name, &[Stuck(time)])),
            )
            .await;
        let report = sup.stop(ms(1000)).await;
        let mut stops = kinds(report.unclean());
        stops.sort_by_key(|(name, _)| *name);
        assert_eq!(
            stops,
            [
                ("a", StopKind::Aborted),
                ("b", StopKind::Aborted),
                ("c", StopKind::Aborted),
                ("d", StopKind::Abandoned)
            ]
        );
        assert_eq!((w.now(), sup.state()), (1340, State::Stopped));
        w.pass(5000).await;
        assert_eq!(sup.stop(AMPLE).await.to_string(), report.to_string());
    });
}

#[test]
fn a_stop_reports_a_child_that_was_abandoned_earlier() {
    simulate(async |w| {
        let sup = w.supervise([w.child("a", &[Stuck(50_000)])]).await;
        sup.detach("a", ms(1000)).await.unwrap_err();
        assert_eq!(
            kinds(sup.stop(ms(1000)).await.unclean()),
            [("a", StopKind::Abandoned)]
        );
        assert!(w.now() <= 2200);
    });
}
