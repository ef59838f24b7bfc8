use controls_testkit::{Child, History, Script, Sim, Supervisor};

use crate::support::*;

#[test]
fn a_unit_is_live_from_its_start_through_backoffs_to_its_end() {
    let done = Child::new("done", |_| async { Ok(()) });
    let bench = Bench::of([
        done,
        Script::new("waits").fails(1).child().restart(every(HOUR)),
    ]);
    assert_eq!(bench.history.live_units(), ["waits"]);
    bench.stop(SECOND);
    assert!(bench.history.live_units().is_empty());
}

#[test]
fn a_unit_attached_before_its_owner_is_nested_has_one_lane_and_its_full_path() {
    let (sim, history) = (Sim::new(1), History::new());
    let runtime = history.watch(sim.runtime());
    let [root, tenants, eu] = [(); 3].map(|()| Supervisor::new(runtime.clone()));
    eu.attach(Script::new("sync").child()).unwrap();
    tenants.attach(Child::of("eu", eu)).unwrap();
    root.attach(Child::of("tenants", tenants)).unwrap();
    root.start().unwrap();
    sim.advance(SECOND);
    assert_eq!(
        history.live_units(),
        ["tenants/eu/sync", "tenants/eu", "tenants"]
    );
    assert_has(&history.timeline().to_string(), "Timeline of 3 units");
}

#[test]
fn a_name_that_is_used_again_is_a_new_unit() {
    let bench = Bench::of([Script::new("a").child()]);
    bench
        .sim
        .block_on(bench.workers.detach("a", SECOND))
        .unwrap();
    bench.workers.attach(Script::new("a").child()).unwrap();
    bench.sim.advance(SECOND);
    assert_eq!(bench.history.live_units(), ["a"]);
    assert_has(&bench.history.timeline().to_string(), "Timeline of 2 units");
}

#[test]
fn an_event_is_recorded_once_when_nested_owners_are_watched_separately() {
    let (sim, history) = (Sim::new(1), History::new());
    let [root, nested] = [(); 2].map(|()| Supervisor::new(history.watch(sim.runtime())));
    nested
        .attach(Script::new("a").fails(1).child().restart(every(SECOND)))
        .unwrap();
    root.attach(Child::of("nested", nested)).unwrap();
    root.start().unwrap();
    sim.advance(HOUR);
    history.assert_restarts_at("nested/a", &[SECOND]);
}
