//! What a controller makes of its services' starts, failures and stops.

use std::time::Duration;

use controls_core::machines::{
    Action, ControllerMachine, ControllerSettings, Dependency, OwnerMachine, RunEnd, RunKind,
};
use controls_core::policy::{Role, Rules};
use controls_core::*;

use crate::at;
use crate::reporting::Report;
use crate::units::{failure, last_error, outputs, signals};

type Machine = ControllerMachine<()>;

/// "a" is launched, and "b" is bound to it. The drain takes 10 s of the shutdown's 12.
fn launched(restart: Option<RestartPolicy>) -> (Machine, [UnitId; 2]) {
    let mut settings = ControllerSettings::default();
    settings.drain_delay = Duration::from_secs(10);
    settings.shutdown_timeout = Duration::from_secs(2);
    let (mut machine, mut rules) = (Machine::new(0, settings), Rules::new(Role::Service));
    rules.restart = restart;
    let bound = [Dependency {
        name: "a".into(),
        bound: true,
    }];
    let ids = [("a", &[][..]), ("b", &bound)].map(|(name, needs)| {
        let id = machine.register(name.into(), &rules, needs, (), at(0));
        id.unwrap()
    });
    machine.start(at(0)).unwrap();
    machine.handle_timeout(at(0));
    outputs(&mut machine);
    (machine, ids)
}

fn run(machine: &mut Machine, id: UnitId) {
    assert_eq!(machine.polled(id, at(0)), Action::Run(RunKind::Ordinary));
    machine.polled(id, at(0));
    outputs(machine);
}

fn ready() -> (Machine, [UnitId; 2]) {
    let (mut machine, ids) = launched(None);
    ids.into_iter().for_each(|id| run(&mut machine, id));
    (machine, ids)
}

fn stop(machine: &mut Machine, limit: Instant) {
    machine.stop(Cause::AllEnded, StopReason::Shutdown, limit, at(0));
}

fn panic() -> RunEnd {
    RunEnd::panicked(Panic::from_payload(&"boom"))
}

#[test]
fn a_launched_service_does_not_run_once_the_shutdown_has_begun() {
    let (mut machine, [a, _]) = launched(None);
    stop(&mut machine, Instant::NEVER);
    assert_eq!(machine.polled(a, at(0)), Action::Wait);
}

#[test]
fn a_service_that_goes_down_no_longer_counts_towards_the_startup() {
    let (mut machine, [a, _]) = launched(Some(RestartPolicy::on_failure()));
    run(&mut machine, a);
    machine.run_ended(a, failure("down"), at(0));
    outputs(&mut machine);
    assert_eq!(machine.startup(), None);
}

#[test]
fn a_restart_tells_the_service_and_its_dependant_different_reasons() {
    let (mut machine, [_, b]) = ready();
    machine.restart("a", at(0)).unwrap();
    assert_eq!(signals(&mut machine), [Some(StopReason::Dependency)]);
    machine.wound_down(b, at(0));
    assert_eq!(signals(&mut machine), [None, Some(StopReason::Restart)]);
}

#[test]
fn a_failed_service_keeps_its_own_error_when_its_dependency_fails_too() {
    let (mut machine, [a, b]) = ready();
    let for_good = RunEnd::returned(Err(permanent("its own")), |_| false);
    machine.run_ended(b, for_good, at(0));
    machine.exited(a, Some(failure("down")), false, at(0));
    outputs(&mut machine);
    assert_eq!(last_error(&machine, "b"), "its own");
}

#[test]
fn a_limit_that_the_shutdown_just_fits_leaves_the_drain_whole() {
    let (mut machine, _) = ready();
    stop(&mut machine, at(12_000));
    assert_eq!(machine.next_deadline(), at(10_000));
}

#[test]
fn a_panic_fails_a_restart_but_is_a_stop_error_in_the_shutdown() {
    let (mut machine, [a, b]) = ready();
    machine.restart("b", at(0)).unwrap();
    outputs(&mut machine);
    machine.exited(b, Some(panic()), false, at(0));
    outputs(&mut machine);
    let now = at(10_000);
    machine.handle_timeout(now);
    machine.exited(a, Some(panic()), false, now);
    while machine.poll_output().is_some() {}

    let outcome = machine.outcome().unwrap();
    let failed: Vec<_> = outcome.failures().iter().map(|it| it.id).collect();
    let unclean = outcome.stops().iter().filter(|stop| !stop.is_clean());
    assert_eq!(failed, [b]);
    assert_eq!(unclean.map(|stop| stop.id).collect::<Vec<_>>(), [a]);
}
