//! What an owner was given is stopped, whether or not its unit ran.

use crate::support::*;

fn cleanup(w: &World, name: &str) -> Service {
    Service::cleanup(name, w.hook(Finish(10)))
}

#[test]
fn cleanups_run_in_order_when_the_stop_comes_before_the_start() {
    simulate(async |w| {
        let api = w.service("api", &[Serve]).on_stop(w.hook(Finish(0)));
        let app = w.controller([cleanup(w, "a"), api, cleanup(w, "b")]);
        assert!(w.shut_down(&app).await.is_clean());
        assert_eq!(
            (w.events(&["start", "hook"]), w.now()),
            (vec!["b hook".into(), "a hook".into()], 20)
        );
    });
}

#[test]
fn a_cleanup_runs_when_its_controller_is_dropped_unstarted() {
    simulate(async |w| {
        drop(w.controller([cleanup(w, "a")]));
        w.pass(0).await;
        assert_eq!(w.count("a hook"), 1);
    });
}

#[test]
fn a_cleanup_gets_its_turn_whatever_became_of_its_dependency() {
    for act in [Fail(10), Hang] {
        simulate(async |w| {
            let migrate = w.setup("migrate", &[act]).stop_timeout(ms(0));
            let app = w
                .control([migrate, cleanup(w, "a").depends_on("migrate")])
                .await;
            w.pass(1000).await;
            w.shut_down(&app).await;
            assert_eq!(w.times("a hook"), [1000]);
        });
    }
}

#[test]
fn a_running_supervisor_is_stopped_though_its_service_never_ran() {
    for starts in [false, true] {
        simulate(async |w| {
            let pool = w.supervise([w.child("worker", &[Linger(10)])]).await;
            let service = Service::of("pool", pool.clone()).on_stop(w.hook(Finish(0)));
            let app = w.controller([service]);
            if starts {
                app.start().unwrap();
            }
            assert!(w.shut_down(&app).await.is_clean());
            assert_eq!(
                (pool.state(), w.times("worker end"), w.count("pool hook")),
                (State::Stopped, vec![10], 0)
            );
        });
    }
}

#[test]
fn the_unclean_stop_of_an_owner_that_never_ran_as_a_unit_is_reported() {
    simulate(async |w| {
        let inner = w.control([w.service("hangs", &[Hang])]).await;
        let sup = w.supervisor();
        sup.attach(Child::of("inner", inner.clone())).unwrap();
        assert!(!sup.stop(ms(100)).await.is_clean());
        assert_eq!(
            (inner.state(), w.times("hangs end")),
            (State::Stopped, vec![100])
        );
    });
}

#[test]
fn a_replacement_that_is_called_off_is_stopped() {
    for by_stop in [false, true] {
        simulate(async |w| {
            let pool = w.supervise([w.child("worker", &[Serve])]).await;
            let sup = w.supervise([w.child("a", &[Linger(100)])]).await;
            drop(sup.replace(Child::of("a", pool.clone()), AMPLE));
            match by_stop {
                true => assert!(sup.stop(AMPLE).await.is_clean()),
                false => sup.detach("a", AMPLE).await.unwrap(),
            }
            assert_eq!(pool.state(), State::Stopped);
        });
    }
}

#[test]
fn a_resource_that_was_started_by_hand_is_released() {
    simulate(async |w| {
        let own = w.clone();
        let release = move |_| {
            own.note("released");
            async { Ok(()) }
        };
        let db = Generational::new(w.runtime.clone(), || async { Ok(()) }, release);
        db.start(AMPLE).await.unwrap();
        w.shut_down(&w.controller([db.service("db")])).await;
        assert_eq!(w.count("released"), 1);
    });
}

#[test]
fn the_spare_copy_of_an_unchanged_child_is_only_dropped() {
    simulate(async |w| {
        let pool = w.supervisor();
        let wanted = || {
            [
                Child::of("tenant", w.controller([cleanup(w, "a")])),
                Child::of("pool", pool.clone()),
            ]
        };
        let sup = w.supervise(wanted()).await;
        sup.reconcile(wanted(), AMPLE).await.unwrap();
        w.pass(100).await;
        assert_eq!((w.count("a hook"), pool.state()), (0, State::Running));
    });
}

#[test]
fn a_periodic_child_that_ran_no_job_gets_no_hook() {
    simulate(async |w| {
        let sup = w.supervise([]).await;
        sup.attach(Child::every("a", AMPLE, w.script(&[Finish(0)])).on_stop(w.hook(Finish(0))))
            .unwrap();
        sup.stop(AMPLE).await;
        assert_eq!((w.count("a start"), w.count("a hook")), (0, 0));
    });
}
