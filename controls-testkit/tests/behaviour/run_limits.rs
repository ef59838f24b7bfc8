//! Limits on a run's time, on the restarts of siblings, and on how many run at once.

use crate::support::*;

#[test]
fn a_run_past_its_time_limit_is_cancelled_then_aborted_and_has_failed() {
    for (act, ends) in [(Serve, 1000), (Hang, 1300)] {
        simulate(async |w| {
            let a = w.child("a", &[act]).run_timeout(ms(1000));
            let pool = w.watch([a.stop_timeout(ms(300))]).await;
            w.pass(5000).await;
            assert_eq!(w.times("a cancel"), [1000]);
            assert_eq!(w.times("a end"), [ends]);
            assert_eq!(w.count("a reported"), 1);
            assert_says(&status(&pool, "a").last_error.unwrap(), "1s");
        });
    }
}

#[test]
fn the_time_limit_of_a_periodic_unit_is_for_each_job() {
    simulate(async |w| {
        let job = Child::every("a", ms(1000), w.script(&[Finish(400)]));
        let pool = w.watch([job.run_timeout(ms(500))]).await;
        w.pass(3900).await;
        assert_eq!(w.times("a end"), [400, 1400, 2400, 3400]);
        assert!(status(&pool, "a").last_error.is_none());
    });
}

#[test]
fn past_its_restart_limit_a_supervisor_stops_and_says_why() {
    simulate(async |w| {
        let pool = Supervisor::builder(w.runtime.clone()).restart_limit(2, AMPLE);
        let children = [("a", 10), ("b", 20), ("c", 30)]
            .map(|(name, at)| w.child(name, &[Fail(at), Serve]).restart(retry()));
        let calm = w.child("calm", &[Serve]);
        let pool = w
            .launch(pool.build(), children.into_iter().chain([calm]))
            .await;
        w.pass(5000).await;
        assert_eq!(w.times("calm cancel"), [30]);
        let report = pool.stop(AMPLE).await;
        assert!(!report.is_clean());
        assert_eq!(&*report.over_restart_limit().unwrap().name, "c");
    });
}

#[test]
fn restarts_outside_the_window_do_not_count() {
    simulate(async |w| {
        let pool = Supervisor::builder(w.runtime.clone()).restart_limit(1, ms(500));
        let a = w.child("a", &[Fail(0), Fail(0), Fail(0), Serve]);
        let pool = w.launch(pool.build(), [a.restart(retry())]).await;
        w.pass(20_000).await;
        assert_eq!(w.count("a start"), 4);
        assert!(pool.stop(AMPLE).await.is_clean());
    });
}

#[test]
fn a_parent_decides_what_follows_a_restart_limit() {
    simulate(async |w| {
        let world = w.clone();
        let group = Generational::supervisor(w.runtime.clone(), move |runtime| {
            let group = Supervisor::builder(runtime).restart_limit(0, AMPLE).build();
            let act = if world.now() == 0 { Fail(100) } else { Serve };
            group.attach(world.child("a", &[act]).restart(retry()))?;
            group.attach(world.child("b", &[Serve]))?;
            Ok(group)
        });
        let parent = w.watch([group.child("group").restart(retry())]).await;
        w.pass(5000).await;
        assert_eq!(w.times("b start"), [0, 1100]);
        let error = status(&parent, "group").last_error.unwrap();
        assert_says(&format!("{error:#}"), "restart limit");
    });
}

#[test]
fn children_past_the_running_limit_wait_in_order() {
    simulate(async |w| {
        let pool = Supervisor::builder(w.runtime.clone())
            .max_running(2)
            .build();
        let jobs = [("a", 100), ("b", 250), ("c", 100), ("d", 100), ("e", 100)];
        let children = jobs.map(|(name, time)| w.child(name, &[Finish(time)]));
        let pool = w.launch(pool, children).await;
        assert_eq!(pool.counts().waiting(WaitReason::Capacity), 3);
        w.pass(1000).await;
        let starts = jobs.map(|(name, _)| w.times(&format!("{name} start"))[0]);
        assert_eq!(starts, [0, 0, 100, 200, 250]);
    });
}

#[test]
fn a_pause_or_a_backoff_makes_room_for_another_child() {
    simulate(async |w| {
        let pool = Supervisor::builder(w.runtime.clone())
            .max_running(1)
            .build();
        let a = w.child("a", &[Fail(100), Serve]).restart(retry());
        let pool = w.launch(pool, [a, w.child("b", &[Serve])]).await;
        w.pass(3000).await;
        pool.pause("b", AMPLE).await.unwrap();
        w.pass(0).await;
        assert_eq!(w.times("b start"), [100]);
        assert_eq!(w.times("a start"), [0, 3000]);
    });
}
