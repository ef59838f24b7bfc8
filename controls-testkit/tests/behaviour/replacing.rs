//! `replace`: the old child and the new never overlap, and the latest wish wins.

use crate::support::*;

/// A child named "a" that notes "LABEL start" and "LABEL end".
fn version(w: &World, label: &'static str, linger: u64) -> Child {
    let run = w.with(move |w, cx| async move {
        w.note(format!("{label} start"));
        let _end = OnDrop(|| w.note(format!("{label} end")));
        cx.cancelled().await;
        w.note(format!("{label} {}", cx.stop_reason().unwrap()));
        cx.sleep(ms(linger)).await;
        Ok(())
    });
    Child::new("a", run)
}

#[test]
fn the_new_child_starts_once_the_old_one_is_gone() {
    simulate(async |w| {
        let sup = w.supervise([version(w, "v1", 300)]).await;
        let old = status(&sup, "a").id;
        assert_eq!(sup.replace(version(w, "v2", 0), AMPLE).await, Ok(()));
        assert_ne!(status(&sup, "a").id, old);
        w.pass(0).await;
        assert_eq!(
            w.events(&["v"]),
            ["v1 start", "v1 replace", "v1 end", "v2 start"]
        );
        assert_eq!(w.times("v2 start"), [300]);
    });
}

#[test]
fn with_no_namesake_it_attaches_and_before_the_start_it_swaps() {
    simulate(async |w| {
        let sup = w.supervisor();
        for label in ["v1", "v2"] {
            assert_eq!(sup.replace(version(w, label, 0), AMPLE).await, Ok(()));
        }
        assert_eq!((sup.counts().of(ChildState::Pending), w.holders()), (1, 1));
        let _sup = w.launch(sup, []).await;
        assert_eq!(w.events(&["v"]), ["v2 start"]);
    });
}

#[test]
fn of_several_that_wait_only_the_latest_runs_even_if_no_future_is_awaited() {
    simulate(async |w| {
        let sup = w.supervise([version(w, "v1", 300)]).await;
        for label in ["v2", "v3", "v4"] {
            drop(sup.replace(version(w, label, 0), AMPLE));
        }
        w.pass(1000).await;
        assert_eq!(w.events(&["start"]), ["v1 start", "v4 start"]);
    });
}

#[test]
fn a_child_that_is_aborted_or_abandoned_is_reported_and_never_overlapped() {
    for (act, name_free, answered, started) in
        [(Hang, true, 1000, 1000), (Stuck(9000), false, 1100, 9000)]
    {
        simulate(async |w| {
            let sup = w.supervise([w.child("a", &[act])]).await;
            let replaced = sup.replace(version(w, "v2", 0), ms(1000)).await;
            assert_eq!(
                (replaced, w.now()),
                (
                    Err(Error::DetachTimeout {
                        name: "a".into(),
                        name_free
                    }),
                    answered
                )
            );
            w.pass(10_000).await;
            assert_eq!(w.events(&["a end", "v2"]), ["a end", "v2 start"]);
            assert_eq!(w.times("v2 start"), [started]);
        });
    }
}

#[test]
fn a_failed_child_is_replaced_at_once_with_a_clean_record() {
    simulate(async |w| {
        let sup = w.supervise([w.child("a", &[Fail(0)])]).await;
        drop(sup.replace(version(w, "v2", 0), AMPLE));
        let new = status(&sup, "a");
        assert_eq!(
            (new.state, new.last_error.is_none()),
            (ChildState::Running, true)
        );
    });
}

#[test]
fn a_detach_by_name_calls_a_replacement_off_and_one_by_id_does_not() {
    for by_id in [false, true] {
        simulate(async |w| {
            let sup = w.supervise([version(w, "v1", 300)]).await;
            let old = if by_id {
                Target::from(status(&sup, "a").id)
            } else {
                "a".into()
            };
            drop(sup.replace(version(w, "v2", 0), AMPLE));
            assert_eq!(sup.detach(old, AMPLE).await, Ok(()));
            w.pass(0).await;
            assert_eq!(
                (w.count("v2 start"), sup.child("a").is_some()),
                (usize::from(by_id), by_id)
            );
        });
    }
}

#[test]
fn a_stop_drops_a_replacement_that_waits() {
    for (act, holders) in [(Linger(300), 0), (Stuck(9000), 2)] {
        simulate(async |w| {
            let sup = w.supervise([w.child("a", &[act])]).await;
            drop(sup.replace(version(w, "v2", 0), AMPLE));
            sup.stop(ms(1000)).await;
            assert_eq!(w.holders(), holders);
            assert_eq!(
                sup.replace(version(w, "v3", 0), AMPLE).await,
                Err(Error::Stopped)
            );
            w.pass(10_000).await;
            assert!(w.events(&["v"]).is_empty());
        });
    }
}

#[test]
fn an_invalid_replacement_leaves_the_old_child_running() {
    simulate(async |w| {
        let sup = w.supervise([version(w, "v1", 0)]).await;
        let refused = sup
            .replace(version(w, "v2", 0).restart(retry().jitter(2.0)), AMPLE)
            .await;
        assert!(matches!(refused, Err(Error::InvalidPolicy { .. })));
        w.pass(10).await;
        assert_eq!(w.events(&["v"]), ["v1 start"]);
    });
}
