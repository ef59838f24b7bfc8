use controls_core::machines::{
    ChildSpec, Output, OwnerMachine, SupervisorMachine, SupervisorSettings,
};
use controls_core::policy::{Budget, Role, Rules};
use controls_core::{ChildState, Instant, StopKind, StopReason, UnitId};

use crate::at;
use crate::reporting::Report;

pub(crate) type Machine = SupervisorMachine<()>;

pub(crate) fn running() -> Machine {
    let mut machine = Machine::new(0, &SupervisorSettings::default());
    machine.start().unwrap();
    machine
}

pub(crate) fn attach(machine: &mut Machine, name: impl ToString) -> UnitId {
    machine
        .attach(
            ChildSpec::new(name.to_string(), &Rules::new(Role::Child), ()),
            at(0),
        )
        .unwrap()
}

/// Does all that is due, and returns the units that were abandoned.
pub(crate) fn settle(machine: &mut Machine, now: Instant) -> Vec<UnitId> {
    let mut abandoned = Vec::new();
    loop {
        while let Some(output) = machine.poll_output() {
            if let Output::Abandoned(id) = output {
                abandoned.push(id);
            }
        }
        if machine.next_deadline() > now {
            return abandoned;
        }
        machine.handle_timeout(now);
    }
}

#[test]
fn each_confirmed_abort_gives_the_rest_of_its_stop_another_100_ms() {
    let mut machine = running();
    let [slow, stuck] = ["slow", "stuck"].map(|name| attach(&mut machine, name));
    machine.stop(StopReason::Shutdown, Budget::until(at(1000)), at(0));
    assert_eq!(settle(&mut machine, at(1000)), []);

    machine.exited(slow, None, true, at(1090));
    assert_eq!(settle(&mut machine, at(1189)), []);
    assert_eq!(settle(&mut machine, at(1190)), [stuck]);
    let kinds: Vec<_> = machine
        .report()
        .unwrap()
        .unclean()
        .iter()
        .map(|stop| stop.kind)
        .collect();
    assert_eq!(kinds, [StopKind::Aborted, StopKind::Abandoned]);
}

#[test]
fn a_stream_of_later_aborts_does_not_put_off_an_abandonment() {
    let mut machine = running();
    let stuck = attach(&mut machine, "stuck");
    machine.detach(&stuck.into(), at(0), at(0)).unwrap();
    for millis in (10..100).step_by(10) {
        let id = attach(&mut machine, millis);
        machine.detach(&id.into(), at(millis), at(millis)).unwrap();
        machine.exited(id, None, true, at(millis));
        assert_eq!(settle(&mut machine, at(millis)), []);
    }
    assert_eq!(settle(&mut machine, at(100)), [stuck]);
}

#[test]
fn an_abandoned_child_holds_its_name_until_it_ends() {
    let mut machine = running();
    let stuck = attach(&mut machine, "stuck");
    machine.detach(&stuck.into(), at(0), at(0)).unwrap();
    settle(&mut machine, at(100));
    assert_eq!(
        machine.units().status("stuck").unwrap().state,
        ChildState::Abandoned
    );

    machine.exited(stuck, None, true, at(500));
    settle(&mut machine, at(500));
    assert!(machine.units().status("stuck").is_none());
}

#[test]
fn names_and_attach_order_survive_churn_and_a_snapshot_never_changes() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut machine = Machine::new(0, &SupervisorSettings::default());
    let mut expected = Vec::new();
    let mut snapshots = Vec::new();
    for step in 0..6000 {
        // The table grows over many chunks and empties again, twice.
        if expected.is_empty() || rng.u8(..10) < [8, 1][step / 1500 % 2] {
            expected.push(attach(&mut machine, step));
        } else {
            let id = expected.remove(rng.usize(..expected.len()));
            machine.detach(&id.into(), at(0), at(0)).unwrap();
            assert!(machine.detach(&id.into(), at(0), at(0)).is_err());
        }
        settle(&mut machine, at(0));
        if step % 250 == 0 {
            let health = machine.units().health();
            assert!(
                health
                    .iter()
                    .all(|child| machine.units().status(&child.name).unwrap().id == child.id)
            );
            snapshots.push((health, expected.clone()));
        }
    }
    for (health, expected) in snapshots {
        assert_eq!(
            health.iter().map(|child| child.id).collect::<Vec<_>>(),
            expected
        );
    }
}
