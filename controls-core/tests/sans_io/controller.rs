use std::time::Duration;

use controls_core::machines::{ControllerMachine, ControllerSettings, Output, OwnerMachine};
use controls_core::policy::{Role, Rules};

use crate::at;
use crate::reporting::Report;

#[test]
fn a_controller_keeps_its_settings() {
    let mut settings = ControllerSettings::default();
    settings.drain_delay = Duration::from_secs(3);
    assert_eq!(
        ControllerMachine::<()>::new(0, settings.clone()).settings(),
        &settings
    );
}

#[test]
fn a_large_controller_starts_in_bounded_batches() {
    let mut machine = ControllerMachine::new(0, ControllerSettings::default());
    for n in 0..2000 {
        machine
            .register(
                n.to_string().into(),
                &Rules::new(Role::Service),
                &[],
                (),
                at(0),
            )
            .unwrap();
    }
    machine.start(at(0)).unwrap();
    let mut launched = 0;
    while machine.next_deadline() <= at(0) {
        machine.handle_timeout(at(0));
        let outputs = std::iter::from_fn(|| machine.poll_output());
        let batch = outputs
            .filter(|output| matches!(output, Output::Spawn(..)))
            .count();
        assert!(batch <= 256, "{batch} launches under one lock");
        launched += batch;
    }
    assert_eq!(launched, 2000);
}

#[test]
fn a_bound_dependant_that_is_dropped_unpolled_does_not_hold_up_a_restart() {
    let mut machine = ControllerMachine::new(0, ControllerSettings::default());
    let rules = Rules::new(Role::Service);
    let bound = [controls_core::machines::Dependency {
        name: "a".into(),
        bound: true,
    }];
    let a = machine
        .register("a".into(), &rules, &[], (), at(0))
        .unwrap();
    let b = machine
        .register("b".into(), &rules, &bound, (), at(0))
        .unwrap();
    let cancels_a = |machine: &mut ControllerMachine<()>| {
        let outputs: Vec<_> = std::iter::from_fn(|| machine.poll_output()).collect();
        outputs.iter().any(|output| matches!(output, Output::Command(id, order) if *id == a && order.cancel.is_some()))
    };
    machine.start(at(0)).unwrap();
    machine.handle_timeout(at(0));
    assert!(!cancels_a(&mut machine));
    machine.polled(a, at(0));
    machine.polled(a, at(0));
    assert!(!cancels_a(&mut machine));
    machine.exited(b, None, true, at(0));
    machine.restart("a", at(0)).unwrap();
    assert!(cancels_a(&mut machine));
}
