//! Block, poll, and close and record.

use crate::support::*;

#[test]
fn block_dispatches_nothing_until_a_command_comes() {
    let world = World::new();
    let machine = world.spawn(runner(Blocking));
    world.sim.advance(AMPLE);
    world.assert_log(&[]);
    send(&machine, [Job(1)]);
    world.sim.advance(AMPLE);
    world.assert_log(&["job 1"]);
}

#[test]
fn poll_takes_a_command_if_there_is_one_and_otherwise_works() {
    let world = World::new();
    let machine = world.spawn(runner(Polling));
    world.sim.advance(ms(150));
    send(&machine, [Job(1), Job(2)]);
    world.sim.advance(ms(170));
    world.assert_log(&["work", "work", "job 1", "job 2", "work"]);
}

#[test]
fn close_and_record_hands_each_command_to_the_journal_once_in_order_and_unexecuted() {
    let world = World::new();
    let machine = world.spawn(world.journalled(Blocking));
    send(&machine, [enter(Recording, &[]), Job(1), Job(2)]);
    world.sim.advance(ms(1));
    assert_closed(&machine);
    let exit = world.exit(&machine);
    assert_end!(exit, End::Returned);
    assert_eq!(fates(&exit), "1 executed, 2 recorded");
    world.assert_log(&["recorded Job(1)", "recorded Job(2)", "hook"]);
}

#[test]
fn a_journal_error_stays_an_error_and_its_command_is_never_executed() {
    let world = World::new();
    let orders = [enter(Recording, &[]), Job(1), Do(Fail("passing")), Job(2)];
    let exit = world.run(world.journalled(Blocking), orders);
    assert_end!(exit, End::Failed(MachineError::Journal(error)) if error.is::<Boom>());
    assert_eq!((exit.commands.executed, exit.commands.interrupted), (1, 1));
}

#[test]
fn a_journal_error_after_the_run_has_returned_still_fails_the_exit() {
    let world = World::new();
    let exit = world.run(world.journalled(Blocking), [Quit, Do(Fail("full"))]);
    assert_end!(exit, End::Failed(MachineError::Journal(_)));
    assert_eq!(fates(&exit), "1 executed, 1 interrupted");
}

#[test]
fn a_panic_in_the_journal_is_no_success_and_leaves_no_command_uncounted() {
    for first in [Quit, enter(Recording, &[])] {
        let world = World::new();
        let exit = world.run(world.journalled(Blocking), [first, Do(Crash), Job(1)]);
        assert!(!exit.is_success(), "{exit}");
        assert!(exit.to_string().contains("crash"), "{exit}");
        assert_eq!((exit.commands.accepted, exit.commands.interrupted), (3, 1));
    }
}

#[test]
fn recording_with_no_journal_is_an_error() {
    let exit = World::new().run(runner(Blocking), [enter(Recording, &[]), Job(1)]);
    assert_end!(exit, End::Failed(MachineError::NoJournal));
    assert_eq!(fates(&exit), "1 executed, 1 dropped");
}
