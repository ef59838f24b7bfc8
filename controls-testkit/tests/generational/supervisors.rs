//! A supervisor as the resource.

use controls_testkit::{Child, Generational, Script, Sim, State, Supervisor, search};

use crate::support::*;

fn pool(sim: &Sim, worker: fn(Script) -> Script) -> Generational<Supervisor> {
    Generational::supervisor(sim.runtime(), move |runtime| {
        let workers = Supervisor::new(runtime);
        workers.attach(worker(Script::new("worker")).child())?;
        Ok(workers)
    })
}

#[test]
fn on_its_own_it_is_started_and_stopped() {
    let sim = Sim::new(0);
    let pool = pool(&sim, |worker| worker.slow_to_stop(SECOND));
    sim.block_on(pool.start(MINUTE)).unwrap();
    pool.health().unwrap();
    let monitor = pool.lease().unwrap().monitor();
    sim.block_on(pool.stop(MINUTE)).unwrap();
    assert_eq!(monitor.state(), State::Stopped);
}

#[test]
fn its_children_show_in_the_tree_and_have_the_parents_deadline() {
    let sim = Sim::new(0);
    let pool = pool(&sim, |worker| worker.slow_to_stop(15 * SECOND));
    let app = running(&sim, pool.service("pool"));
    sim.advance(SECOND);
    assert!(format!("{:?}", app.tree()).contains("worker"));
    app.stop();
    assert!(sim.block_on(app.wait()).is_clean());
    assert_eq!(sim.elapsed(), 16 * SECOND);
}

#[test]
fn a_child_that_hangs_makes_the_shutdown_unclean() {
    let sim = Sim::new(0);
    let app = running(&sim, pool(&sim, Script::hangs).service("pool"));
    sim.advance(SECOND);
    app.stop();
    assert!(!sim.block_on(app.wait()).is_clean());
}

#[test]
fn one_that_is_stopped_anywhere_is_replaced() {
    search(|sim| {
        let pool = pool(sim, |worker| worker);
        let app = running(sim, pool.service("pool").restart(restarts()));
        let stop = || pool.lease().map(|workers| drop(workers.stop(SECOND)));
        let was_stopped = sim.anywhere(SECOND, "stop the pool", stop).is_ok();
        sim.advance(MINUTE);
        assert_eq!(
            pool.lease().unwrap().generation(),
            1 + u64::from(was_stopped)
        );
        app.stop();
        assert!(sim.block_on(app.wait()).is_clean());
    });
}

#[test]
fn a_shutdown_anywhere_is_clean() {
    search(|sim| {
        let pool = pool(sim, |worker| worker.slow_to_stop(SECOND));
        let app = running(sim, pool.service("pool"));
        let outcome = sim.stop_anywhere(SECOND, &app);
        assert!(outcome.is_clean(), "{outcome}");
        assert_refused!(pool.lease(), Unavailable { .. });
    });
}

#[test]
fn a_childs_stop_error_reaches_the_outcome_under_every_schedule() {
    search(|sim| {
        let pool = pool(sim, |worker| worker);
        let app = running(sim, pool.service("pool"));
        sim.block_on(app.ready()).unwrap();
        let flusher = Child::new("flusher", |cx| async move {
            cx.cancelled().await;
            Err("disk full".into())
        });
        pool.lease().unwrap().attach(flusher).unwrap();
        sim.run_until_idle();
        app.stop();
        assert!(!sim.block_on(app.wait()).is_clean());
    });
}
