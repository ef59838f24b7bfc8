//! Trouble that would otherwise hide in a unit that is running.

use crate::support::*;

const SECOND: Duration = ms(1000);

#[test]
fn a_periodic_service_is_degraded_from_two_failed_jobs_until_one_succeeds() {
    simulate(async |w| {
        let job = w.with(|w, _| async move { w.probe(1000..5000)() });
        let app = w.control([Service::every("a", SECOND, job)]).await;
        for (wait, verdict) in [(1500, OK), (1000, DEGRADED), (2000, DEGRADED), (1000, OK)] {
            w.pass(wait).await;
            assert_eq!(verdicts(&app, "a").await, [verdict, OK, verdict]);
            assert_eq!(
                (service(&app, "a").in_trouble, gates(&app).await),
                (verdict == DEGRADED, [true; 3])
            );
        }
        assert_eq!(logged(&["INFO", "recovered", "unit=a"]).len(), 1);
    });
}

#[test]
fn a_periodic_child_with_a_policy_stays_in_trouble_while_its_next_job_runs() {
    simulate(async |w| {
        let job = w.script(&[Fail(40_000), Fail(40_000), Finish(40_000)]);
        let sup = w
            .supervise([Child::every("a", ms(100_000), job).restart(retry())])
            .await;
        w.pass(100_000).await;
        assert_eq!(
            (status(&sup, "a").state, sup.troubled().count()),
            (ChildState::Running, 1)
        );
        w.pass(30_000).await;
        assert_eq!(sup.troubled().count(), 0);
    });
}

#[test]
fn a_job_that_misses_two_turns_is_in_trouble() {
    for act in [Hang, Stuck(100_000), Finish(2500)] {
        simulate(async |w| {
            let app = w
                .control([Service::every("a", SECOND, w.script(&[act]))])
                .await;
            w.pass(1999).await;
            assert_eq!(verdicts(&app, "a").await, [OK; 3]);
            w.pass(1).await;
            assert_says(&error_of(&app.status().await, "a"), "still running");
            w.pass(600).await;
            assert_eq!(service(&app, "a").in_trouble, !matches!(act, Finish(_)));
        });
    }
}

#[test]
fn a_service_is_degraded_while_anything_beneath_it_is_in_trouble() {
    let nestings: [fn(&World, Supervisor) -> Service; 4] = [
        |_, pool| Service::of("pool", pool),
        |_, pool| Service::once("pool", |cx| async move { pool.run(cx).await }),
        |w, pool| Service::of("pool", w.controller([Service::of("inner", pool)])),
        |w, pool| {
            let outer = w.supervisor();
            outer.attach(Child::of("inner", pool)).unwrap();
            Service::of("pool", outer)
        },
    ];
    for nest in nestings {
        simulate(async |w| {
            let pool = w.supervisor();
            pool.attach(w.child("a", &[Fail(10)])).unwrap();
            let app = w.control([nest(w, pool.clone())]).await;
            assert_eq!(verdicts(&app, "pool").await, [OK; 3]);
            w.pass(10).await;
            assert_eq!(
                (verdicts(&app, "pool").await, gates(&app).await),
                ([DEGRADED, OK, DEGRADED], [true; 3])
            );
            pool.detach("a", AMPLE).await.unwrap();
            assert_eq!(verdicts(&app, "pool").await, [OK; 3]);
        });
    }
}

#[test]
fn a_supervisor_that_was_in_trouble_before_it_was_nested_shows_that() {
    simulate(async |w| {
        let pool = w.supervise([w.child("a", &[Fail(0)])]).await;
        let app = w.control([Service::of("pool", pool)]).await;
        assert_says(&error_of(&app.status().await, "pool"), "1 failed");
    });
}
