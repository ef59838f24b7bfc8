use controls_testkit::{Cause, ChildState, Controller, Script, Sim};

use crate::support::*;

#[test]
fn it_fails_then_panics_then_runs() {
    let script = Script::new("a").fails(2).panics(1).after(MS);
    let bench = Bench::of([script.child().restart(every(SECOND))]);
    bench.sim.advance(2 * SECOND);
    assert_eq!(bench.last_error("a"), "scripted failure 2");
    bench.sim.advance(HOUR);
    assert_eq!(bench.last_error("a"), "panicked: scripted panic 3");
    assert_eq!(bench.workers.child("a").unwrap().state, ChildState::Running);
    bench
        .history
        .assert_restarts_at("a", &[1001 * MS, 2002 * MS, 3003 * MS]);
}

#[test]
fn a_cancel_comes_before_a_failure_that_is_not_due() {
    let bench = Bench::of([Script::new("a").fails(1).after(HOUR).child()]);
    bench.stop(SECOND);
    bench.history.assert_clean_stop();
    assert!(bench.sim.elapsed().is_zero());
}

#[test]
fn a_slow_stop_takes_its_time_and_a_hang_takes_the_budget() {
    for (script, took, clean) in [
        (Script::new("a").slow_to_stop(MS), MS, true),
        (Script::new("a").hangs(), SECOND, false),
    ] {
        let bench = Bench::of([script.child()]);
        let report = bench.sim.block_on(bench.workers.stop(SECOND));
        assert_eq!((bench.sim.elapsed(), report.is_clean()), (took, clean));
    }
}

#[test]
fn a_child_is_ready_late() {
    let bench = Bench::of([Script::new("a").ready_after(SECOND).child()]);
    bench.sim.advance(SECOND - MS);
    assert!(!bench.workers.child("a").unwrap().ready);
    bench.sim.advance(MS);
    assert!(bench.workers.child("a").unwrap().ready);
}

#[test]
fn a_service_is_ready_late_and_its_panic_stops_the_controller() {
    let sim = Sim::new(1);
    let app = Controller::new(sim.runtime());
    app.register(
        Script::new("db")
            .ready_after(SECOND)
            .panics(1)
            .after(HOUR)
            .service(),
    )
    .unwrap();
    app.start().unwrap();
    sim.block_on(app.ready()).unwrap();
    assert_eq!(sim.elapsed(), SECOND);
    assert!(matches!(sim.block_on(app.wait()).cause(), Cause::Panic(name) if name == "db"));
    assert_eq!(sim.elapsed(), HOUR);
}

#[test]
fn each_order_to_fail_ends_one_run_even_if_it_comes_in_a_backoff() {
    let script = Script::new("a");
    let trigger = script.trigger();
    let bench = Bench::of([script.child().restart(every(SECOND))]);
    trigger.fail("first");
    bench.sim.advance(MS);
    assert_eq!(bench.last_error("a"), "first");
    trigger.fail("second");
    drop(trigger);
    bench.sim.advance(HOUR);
    assert_eq!(bench.last_error("a"), "second");
    bench.history.assert_restarts_at("a", &[SECOND, 2 * SECOND]);
}
