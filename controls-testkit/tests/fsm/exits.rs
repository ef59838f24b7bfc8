//! The ways in which a run ends.

use crate::support::*;

#[test]
fn ending_in_the_failed_state_is_no_success_and_keeps_the_typed_error() {
    let exit = World::new().run(runner(Blocking), [Do(Fail("no disk"))]);
    assert_end!(exit, End::Failed(MachineError::FailedState(Some(error)))
        if error.downcast_ref() == Some(&Boom("no disk")));
    assert!(exit.to_string().contains("no disk"), "{exit}");
}

#[test]
fn a_failed_state_that_no_error_led_to_is_not_blamed_on_an_earlier_one() {
    let orders = [Do(Fail("passing")), enter(Broken("by choice".into()), &[])];
    let exit = World::new().run(runner(Blocking), orders);
    assert_end!(exit, End::Failed(MachineError::FailedState(None)));
}

#[test]
fn an_invalid_transition_names_the_state_and_the_event_and_leaves_the_state() {
    let exit = World::new().run(runner(Blocking), [Raise(Input::Nonsense), Job(1)]);
    assert_end!(exit, End::Failed(MachineError::InvalidTransition { state, event })
        if state == "Blocking" && event == "Nonsense");
    assert_eq!(exit.state, Blocking);
    assert_eq!(fates(&exit), "1 executed, 1 dropped");
}

#[test]
fn a_failure_event_that_is_invalid_ends_the_run_and_still_tells_the_failure() {
    let exit = World::new().run(runner(Blocking), [Do(Fail("unforeseen"))]);
    assert_end!(exit, End::Failed(_));
    assert!(exit.to_string().contains("unforeseen"), "{exit}");
}

#[test]
fn an_error_while_handling_a_failure_ends_the_run_with_both() {
    let world = World::new();
    let exit = world.run(runner(Blocking), [Do(Fail("lasting"))]);
    assert_end!(exit, End::Failed(MachineError::WhileFailing { failure: Some(failure), error })
        if failure.to_string() == "lasting" && error.to_string() == "again");
    assert_eq!(exit.state, Broken("lasting".into()));
    assert!(!world.log.get().contains(&"too late".to_owned()));
}

fn with_hook(hook: Act, order: Order) -> Exit<Mode> {
    let world = World::new();
    let machine = world.spawn_with(runner(Blocking), hook);
    send(&machine, [order]);
    world.exit(&machine)
}

#[test]
fn a_hook_error_fails_the_run() {
    let exit = with_hook(Fail("no flush"), enter(Done, &[]));
    assert_end!(exit, End::Failed(MachineError::Hook(error)) if error.is::<Boom>());
    assert_eq!(exit.state, Done);
}

#[test]
fn a_hook_error_does_not_hide_the_failure_before_it() {
    let exit = with_hook(Fail("no flush"), Do(Fail("no disk")));
    assert_end!(exit, End::Failed(error) if error.to_string().contains("no disk"));
}

#[test]
fn a_panic_in_the_hook_is_the_runs() {
    assert_end!(with_hook(Crash, Quit), End::Panicked(_));
}

#[test]
fn a_panic_in_a_dispatch_skips_the_hook_and_counts_the_commands() {
    let world = World::new();
    let exit = world.run(runner(Blocking), [Job(1), Do(Crash), Job(2), Job(3)]);
    assert_end!(exit, End::Panicked(panic) if panic.message() == "crash");
    assert_eq!(fates(&exit), "1 executed, 1 interrupted, 2 dropped");
    world.assert_log(&["job 1"]);
}

#[test]
fn a_panic_in_an_action_leaves_the_new_state_in_the_exit() {
    let world = World::new();
    let exit = world.run(runner(Blocking), [enter(Polling, &[Crash, Note("next")])]);
    assert_end!(exit, End::Panicked(_));
    assert_eq!((&exit.state, &*fates(&exit)), (&Polling, "1 executed"));
    world.assert_log(&[]);
}

#[test]
fn after_a_panic_the_queue_goes_to_the_journal() {
    let world = World::new();
    let exit = world.run(world.journalled(Blocking), [Do(Crash), Job(1), Job(2)]);
    assert_end!(exit, End::Panicked(_));
    assert_eq!(fates(&exit), "2 recorded, 1 interrupted");
    world.assert_log(&["recorded Job(1)", "recorded Job(2)"]);
}

#[test]
fn after_terminate_the_queue_goes_to_the_journal_or_is_counted_as_dropped() {
    let world = World::new();
    let exit = world.run(world.journalled(Blocking), [Quit, Job(1)]);
    assert_eq!(fates(&exit), "1 executed, 1 recorded");
    let exit = world.run(runner(Blocking), [Quit, Job(1)]);
    assert_eq!(fates(&exit), "1 executed, 1 dropped");
}

fn abort_in_a_hung_dispatch(world: &World, runner: Runner<Puppet>) -> Exit<Mode> {
    let machine = world.spawn(runner);
    send(&machine, [Do(Hang), Job(1), Job(2)]);
    world.sim.run_until_idle();
    machine.abort();
    assert_closed(&machine);
    world.exit(&machine)
}

#[test]
fn an_abort_ends_the_run_at_once_and_skips_the_hook() {
    let world = World::new();
    let exit = abort_in_a_hung_dispatch(&world, runner(Blocking));
    assert_end!(exit, End::Aborted);
    assert_eq!(fates(&exit), "1 interrupted, 2 dropped");
    assert_eq!(world.sim.elapsed(), ms(0));
    world.assert_log(&[]);
}

#[test]
fn after_an_abort_the_queue_goes_to_the_journal() {
    let world = World::new();
    let exit = abort_in_a_hung_dispatch(&world, world.journalled(Blocking));
    assert_end!(exit, End::Aborted);
    assert_eq!(fates(&exit), "2 recorded, 1 interrupted");
    world.assert_log(&["recorded Job(1)", "recorded Job(2)"]);
}

#[test]
fn an_abort_after_the_end_changes_nothing() {
    let world = World::new();
    let machine = world.spawn(runner(Done));
    assert_end!(world.exit(&machine), End::Returned);
    machine.abort();
    assert_end!(world.exit(&machine), End::Returned);
}

#[test]
fn an_end_with_no_stop_deadline_waits_for_a_hung_journal_until_the_settle_timeout() {
    for (timeout, expected) in [(None, ms(8000)), (Some(ms(300)), ms(300))] {
        let world = World::new();
        let runner = timeout
            .into_iter()
            .fold(world.journalled(Blocking), Runner::settle_timeout);
        let exit = world.run(runner, [Quit, Do(Hang), Job(1)]);
        assert!(!exit.is_success(), "{exit}");
        assert_eq!(fates(&exit), "1 executed, 1 interrupted, 1 dropped");
        assert_eq!(world.sim.elapsed(), expected);
    }
}

#[test]
fn a_machine_whose_executor_is_dropped_completes_as_aborted() {
    let world = World::new();
    let machine = world.spawn(runner(Blocking));
    send(&machine, [Do(Hang), Job(1)]);
    world.sim.run_until_idle();
    drop(world);
    let exit = machine.completion().now_or_never().expect("it has ended");
    assert_end!(exit, End::Aborted);
    assert_eq!(fates(&exit), "1 interrupted, 1 dropped");
}
