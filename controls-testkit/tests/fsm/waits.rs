//! Long waits inside a dispatch.

use crate::support::*;

/// Logs a wait of a second, with `disturb` called 100 ms into it, up to 200 ms after its end.
fn waited(order: Order, disturb: impl FnOnce(&World, &Spawned<Puppet>)) -> [Vec<String>; 2] {
    let world = World::new();
    let machine = world.spawn(runner(Blocking));
    send(&machine, [order]);
    world.sim.advance(ms(100));
    disturb(&world, &machine);
    [ms(899), ms(201)].map(|time| {
        world.sim.advance(time);
        world.log.get()
    })
}

#[test]
fn an_undisturbed_wait_lasts_its_time() {
    for (order, end) in [
        (Order::Suspend(1000), "Ok(Elapsed)"),
        (Interruptible(1000), "Ok(())"),
        (Cancellable(1000), "Some(())"),
    ] {
        assert_eq!(waited(order, |_, _| ()), [vec![], vec![end]]);
    }
}

#[test]
fn a_command_interrupts_a_wait_and_is_then_dispatched() {
    for order in [Order::Suspend(1000), Interruptible(1000)] {
        let [early, _] = waited(order, |_, machine| send(machine, [Job(1)]));
        assert_eq!(early, ["Err(Command)", "job 1"]);
    }
}

#[test]
fn a_command_does_not_interrupt_a_cancellable_wait() {
    let logs = waited(Cancellable(1000), |_, machine| send(machine, [Job(1)]));
    assert_eq!(logs, [vec![], vec!["Some(())", "job 1"]]);
}

#[test]
fn a_cancel_interrupts_each_kind_of_wait() {
    for (order, end) in [
        (Order::Suspend(1000), "Err(Cancel)"),
        (Interruptible(1000), "Err(Cancel)"),
        (Cancellable(1000), "None"),
    ] {
        let [log, _] = waited(order, |world, machine| {
            world.stop(machine, AMPLE);
            assert_eq!(world.sim.elapsed(), ms(100));
        });
        assert_eq!(log, [end, "shutdown", "hook"]);
    }
}

#[test]
fn a_command_that_is_already_queued_interrupts_at_once() {
    let world = World::new();
    world.run(runner(Blocking), [Interruptible(1000), Quit]);
    assert_eq!(world.sim.elapsed(), ms(0));
    world.assert_log(&["Err(Command)", "hook"]);
}

#[test]
fn a_cancel_that_the_machine_has_been_told_of_interrupts_no_more() {
    let world = World::new();
    let machine = world.spawn(runner(Stubborn));
    world.stop(&machine, ms(250));
    world.assert_log(&["shutdown", "work", "work"]);
}
