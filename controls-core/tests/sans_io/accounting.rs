//! What an owner keeps across its units: names, stop deadlines and aborts.

use controls_core::machines::{OwnerMachine, RunEnd, SupervisorSettings, Verbosity};
use controls_core::policy::{Asked, Budget};
use controls_core::{Instant, StopReason};

use crate::at;
use crate::reporting::Report;
use crate::supervisor::{Machine, attach, running, settle};

#[test]
fn a_second_stop_that_is_no_sooner_changes_nothing() {
    let mut machine = running();
    let id = attach(&mut machine, "a");
    let cancel = |machine: &Machine| machine.units().command(id).unwrap().cancel;
    assert_eq!(cancel(&machine), None);
    machine.stop(StopReason::Shutdown, Budget::until(at(1000)), at(0));
    settle(&mut machine, at(0));
    assert_eq!(cancel(&machine), Some(StopReason::Shutdown));
    for limit in [at(1000), at(2000)] {
        machine.stop(StopReason::Detach, Budget::until(limit), at(1));
        assert_eq!(machine.next_deadline(), at(1000));
        assert_eq!(cancel(&machine), Some(StopReason::Shutdown));
    }
}

#[test]
fn a_child_that_is_aborted_again_gets_its_full_time_to_confirm() {
    let mut machine = running();
    let [stuck, twice] = ["stuck", "twice"].map(|name| attach(&mut machine, name));
    for name in ["stuck", "twice"] {
        machine.restart(name, at(0)).unwrap();
    }
    machine.detach(&stuck.into(), at(8000), at(0)).unwrap();
    settle(&mut machine, at(8000));
    machine.wound_down(twice, at(8000));
    machine.detach(&twice.into(), at(8050), at(8050)).unwrap();
    assert_eq!(settle(&mut machine, at(8100)), [stuck]);
    assert_eq!(settle(&mut machine, at(8150)), [twice]);
}

#[test]
fn a_confirmed_abort_leaves_no_deadline_though_the_child_failed_meanwhile() {
    let mut machine = running();
    let [id, _] = ["a", "bystander"].map(|name| attach(&mut machine, name));
    machine.detach(&id.into(), at(0), at(0)).unwrap();
    let end = RunEnd::returned(Err("down".into()), |_| false).when(Asked::Nothing);
    machine.run_ended(id, end, at(10));
    assert_eq!(machine.units().troubled(), 1);
    machine.exited(id, None, true, at(20));
    assert_eq!(machine.next_deadline(), Instant::NEVER);
}

#[test]
fn names_whose_hashes_collide_are_told_apart() {
    // So many names hold about five pairs with the same 32-bit hash.
    const NAMES: usize = 200_000;
    let mut machine = Machine::new(0, &SupervisorSettings::default());
    machine.units_mut().set_verbosity(Verbosity::Essential);
    (0..NAMES).for_each(|n| _ = attach(&mut machine, n));
    assert_eq!(machine.units().health().len(), NAMES);
}

#[test]
fn names_are_found_and_freed_in_a_large_fleet() {
    const FLEET: usize = 40_000;
    let mut machine = running();
    let ids: Vec<_> = (0..FLEET).map(|n| attach(&mut machine, n)).collect();
    for &id in ids.iter().step_by(2) {
        machine.detach(&id.into(), at(1), at(0)).unwrap();
        machine.exited(id, None, false, at(0));
    }
    settle(&mut machine, at(0));
    for (n, &id) in ids.iter().enumerate() {
        let found = machine.units().status(&n.to_string()).map(|child| child.id);
        assert_eq!(found, (n % 2 == 1).then_some(id));
    }
}
