//! The limit on starts, ending backoffs, and listing the children in trouble.

use crate::support::*;

fn limited(w: &World, starts: u32, period: u64) -> Supervisor {
    Supervisor::builder(w.runtime.clone())
        .start_limit(starts, ms(period))
        .build()
}

fn starts<const N: usize>(w: &World, names: [&str; N]) -> [Vec<u64>; N] {
    names.map(|name| w.times(&format!("{name} start")))
}

fn patient() -> RestartPolicy {
    retry().backoff(ms(100_000), ms(400_000))
}

#[test]
fn first_runs_and_restarts_share_the_limit_in_the_order_of_asking() {
    simulate(async |w| {
        let a = w
            .child("a", &[Fail(0), Serve])
            .restart(retry().backoff(ms(10), ms(10)));
        let sup = w
            .launch(limited(w, 1, 1000), [a, w.child("b", &[Serve])])
            .await;
        w.pass(20).await;
        sup.attach(w.child("c", &[Serve])).unwrap();
        let states = ["a", "b", "c"].map(|name| status(&sup, name).state);
        assert_eq!(
            states,
            [
                ChildState::Backoff,
                ChildState::Pending,
                ChildState::Pending
            ]
        );
        w.pass(10_000).await;
        assert_eq!(
            starts(w, ["a", "b", "c"]),
            [vec![0, 2000], vec![1000], vec![3000]]
        );
    });
}

#[test]
fn the_period_slides() {
    simulate(async |w| {
        let sup = w
            .launch(limited(w, 2, 1000), [w.child("a", &[Serve])])
            .await;
        w.pass(900).await;
        for name in ["b", "c", "d"] {
            sup.attach(w.child(name, &[Serve])).unwrap();
        }
        w.pass(5000).await;
        assert_eq!(
            starts(w, ["a", "b", "c", "d"]),
            [[0], [900], [1000], [1900]]
        );
    });
}

#[test]
fn a_detach_or_a_stop_ends_the_wait_at_once_and_spends_no_turn() {
    simulate(async |w| {
        let a = w
            .child("a", &[Fail(0)])
            .restart(retry().backoff(ms(0), ms(0)));
        let rest = ["b", "c", "d"].map(|name| w.child(name, &[Serve]));
        let sup = w
            .launch(limited(w, 1, 1000), [a].into_iter().chain(rest))
            .await;
        assert_eq!(sup.detach("b", AMPLE).await, Ok(()));
        w.pass(1500).await;
        assert!(sup.stop(AMPLE).await.is_clean());
        assert_eq!((w.now(), w.holders()), (1500, 0));
        assert_eq!(
            starts(w, ["a", "b", "c", "d"]),
            [vec![0], vec![], vec![1000], vec![]]
        );
    });
}

#[test]
fn a_turn_that_was_never_used_goes_to_the_next() {
    simulate(async |w| {
        let sup = w.launch(limited(w, 1, 1000), []).await;
        for name in ["a", "b"] {
            sup.attach(w.child(name, &[Serve])).unwrap();
        }
        drop(sup.detach("a", AMPLE));
        w.pass(0).await;
        assert_eq!(starts(w, ["a", "b"]), [vec![], vec![0]]);
    });
}

#[test]
fn a_limit_of_no_starts_is_refused() {
    simulate(async |w| assert_says(&limited(w, 0, 1000).start().unwrap_err(), "start_limit"));
}

#[test]
fn one_backoff_can_be_ended_and_the_next_still_grows() {
    simulate(async |w| {
        let failing = ["a", "b"].map(|name| w.child(name, &[Fail(0)]).restart(patient()));
        let sup = w
            .supervise(failing.into_iter().chain([w.child("well", &[Serve])]))
            .await;
        w.pass(50).await;
        assert_eq!(
            (sup.retry_now("a"), sup.retry_now("well")),
            (Ok(true), Ok(false))
        );
        assert_eq!(
            sup.retry_now("x"),
            Err(Error::UnknownName { name: "x".into() })
        );
        w.pass(250_000).await;
        assert_eq!(
            starts(w, ["a", "b", "well"]),
            [vec![0, 50, 200_050], vec![0, 100_000], vec![0]]
        );
    });
}

#[test]
fn ending_all_backoffs_respects_the_limit() {
    simulate_seed(0, async |w| {
        let run = || {
            w.with(|w, cx| {
                w.note(format!("attempt {}", cx.attempt()));
                async { Err(Boom::boxed()) }
            })
        };
        let fleet = (0..1000).map(|n| Child::new(n.to_string(), run()).restart(patient()));
        let sup = w.launch(limited(w, 400, 1000), fleet).await;
        w.pass(10_000).await;
        sup.retry_all_now();
        w.pass(10_000).await;
        let expected = [[10_000; 400].as_slice(), &[11_000; 400], &[12_000; 200]].concat();
        assert_eq!((w.times("attempt 2"), w.count("attempt 3")), (expected, 0));
    });
}

#[test]
fn only_the_children_in_trouble_are_listed_in_attach_order() {
    simulate_seed(0, async |w| {
        let fleet = (0..1800).map(|n| match n % 3 {
            0 => w.child(&n.to_string(), &[Serve]),
            1 => w.child(&n.to_string(), &[Fail(0)]),
            _ => w
                .child(&n.to_string(), &[Fail(0), Fail(0), Serve])
                .restart(retry()),
        });
        let sup = w.supervise(fleet).await;
        let troubled = || {
            sup.troubled()
                .map(|child| child.name.parse::<usize>().unwrap())
        };
        w.pass(1500).await;
        assert!(troubled().eq((0..1800).filter(|n| n % 3 != 0)));
        w.pass(5000).await;
        sup.detach("1", AMPLE).await.unwrap();
        assert!(troubled().eq((4..1800).step_by(3)));
    });
}

#[test]
fn a_nested_supervisor_that_cannot_start_fails_its_unit() {
    simulate(async |w| {
        let sup = w.supervise([Child::of("inner", limited(w, 0, 1000))]).await;
        assert_says(&status(&sup, "inner").last_error.unwrap(), "start_limit");
    });
}
