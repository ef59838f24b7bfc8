//! A stop of very many units takes many short ticks, and loses none of them.

use controls_core::machines::{
    Candidate, ControllerMachine, ControllerSettings, Effect, Owner, SupervisorMachine,
    SupervisorSettings,
};
use controls_core::policy::{Budget, Role, Rules};
use controls_core::*;

use crate::at;

const MANY: usize = 2000;

/// Ticks until nothing is due. Returns the effects of each tick.
fn ticks(machine: &mut impl Owner<()>) -> Vec<Vec<Effect<()>>> {
    let mut ticks = Vec::new();
    while machine.next_deadline() <= at(0) {
        machine.tick(at(0));
        ticks.push(std::iter::from_fn(|| machine.poll_effect(at(0))).collect());
    }
    ticks
}

/// How many effects match, of which no tick may have more than a batch.
#[track_caller]
fn count_in_batches(ticks: &[Vec<Effect<()>>], matches: fn(&Effect<()>) -> bool) -> usize {
    let counts = ticks
        .iter()
        .map(|effects| effects.iter().filter(|effect| matches(effect)).count());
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

fn stop(machine: &mut ControllerMachine<()>, limit: Instant) -> Vec<Vec<Effect<()>>> {
    machine.stop(Cause::Requested, StopReason::Shutdown, limit, at(0));
    ticks(machine)
}

#[test]
fn unrelated_services_hear_of_their_stop_and_of_an_earlier_end_in_batches() {
    let (mut machine, ids) = controller(StopOrder::Dependencies);
    machine.start(at(0)).unwrap();
    ticks(&mut machine);
    for &id in &ids {
        machine.roster_mut().next(id, at(0));
    }
    while machine.poll_effect(at(0)).is_some() {}
    let is_cancel = |effect: &Effect<()>| match effect {
        Effect::Event(event) => matches!(event.kind, EventKind::Cancelled { .. }),
        _ => false,
    };
    for limit in [Instant::NEVER, at(100)] {
        assert_eq!(
            count_in_batches(&stop(&mut machine, limit), is_cancel),
            MANY
        );
    }
    for id in ids {
        machine.roster_mut().exited(id, None, false, at(0));
    }
    while machine.poll_effect(at(0)).is_some() {}
    ticks(&mut machine);
    assert_eq!(machine.outcome().unwrap().stops().len(), MANY);
}

#[test]
fn services_that_never_ran_are_let_go_in_batches_and_in_order() {
    let (mut machine, mut ids) = controller(StopOrder::Reverse);
    let ticks = stop(&mut machine, Instant::NEVER);
    let is_end = |effect: &Effect<()>| matches!(effect, Effect::Ended { .. });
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
    let attach = |n: usize| machine.attach(Candidate::new(n.to_string(), &rules, ()), at(0));
    let ids: Vec<_> = (0..MANY).map(attach).map(Result::unwrap).collect();
    let budget = Budget::until(at(0));
    machine.stop(StopReason::Shutdown, budget, at(0));
    ticks(&mut machine);
    for &id in ids.iter().rev() {
        machine.roster_mut().exited(id, None, true, at(0));
        while machine.poll_effect(at(0)).is_some() {}
    }
    assert!(ticks(&mut machine).len() >= MANY / 256 / 2);

    let report = machine.report().unwrap();
    assert!(report.unclean().iter().map(|stop| stop.id).eq(ids));
    let text = report.to_string();
    assert_eq!(text.matches("was aborted").count(), 100);
    assert!(text.ends_with("; and 1900 more"), "{text}");
}
