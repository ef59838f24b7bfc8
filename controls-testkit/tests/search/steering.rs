//! Each way to steer a unit, against a stop at every step.

use std::sync::Arc;
use std::time::Duration;

use controls_testkit::{
    Controller, Generational, RestartPolicy, Script, Service, Sim, Supervisor, search,
};
use futures::StreamExt;

const TICK: Duration = Duration::from_millis(100);
const AMPLE: Duration = Duration::from_secs(60);

fn slow(name: &str) -> Script {
    Script::new(name).slow_to_stop(TICK)
}

fn soon() -> RestartPolicy {
    RestartPolicy::on_failure().backoff(TICK, TICK)
}

/// Whenever the stop comes, it is clean and `calls` ends.
fn stop_during<F: Future<Output = ()> + Send + 'static>(
    services: impl Fn(&Sim) -> Vec<Service>,
    calls: impl Fn(Controller) -> F,
) {
    search(|sim| {
        let app = Controller::new(sim.runtime());
        for service in services(sim) {
            app.register(service).unwrap();
        }
        app.start().unwrap();
        sim.runtime().spawn(calls(app.clone()));
        let outcome = sim.stop_anywhere(10 * TICK, &app);
        assert!(outcome.is_clean(), "{outcome}");
        sim.run_until_idle();
        sim.assert_nothing_left();
    });
}

#[test]
fn pause_and_resume() {
    stop_during(
        |_| vec![slow("a").service(), slow("b").service().bound_to("a")],
        async |app| {
            _ = app.unit_ready("b").await;
            _ = app.pause("a", AMPLE).await;
            _ = app.resume("a");
            _ = app.unit_ended("a").await;
        },
    );
}

#[test]
fn a_condition_that_flips() {
    let leader = |sim: &Sim| {
        let runtime = sim.runtime();
        let flips =
            futures::stream::iter([true, false, true, true, false, true]).then(move |holds| {
                let wait = runtime.sleep(TICK);
                async move {
                    wait.await;
                    holds
                }
            });
        vec![slow("a").service().run_while(flips)]
    };
    stop_during(leader, async |app| _ = app.unit_ready("a").await);
}

#[test]
fn a_resource_that_is_rebuilt() {
    let services = |sim: &Sim| {
        let db = Generational::new(sim.runtime(), async || Ok(()), async |_: Arc<()>| Ok(()));
        vec![db.service("db"), slow("a").service().needs(&db)]
    };
    stop_during(services, async |app| {
        _ = app.unit_ready("a").await;
        _ = app.restart("db");
    });
}

#[test]
fn a_child_that_is_run_again_beside_limits() {
    search(|sim| {
        let limits = Supervisor::builder(sim.runtime()).max_running(2);
        let pool = limits.restart_limit(100, AMPLE).build();
        for child in [
            Script::new("kept").fails(1).child().keep_closure(),
            slow("timed").child().run_timeout(TICK).restart(soon()),
            slow("queued").child(),
        ] {
            pool.attach(child).unwrap();
        }
        pool.start().unwrap();
        let caller = pool.clone();
        sim.runtime().spawn(async move {
            _ = caller.unit_ended("kept").await;
            _ = caller.restart("kept");
        });
        let stop = sim.anywhere(10 * TICK, "the stop", || pool.stop(AMPLE));
        let report = sim.block_on(stop);
        assert!(report.is_clean(), "{report}");
        sim.run_until_idle();
        sim.assert_nothing_left();
    });
}
