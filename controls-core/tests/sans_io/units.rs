//! One unit's runs and stops, and what it leaves behind.

use std::time::Duration;

use controls_core::machines::{Action, ChildSpec, Input, Output, OwnerMachine, RunEnd, RunKind};
use controls_core::policy::{Budget, ReadyOn, Role, Rules};
use controls_core::*;

use crate::at;
use crate::reporting::Report;
use crate::supervisor::{Machine, attach, running, settle};

pub(crate) fn outputs(machine: &mut impl OwnerMachine<()>) -> Vec<Output<()>> {
    std::iter::from_fn(|| machine.poll_output()).collect()
}

/// The reason in each signal that is waiting.
pub(crate) fn signals(machine: &mut impl OwnerMachine<()>) -> Vec<Option<StopReason>> {
    let reason = |output| match output {
        Output::Command(_, order) => Some(order.cancel),
        _ => None,
    };
    outputs(machine).into_iter().filter_map(reason).collect()
}

pub(crate) fn failure(text: &str) -> RunEnd {
    RunEnd::returned(Err(text.into()), |_| false)
}

pub(crate) fn last_error(machine: &impl OwnerMachine<()>, name: &str) -> String {
    let status = machine.units().status(name).unwrap();
    status.last_error.unwrap().to_string()
}

fn with_child(restart: Option<RestartPolicy>) -> (Machine, UnitId) {
    let (mut machine, mut rules) = (running(), Rules::new(Role::Child));
    (rules.restart, rules.has_probe) = (restart, true);
    let id = machine
        .attach(ChildSpec::new("a", &rules, ()), at(0))
        .unwrap();
    (machine, id)
}

fn stop(machine: &mut Machine, deadline: u64) {
    machine.stop(StopReason::Shutdown, Budget::until(at(deadline)), at(0));
}

#[test]
fn a_child_is_ready_at_once_only_if_it_waits_for_no_sign() {
    let ready = [ReadyOn::Run, ReadyOn::Setup].map(|sign| {
        let (mut machine, mut rules) = (running(), Rules::new(Role::Child));
        rules.ready_on = sign;
        let id = machine
            .attach(ChildSpec::new("a", &rules, ()), at(0))
            .unwrap();
        machine.units().status_of(id).unwrap().ready
    });
    assert_eq!(ready, [true, false]);
}

#[test]
fn a_child_that_returns_is_repeated_only_until_the_drain() {
    let (mut machine, id) = with_child(Some(RestartPolicy::always()));
    let done = || RunEnd::returned(Ok(()), |_| false);
    assert_eq!(machine.run_ended(id, done(), at(0)), Action::Wait);
    let due = machine.next_deadline();
    assert_eq!(machine.polled(id, due), Action::Run(RunKind::Ordinary));
    machine.units_mut().begin_draining();
    assert_eq!(machine.run_ended(id, done(), due), Action::Exit);
}

#[test]
fn two_restarts_in_one_backoff_wake_the_child_once() {
    let (mut machine, id) = with_child(Some(RestartPolicy::on_failure()));
    machine.run_ended(id, failure("down"), at(0));
    outputs(&mut machine);
    machine.restart("a", at(0)).unwrap();
    machine.restart("a", at(0)).unwrap();
    assert_eq!(signals(&mut machine), [None]);
}

#[test]
fn the_first_permanent_stop_gives_the_reason() {
    use StopReason::{Detach, Restart};
    let (mut machine, id) = with_child(None);
    machine.restart("a", at(0)).unwrap();
    machine.detach(&id.into(), at(2000), at(0)).unwrap();
    stop(&mut machine, 1000);
    machine.handle_timeout(at(0));
    assert_eq!(signals(&mut machine), [Restart, Detach, Detach].map(Some));
}

#[test]
fn a_second_report_of_an_exit_does_nothing() {
    let (mut machine, id) = with_child(None);
    machine.exited(id, None, false, at(0));
    outputs(&mut machine);
    machine.exited(id, None, true, at(0));
    assert!(outputs(&mut machine).is_empty());
}

#[test]
fn a_second_stop_still_counts_the_children_that_have_gone() {
    let mut machine = running();
    for id in ["a", "b"].map(|name| attach(&mut machine, name)) {
        stop(&mut machine, 1000);
        machine.exited(id, None, false, at(0));
    }
    outputs(&mut machine);
    assert_eq!(machine.report().unwrap().stopped(), 2);
}

#[test]
fn an_abandoned_child_that_has_ended_does_not_spoil_a_later_stop() {
    let (mut machine, id) = with_child(None);
    machine.detach(&id.into(), at(0), at(0)).unwrap();
    assert_eq!(settle(&mut machine, at(100)), [id]);
    machine.exited(id, None, true, at(200));
    machine.stop(StopReason::Shutdown, Budget::until(at(1000)), at(200));
    settle(&mut machine, at(200));
    assert!(machine.report().unwrap().is_clean());
}

#[test]
fn the_stop_error_of_an_earlier_run_does_not_spoil_a_later_stop() {
    let (mut machine, id) = with_child(None);
    machine.restart("a", at(0)).unwrap();
    assert_eq!(
        machine.run_ended(id, failure("flush"), at(0)),
        Action::Run(RunKind::Ordinary)
    );
    stop(&mut machine, 1000);
    machine.exited(id, None, false, at(0));
    outputs(&mut machine);
    assert!(machine.report().unwrap().is_clean());
}

#[test]
fn a_cleanup_error_is_the_last_error_unless_a_failure_caused_the_stop() {
    let after = |cause: fn(&mut Machine, UnitId)| {
        let policy = RestartPolicy::on_failure().max_restarts(0);
        let (mut machine, id) =
            with_child(Some(policy.health_threshold(1, Duration::from_secs(1))));
        cause(&mut machine, id);
        machine.give(
            id,
            Input::CleanupFailed(BoxError::from("cleanup").into()),
            at(0),
        );
        last_error(&machine, "a")
    };
    let errors = [
        after(|machine, _| machine.restart("a", at(0)).unwrap()),
        after(|machine, id| {
            let result = Err(BoxError::from("probe").into());
            machine.give(
                id,
                Input::Probed {
                    result,
                    last_heartbeat: at(0),
                },
                at(0),
            );
        }),
        after(|machine, id| _ = machine.run_ended(id, failure("run"), at(0))),
    ];
    assert_eq!(errors, ["cleanup", "probe", "run"]);
}
