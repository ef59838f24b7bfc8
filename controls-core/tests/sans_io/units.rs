//! One unit's runs and stops, and what it leaves behind.

use std::time::Duration;

use controls_core::machines::{
    Action, ChildSpec, Input, Links, Output, OwnerMachine, RunEnd, RunKind,
};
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
            machine.give(id, Input::Probed(result), at(0));
        }),
        after(|machine, id| _ = machine.run_ended(id, failure("run"), at(0))),
    ];
    assert_eq!(errors, ["cleanup", "probe", "run"]);
}

#[test]
fn a_unit_with_more_hooks_than_a_command_can_count_is_refused() {
    let mut rules = Rules::new(Role::Child);
    rules.stop_hooks = 65_535;
    assert_eq!(rules.validate(&"a".into()), Ok(()));
    rules.stop_hooks += 1;
    assert!(
        rules
            .validate(&"a".into())
            .unwrap_err()
            .to_string()
            .contains("65,535 stop hooks")
    );
}

#[test]
fn hooks_are_commanded_in_order_and_the_exit_waits_for_the_links() {
    let (mut machine, mut rules) = (running(), Rules::new(Role::Child));
    rules.stop_hooks = 2;
    let id = machine
        .attach(ChildSpec::new("a", &rules, ()), at(0))
        .unwrap();
    machine.detach(&id.into(), at(1000), at(0)).unwrap();
    let hook = |machine: &Machine| machine.units().command(id).unwrap().hook;
    assert_eq!(hook(&machine), Some(0));
    machine.give(
        id,
        Input::HookEnded(Err(BoxError::from("down").into())),
        at(0),
    );
    assert_eq!(hook(&machine), Some(1));
    machine.give(id, Input::HookEnded(Ok(())), at(0));
    assert_eq!(hook(&machine), None);

    let end = RunEnd::returned(Ok(()), |_| false).with_context_open();
    assert_eq!(machine.run_ended(id, end, at(0)), Action::JoinSubtasks);
    let held = Input::ContextClosed(Some(Links::default()));
    assert_eq!(machine.give(id, held, at(0)), Action::CloseContext);
    assert_eq!(
        machine.give(id, Input::ContextClosed(None), at(0)),
        Action::Exit
    );
}

#[test]
fn a_job_that_is_due_does_not_begin_after_a_stop() {
    let (mut machine, mut rules) = (running(), Rules::new(Role::Child));
    rules.period = Some(Duration::from_secs(1));
    let id = machine
        .attach(ChildSpec::new("a", &rules, ()), at(0))
        .unwrap();
    assert_eq!(machine.polled(id, at(0)), Action::Run(RunKind::Job));
    assert_eq!(machine.wound_down(id, at(300)), Action::Idle);
    assert_eq!(machine.next_deadline(), at(1000));
    settle(&mut machine, at(1000));
    machine.stop(StopReason::Shutdown, Budget::until(at(2000)), at(1000));
    assert_eq!(machine.polled(id, at(1000)), Action::JoinSubtasks);
}

#[test]
fn a_backoff_that_was_ended_or_detached_leaves_no_deadline() {
    let (mut machine, id) = with_child(Some(RestartPolicy::on_failure().jitter(0.0)));
    attach(&mut machine, "bystander");
    machine.run_ended(id, failure("down"), at(0));
    assert_eq!(machine.next_deadline(), at(1000));
    assert_eq!(machine.retry(&id.into(), at(10)), Ok(true));
    assert_eq!(machine.next_deadline(), Instant::NEVER);
    machine.polled(id, at(10));
    machine.run_ended(id, failure("down"), at(10));
    assert_eq!(machine.next_deadline(), at(2010));
    machine.detach(&id.into(), Instant::NEVER, at(20)).unwrap();
    assert_eq!(machine.next_deadline(), Instant::NEVER);
}

#[test]
fn a_backoff_outlasts_a_pause_of_the_timers() {
    let (mut machine, id) = with_child(Some(RestartPolicy::on_failure().jitter(0.0)));
    machine.run_ended(id, failure("down"), at(0));
    machine.units_mut().pause_timers(true);
    assert_eq!(machine.next_deadline(), Instant::NEVER);
    machine.handle_timeout(at(5000));
    machine.units_mut().pause_timers(false);
    assert_eq!(machine.next_deadline(), at(1000));
}
