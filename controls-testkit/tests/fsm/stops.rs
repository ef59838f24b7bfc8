//! What a stop does to the machine and to its queue.

use crate::support::*;

/// Stops a machine 5 ms into the first of `orders`.
fn stop_midway<const N: usize>(
    world: &World,
    runner: Runner<Puppet>,
    orders: [Order; N],
    budget: Duration,
) -> Exit<Mode> {
    let machine = world.spawn(runner);
    send(&machine, orders);
    world.sim.advance(ms(5));
    world.stop(&machine, budget)
}

#[test]
fn with_no_journal_the_accepted_commands_are_executed_before_the_shutdown_event() {
    let world = World::new();
    let exit = stop_midway(&world, runner(Blocking), [Job(1), Job(2), Job(3)], AMPLE);
    assert_end!(exit, End::Returned);
    assert!(matches!(exit.state, Stopped(_)));
    world.assert_log(&["job 1", "job 2", "job 3", "shutdown", "hook"]);
}

#[test]
fn with_a_journal_the_shutdown_event_comes_next_and_the_rest_is_recorded() {
    let world = World::new();
    let exit = stop_midway(&world, world.journalled(Careful), [Job(1), Job(2)], AMPLE);
    assert_end!(exit, End::Returned);
    world.assert_log(&["job 1", "shutdown", "recorded Job(2)", "hook"]);
}

#[test]
fn a_cancel_closes_the_queue_while_a_dispatch_is_still_busy() {
    let world = World::new();
    let machine = world.spawn(runner(Blocking));
    send(&machine, [Do(Sleep(500))]);
    world.sim.run_until_idle();
    let stop = machine.stop(AMPLE);
    world.sim.advance(ms(1));
    assert_closed(&machine);
    assert_eq!(fates(&world.sim.block_on(stop)), "1 executed");
}

#[test]
fn a_blocking_state_is_dispatched_with_no_command_once_the_queue_is_closed_and_empty() {
    let world = World::new();
    let orders = [Job(1), enter(Stubborn, &[]), enter(Blocking, &[])];
    let machine = world.spawn(world.journalled(Stubborn));
    send(&machine, orders);
    let exit = world.stop(&machine, AMPLE);
    assert_end!(exit, End::Returned);
    assert_eq!(exit.state, Blocking);
    world.assert_log(&["shutdown", "job 1", "hook"]);
}

#[test]
fn the_deadline_aborts_a_machine_and_what_is_left_is_counted() {
    let world = World::new();
    let exit = stop_midway(&world, runner(Blocking), [Job(1), Job(2), Job(3)], ms(10));
    assert_end!(exit, End::Aborted);
    assert_eq!(fates(&exit), "1 executed, 1 interrupted, 1 dropped");
    assert_eq!(world.sim.elapsed(), ms(15));
    world.assert_log(&["job 1"]);
}

#[test]
fn the_deadline_bounds_the_journal() {
    let world = World::new();
    let orders = [Job(1), Job(2), Do(Hang), Job(3)];
    let exit = stop_midway(&world, world.journalled(Careful), orders, ms(100));
    assert!(!exit.is_success(), "{exit}");
    let expected = "1 executed, 1 recorded, 1 interrupted, 1 dropped";
    assert_eq!((&*fates(&exit), world.sim.elapsed()), (expected, ms(105)));
}

#[test]
fn the_deadline_bounds_the_hook() {
    let world = World::new();
    let machine = world.spawn_with(runner(Blocking), Hang);
    assert_end!(world.stop(&machine, ms(100)), End::Aborted);
    assert_eq!(world.sim.elapsed(), ms(100));
}

#[test]
fn a_stop_deadline_replaces_the_settle_timeout() {
    let world = World::new();
    let runner = world.journalled(Stubborn).settle_timeout(ms(1));
    let exit = stop_midway(&world, runner, [Job(1), Quit, Job(2)], AMPLE);
    assert_end!(exit, End::Returned);
    assert_eq!(fates(&exit), "2 executed, 1 recorded");
}

#[test]
fn a_failure_during_a_stop_is_in_the_exit() {
    let world = World::new();
    let orders = [Job(1), Do(Fail("no disk"))];
    let exit = stop_midway(&world, world.journalled(Stubborn), orders, AMPLE);
    assert_end!(exit, End::Failed(MachineError::FailedState(Some(_))));
}
