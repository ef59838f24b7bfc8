//! `reconcile`: the children end up as the last wanted set says.

use std::ops::Range;

use crate::support::*;

/// More than a call applies before it returns.
const HUGE: usize = 60_000;

fn set(w: &World, wanted: &[(&str, u64, Act)]) -> Vec<Child> {
    wanted
        .iter()
        .map(|&(name, revision, act)| w.child(name, &[act]).revision(revision))
        .collect()
}

fn numbered(w: &World, names: Range<usize>, revision: u64) -> Vec<Child> {
    let run = || w.with(|_, cx| cx.cancelled().map(Ok));
    names
        .map(|n| Child::new(n.to_string(), run()).revision(revision))
        .collect()
}

fn names(sup: &Supervisor) -> Vec<Name> {
    sup.health().iter().map(|child| child.name).collect()
}

#[test]
fn it_adds_removes_replaces_and_leaves_the_rest_side_by_side() {
    simulate(async |w| {
        let before = [
            ("same", 1, Serve),
            ("failed", 1, Fail(0)),
            ("changed", 1, Linger(500)),
            ("gone", 1, Linger(500)),
        ];
        let sup = w.supervise(set(w, &before)).await;
        let after = [
            ("new", 1, Serve),
            ("changed", 2, Serve),
            ("failed", 1, Serve),
            ("same", 1, Serve),
        ];
        let done = sup.reconcile(set(w, &after), AMPLE).await.unwrap();
        assert_eq!(
            (&done.added[..], &done.removed[..], &done.replaced[..]),
            (
                &["new".into()][..],
                &["gone".into()][..],
                &["changed".into()][..]
            )
        );
        assert_eq!(done.unchanged, ["failed", "same"]);
        assert_eq!(
            done.to_string(),
            "1 added, 1 removed, 1 replaced, 2 unchanged"
        );
        assert_eq!((w.now(), done.is_clean()), (500, true));
        w.pass(0).await;
        let starts =
            ["same", "failed", "new", "changed"].map(|name| w.times(&format!("{name} start")));
        assert_eq!(starts, [vec![0], vec![0], vec![0], vec![0, 500]]);
        assert_eq!(status(&sup, "failed").state, ChildState::Failed);

        let again = sup.reconcile(set(w, &after), AMPLE).await.unwrap();
        assert_eq!(again.unchanged.len(), 4);
    });
}

#[test]
fn unclean_stops_share_one_budget_and_are_named() {
    simulate(async |w| {
        let before = [
            ("erring", 0, FailOnCancel),
            ("hung", 0, Hang),
            ("stuck", 0, Stuck(9000)),
        ];
        let sup = w.supervise(set(w, &before)).await;
        let wanted = || set(w, &[("stuck", 1, Serve)]);
        let done = sup.reconcile(wanted(), ms(1000)).await.unwrap();
        let expected = [
            ("erring", StopKind::Clean),
            ("hung", StopKind::Aborted),
            ("stuck", StopKind::Abandoned),
        ];
        assert_eq!((kinds(&done.unclean), w.now()), (expected.to_vec(), 1100));

        let again = sup.reconcile(wanted(), ms(1000)).await.unwrap();
        assert_eq!(
            (kinds(&again.unclean), w.now()),
            (expected[2..].to_vec(), 1100)
        );
        w.pass(10_000).await;
        assert_eq!(w.times("stuck start"), [0, 9000]);
    });
}

#[test]
fn a_bad_set_is_refused_whole() {
    simulate(async |w| {
        let sup = w.supervise(set(w, &[("old", 0, Serve)])).await;
        let bad_policy = w.child("b", &[Serve]).restart(retry().jitter(2.0));
        for (bad, says) in [
            (w.child("", &[Serve]), "empty"),
            (w.child("a", &[Serve]), "\"a\" is in the wanted set more"),
            (bad_policy, "jitter"),
        ] {
            let refused = sup.reconcile([w.child("a", &[Serve]), bad], AMPLE).await;
            assert_says(&refused.unwrap_err(), says);
        }
        w.pass(10).await;
        assert_eq!(
            (w.events(&[""]), names(&sup)),
            (vec!["old start".into()], vec!["old".into()])
        );
    });
}

#[test]
fn overlapping_calls_settle_on_the_last_set() {
    simulate(async |w| {
        let first = [
            ("a", 1, Linger(500)),
            ("b", 1, Linger(500)),
            ("c", 1, Linger(500)),
        ];
        let sup = w.supervise(set(w, &first)).await;
        drop(sup.reconcile(set(w, &[("a", 2, Hang), ("b", 2, Hang)]), AMPLE));
        let done = sup
            .reconcile(set(w, &[("a", 1, Serve), ("c", 1, Serve)]), AMPLE)
            .await
            .unwrap();
        assert_eq!(
            done.to_string(),
            "1 added, 1 removed, 1 replaced, 0 unchanged"
        );
        let mut left = names(&sup);
        left.sort();
        assert_eq!(left, ["a", "c"]);
        assert!(sup.stop(ms(10)).await.is_clean());
    });
}

#[test]
fn ten_thousand_are_in_place_when_the_call_returns() {
    simulate_seed(0, async |w| {
        let sup = w.supervise(numbered(w, 0..10_000, 0)).await;
        drop(sup.reconcile(numbered(w, 10_000..20_000, 0), AMPLE));
        let counts = sup.counts();
        assert_eq!(
            (
                counts.of(ChildState::Running),
                counts.of(ChildState::Stopping)
            ),
            (10_000, 10_000)
        );
    });
}

#[test]
fn later_calls_give_the_same_results_after_a_set_of_any_size() {
    for size in [10, HUGE] {
        simulate_seed(0, async |w| {
            let [taken, replaced, detached] = [3, 2, 1].map(|back| (size - back).to_string());
            let sup = w
                .supervise(set(w, &[("old", 0, Serve), ("kept", 0, Serve)]))
                .await;
            let first = sup.reconcile(numbered(w, 0..size, 1), AMPLE);
            assert_eq!(
                sup.counts().total() < size,
                size == HUGE,
                "the set is not huge enough"
            );

            sup.attach(w.child("extra", &[Serve])).unwrap();
            assert_says(
                &sup.attach(w.child(&taken, &[Serve])).unwrap_err(),
                "in use",
            );
            drop(sup.replace(w.child("kept", &[Serve]), AMPLE));
            // This one is gone again before the set gets to its name.
            let brief = w
                .child(&replaced, &[Finish(0)])
                .revision(7)
                .detach_when_done();
            drop(sup.replace(brief, AMPLE));
            assert_says(&sup.restart("old").unwrap_err(), "ended");
            assert_says(&sup.detach("nobody", AMPLE).await.unwrap_err(), "no unit");
            assert_eq!(sup.detach(&detached, AMPLE).await, Ok(()));

            let first = first.await.unwrap();
            assert_eq!(
                (first.added.len(), first.removed),
                (size, vec!["old".into(), "kept".into()])
            );
            w.pass(0).await;
            let present = ["old", &replaced, &detached, "extra", "kept"]
                .map(|name| sup.child(name).is_some());
            assert_eq!(
                (present, sup.counts().total()),
                ([false, false, false, true, true], size)
            );
        });
    }
}

#[test]
fn what_is_left_of_a_superseded_set_is_dropped() {
    simulate_seed(0, async |w| {
        let sup = w.supervise([]).await;
        let first = sup.reconcile(numbered(w, 0..HUGE, 1), AMPLE);
        let second = sup.reconcile(numbered(w, 0..3, 1), AMPLE);
        let (first, second) = (first.await.unwrap(), second.await.unwrap());
        assert_eq!((first.superseded, second.superseded), (true, false));
        assert_eq!(second.removed.len() + 3, first.added.len());
        w.pass(0).await;
        assert_eq!((w.count("59999 start"), sup.counts().total()), (0, 3));
    });
}

#[test]
fn a_huge_bad_set_changes_nothing_and_a_stop_drops_a_huge_good_one() {
    simulate_seed(0, async |w| {
        let sup = w.supervise([]).await;
        let mut bad = numbered(w, 0..HUGE, 0);
        bad.extend(numbered(w, 0..1, 0));
        let refused = sup.reconcile(bad, AMPLE).await;
        assert_eq!(
            (refused.err(), sup.counts().total()),
            (Some(Error::RepeatedName { name: "0".into() }), 0)
        );

        let cut_short = sup.reconcile(numbered(w, 0..HUGE / 2, 0), AMPLE);
        assert!(sup.stop(AMPLE).await.is_clean());
        assert_eq!(
            (w.holders(), cut_short.await.err()),
            (0, Some(Error::Stopped))
        );
        assert_eq!(sup.reconcile([], AMPLE).await.err(), Some(Error::Stopped));
    });
}
