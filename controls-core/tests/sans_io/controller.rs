use std::time::Duration;

use controls_core::machines::{ControllerMachine, ControllerSettings, Effect, Owner};
use controls_core::policy::{Role, Rules};

use crate::at;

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
        machine.tick(at(0));
        let effects = std::iter::from_fn(|| machine.poll_effect(at(0)));
        let batch = effects
            .filter(|effect| matches!(effect, Effect::Launch(_)))
            .count();
        assert!(batch <= 256, "{batch} launches under one lock");
        launched += batch;
    }
    assert_eq!(launched, 2000);
}
