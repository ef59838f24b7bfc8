//! When a unit runs again, and when it does not.

use crate::support::*;

/// Checks when a child, and then a service, starts in its first ten minutes.
#[track_caller]
fn assert_starts(policy: RestartPolicy, acts: &[Act], starts: &[u64]) {
    simulate(async |w| {
        let _sup = w
            .supervise([w.child("child", acts).restart(policy.clone())])
            .await;
        let _app = w
            .control([w.service("service", acts).restart(policy.clone())])
            .await;
        w.pass(600_000).await;
        assert_eq!(w.times("child start"), starts, "{policy:?}");
        assert_eq!(w.times("service start"), starts, "{policy:?}");
    });
}

#[test]
fn max_restarts_allows_one_more_run_than_its_number() {
    assert_starts(retry().max_restarts(0), &[Fail(0)], &[0]);
    assert_starts(retry().max_restarts(2), &[Fail(0)], &[0, 1000, 3000]);
}

#[test]
fn the_default_backoff_doubles_from_one_second_to_thirty() {
    let starts = [0, 1, 3, 7, 15, 31, 61, 91].map(|seconds| seconds * 1000);
    assert_starts(retry().max_restarts(7), &[Fail(0)], &starts);
}

#[test]
fn the_backoff_grows_by_its_multiplier_up_to_its_maximum() {
    for (multiplier, starts) in [
        (1.0, [0, 100, 200, 300]),
        (1.5, [0, 100, 250, 475]),
        (3.0, [0, 100, 400, 900]),
        (f64::MAX, [0, 100, 600, 1100]),
    ] {
        assert_starts(
            retry()
                .backoff(ms(100), ms(500))
                .multiplier(multiplier)
                .max_restarts(3),
            &[Fail(0)],
            &starts,
        );
    }
}

#[test]
fn a_long_enough_run_resets_the_count_and_the_backoff() {
    let twice = || retry().max_restarts(2);
    assert_starts(
        twice(),
        &[Fail(0), Fail(0), Fail(30_000), Fail(0)],
        &[0, 1000, 3000, 34_000, 36_000],
    );
    assert_starts(
        twice(),
        &[Fail(0), Fail(0), Fail(29_999), Fail(0)],
        &[0, 1000, 3000],
    );
    assert_starts(
        twice().reset_after(ms(500)),
        &[Fail(0), Fail(500), Fail(0)],
        &[0, 1000, 2500, 4500],
    );
}

#[test]
fn time_in_backoff_resets_nothing() {
    assert_starts(
        retry().reset_after(ms(500)).max_restarts(2),
        &[Fail(0)],
        &[0, 1000, 3000],
    );
}

#[test]
fn at_most_counts_restarts_in_a_sliding_window() {
    let limit = |n| retry().backoff(ms(100), ms(100)).at_most(n, ms(10_000));
    assert_starts(limit(0), &[Fail(0)], &[0]);
    assert_starts(limit(2), &[Fail(0)], &[0, 100, 200]);
    assert_starts(limit(2).reset_after(ms(50)), &[Fail(100)], &[0, 200, 400]);
    // The first restart leaves the window, but the second and third straddle a fixed one.
    assert_starts(
        limit(2),
        &[Fail(0), Fail(9000), Fail(2000), Fail(0)],
        &[0, 100, 9200, 11_300],
    );
}

#[test]
fn zero_and_endless_restart_settings_mean_now_and_never() {
    let twice = || retry().max_restarts(2);
    assert_starts(twice().backoff(ms(0), ms(0)), &[Fail(0)], &[0, 0, 0]);
    assert_starts(
        twice().backoff(ms(0), Duration::MAX),
        &[Fail(0)],
        &[0, 0, 100],
    );
    assert_starts(
        twice().backoff(ms(1000), Duration::MAX),
        &[Fail(0)],
        &[0, 1000, 3000],
    );
    assert_starts(
        twice().reset_after(Duration::MAX),
        &[Fail(100_000)],
        &[0, 101_000, 203_000],
    );
    assert_starts(
        retry().at_most(1, Duration::MAX),
        &[Fail(100_000)],
        &[0, 101_000],
    );
}

#[test]
fn no_policy_means_no_restart() {
    simulate(async |w| {
        let _sup = w.watch([w.child("a", &[Fail(0)])]).await;
        w.pass(600_000).await;
        assert_eq!(w.events(&["a "]), ["a start", "a end", "a reported"]);
    });
}

#[test]
fn restarts_are_unlimited_by_default_and_the_backoff_never_overflows() {
    simulate(async |w| {
        let sup = w
            .supervise([w
                .child("a", &[Fail(0)])
                .restart(retry().backoff(ms(10), ms(10)))])
            .await;
        w.pass(12_005).await;
        assert_eq!(
            (w.count("a start"), status(&sup, "a").state),
            (1201, ChildState::Backoff)
        );
    });
}

#[test]
fn always_restarts_a_finished_child_on_the_same_backoff_and_budget() {
    simulate(async |w| {
        let policy = RestartPolicy::always().jitter(0.0).max_restarts(2);
        let _sup = w
            .supervise([
                w.child("a", &[Finish(0), Fail(0), Finish(0)])
                    .restart(policy.clone()),
                w.child("b", &[FailForGood(0)]).restart(policy),
            ])
            .await;
        w.pass(60_000).await;
        assert_eq!(
            (w.times("a start"), w.times("b start")),
            (vec![0, 1000, 3000], vec![0])
        );
    });
}

#[test]
fn two_runs_never_overlap() {
    simulate(async |w| {
        let _sup = w
            .supervise([w
                .child("a", &[Fail(0), Crash(0), Fail(5)])
                .restart(retry().backoff(ms(0), ms(0)).max_restarts(39))])
            .await;
        w.pass(1000).await;
        assert_eq!(w.events(&["a "]), ["a start", "a end"].repeat(40));
    });
}

#[test]
fn restarts_count_the_units_whole_life() {
    simulate(async |w| {
        let sup = w
            .supervise([w
                .child("a", &[Fail(0), Fail(30_000), Fail(30_000), Fail(0)])
                .restart(retry().max_restarts(1))])
            .await;
        assert_eq!(
            (
                sup.failures().recv().await.restarts,
                status(&sup, "a").restarts
            ),
            (3, 3)
        );
    });
}

#[test]
fn a_cancel_ends_a_backoff_at_once_with_no_new_run() {
    simulate(async |w| {
        let slow = || retry().backoff(AMPLE, AMPLE);
        let sup = w
            .watch(["a", "b"].map(|name| w.child(name, &[Fail(0)]).restart(slow())))
            .await;
        let app = w
            .control([w.service("c", &[Fail(0)]).restart(slow())])
            .await;
        assert_eq!(status(&sup, "a").state, ChildState::Backoff);
        sup.detach("a", AMPLE).await.unwrap();
        assert!(sup.stop(AMPLE).await.is_clean());
        w.shut_down(&app).await;
        assert_eq!(w.now(), 0);
        w.pass(120_000).await;
        assert_eq!(w.events(&["start", "reported"]).len(), 3);
    });
}

/// When each of 100 children, shared between two supervisors, first restarts.
fn first_retries(seed: u64, policy: &RestartPolicy) -> Vec<u64> {
    simulate_seed(seed, async |w| {
        let child = |n| {
            w.child(&format!("{n}"), &[Fail(0), Serve])
                .restart(policy.clone())
        };
        let _owners = (
            w.supervise((0..50).map(child)).await,
            w.supervise((50..100).map(child)).await,
        );
        w.pass(1000).await;
        (0..100)
            .map(|n| w.times(&format!("{n} start"))[1])
            .collect()
    })
}

#[test]
fn jitter_spreads_delays_below_the_backoff_and_repeats_for_a_seed() {
    for (policy, least) in [
        (RestartPolicy::on_failure(), 800),
        (retry().jitter(0.5), 500),
        (retry().jitter(1.0), 0),
    ] {
        let delays = first_retries(1, &policy);
        let quarter = (1000 - least) / 4;
        assert!(delays.iter().all(|delay| (least..=1000).contains(delay)));
        assert!(delays.iter().any(|&delay| delay < least + quarter));
        assert!(delays.iter().any(|&delay| delay > 1000 - quarter));
        assert_ne!(delays[..50], delays[50..]);
        assert_eq!(delays, first_retries(1, &policy));
        assert_ne!(delays, first_retries(2, &policy));
    }
}

#[test]
fn a_hundred_children_recover_from_a_shared_outage() {
    simulate(async |w| {
        let connect = |w: World, cx| w.script(&[if w.now() < 2000 { Fail(0) } else { Serve }])(cx);
        let sup = w
            .supervise((0..100).map(|n| {
                Child::new(format!("{n}"), w.with(connect)).restart(RestartPolicy::on_failure())
            }))
            .await;
        w.pass(3000).await;
        assert!(
            sup.health()
                .iter()
                .all(|child| (child.state, child.restarts) == (ChildState::Running, 2))
        );
    });
}

#[test]
fn a_policy_of_never_replaces_an_earlier_one_and_suits_a_once_unit() {
    simulate(async |w| {
        let never = RestartPolicy::never;
        let once = Child::once("b", w.script(&[Fail(0)])).restart(never());
        let sup = w
            .supervise([
                w.child("a", &[Fail(0)]).restart(retry()).restart(never()),
                once,
            ])
            .await;
        assert_eq!(sup.counts().of(ChildState::Failed), 2);
    });
}
