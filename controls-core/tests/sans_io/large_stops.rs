//! A stop of very many units takes many short ticks, and loses none of them.

use controls_core::machines::{
    ChildSpec, ControllerMachine, ControllerSettings, Output, OwnerMachine, SupervisorMachine,
    SupervisorSettings,
};
use controls_core::policy::{Budget, Role, Rules};
use controls_core::*;

use crate::at;
use crate::reporting::Report;

const MANY: usize = 2000;

/// Ticks until nothing is due. Returns the outputs of each tick.
fn ticks(machine: &mut impl OwnerMachine<()>) -> Vec<Vec<Output<()>>> {
    let mut ticks = Vec::new();
    while machine.next_deadline() <= at(0) {
        machine.handle_timeout(at(0));
        ticks.push(std::iter::from_fn(|| machine.poll_output()).collect());
    }
    ticks
}

/// How many outputs match, of which no tick may have more than a batch.
#[track_caller]
fn count_in_batches(ticks: &[Vec<Output<()>>], matches: fn(&Output<()>) -> bool) -> usize {
    let counts = ticks
        .iter()
        .map(|outputs| outputs.iter().filter(|output| matches(output)).count());
    let most = counts.clone().max().unwrap();
    assert!(most <= 256, "{most} under one lock");
    counts.sum()
}

fn controller(order: StopOrder) -> (ControllerMachine<()>, Vec<UnitId>) {
    let mut settings = ControllerSettings::default();
    settings.stop_order = order;
    let (mut machine, rules) = (
        ControllerMachine::new(0, settings),
        Rules::new(Role::Service),
    );
    let register = |n: usize| machine.register(n.to_string().into(), &rules, &[], (), at(0));
    let ids = (0..MANY).map(register).map(Result::unwrap).collect();
    (machine, ids)
}

fn stop(machine: &mut ControllerMachine<()>, limit: Instant) -> Vec<Vec<Output<()>>> {
    machine.stop(Cause::Requested, StopReason::Shutdown, limit, at(0));
    ticks(machine)
}

#[test]
fn unrelated_services_hear_of_their_stop_and_of_an_earlier_end_in_batches() {
    let (mut machine, ids) = controller(StopOrder::Dependencies);
    machine.start(at(0)).unwrap();
    ticks(&mut machine);
    for &id in &ids {
        machine.polled(id, at(0));
    }
    while machine.poll_output().is_some() {}
    let is_cancel = |output: &Output<()>| match output {
        Output::Event(event) => matches!(event.kind, EventKind::Cancelled { .. }),
        _ => false,
    };
    for limit in [Instant::NEVER, at(100)] {
        assert_eq!(
            count_in_batches(&stop(&mut machine, limit), is_cancel),
            MANY
        );
    }
    for id in ids {
        machine.exited(id, None, false, at(0));
    }
    while machine.poll_output().is_some() {}
    ticks(&mut machine);
    assert_eq!(machine.outcome().unwrap().stops().len(), MANY);
}

#[test]
fn services_that_never_ran_are_let_go_in_batches_and_in_order() {
    let (mut machine, mut ids) = controller(StopOrder::Reverse);
    let ticks = stop(&mut machine, Instant::NEVER);
    let is_end = |output: &Output<()>| matches!(output, Output::Exited { .. });
    assert_eq!(count_in_batches(&ticks, is_end), MANY);
    ids.reverse();
    let stops = machine.outcome().unwrap().stops();
    assert_eq!(Vec::from_iter(stops.iter().map(|stop| stop.id)), ids);
}

#[test]
fn a_long_report_is_compiled_in_batches_and_its_text_is_short() {
    let mut machine = SupervisorMachine::new(0, &SupervisorSettings::default());
    let rules = Rules::new(Role::Child);
    machine.start().unwrap();
    let attach = |n: usize| machine.attach(ChildSpec::new(n.to_string(), &rules, ()), at(0));
    let ids: Vec<_> = (0..MANY).map(attach).map(Result::unwrap).collect();
    let budget = Budget::until(at(0));
    machine.stop(StopReason::Shutdown, budget, at(0));
    ticks(&mut machine);
    for &id in ids.iter().rev() {
        machine.exited(id, None, true, at(0));
        while machine.poll_output().is_some() {}
    }
    assert!(ticks(&mut machine).len() >= MANY / 256 / 2);

    let report = machine.report().unwrap();
    assert!(report.unclean().iter().map(|stop| stop.id).eq(ids));
    let text = report.to_string();
    assert_eq!(text.matches("was aborted").count(), 100);
    assert!(text.ends_with("; and 1900 more"), "{text}");
}

#[test]
fn a_timer_that_fires_before_the_stop_has_reached_its_unit_abandons_nothing() {
    let mut machine = SupervisorMachine::new(0, &SupervisorSettings::default());
    let mut rules = Rules::new(Role::Child);
    rules.period = Some(std::time::Duration::from_secs(1));
    machine.start().unwrap();
    for n in 0..MANY {
        let id = machine.attach(ChildSpec::new(n.to_string(), &rules, ()), at(0));
        machine.polled(id.unwrap(), at(0));
    }
    machine.stop(StopReason::Shutdown, Budget::until(at(60_000)), at(5000));
    while machine.next_deadline() <= at(5000) {
        machine.handle_timeout(at(5000));
    }
    assert_eq!(machine.units().counts().of(ChildState::Stopping), MANY);
}
