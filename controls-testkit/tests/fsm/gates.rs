//! The signal gate and the completion gate, as the runner applies them.

use controls_testkit::Instant;

use crate::support::*;

/// Suppresses job 1, and holds job 2 back for the first second.
fn gate(order: &Order, now: Instant) -> SignalDecision {
    match order {
        Job(1) => SignalDecision::Suppress,
        Job(2) if now < Instant::ORIGIN + ms(1000) => SignalDecision::Pause(ms(250)),
        _ => SignalDecision::Continue,
    }
}

#[test]
fn a_suppressed_command_is_counted_and_a_paused_one_keeps_its_place() {
    let world = World::new();
    let runner = runner(Blocking).signal_gate(gate);
    let exit = world.run(runner, [Job(1), Job(2), Job(3), Quit]);
    assert_eq!(fates(&exit), "3 executed, 1 suppressed");
    assert_eq!(world.sim.elapsed(), ms(1020));
    world.assert_log(&["job 2", "job 3", "hook"]);
}

#[test]
fn a_stop_during_a_pause_records_the_paused_command_first() {
    let world = World::new();
    let machine = world.spawn(world.journalled(Careful).signal_gate(gate));
    send(&machine, [Job(2), Job(3)]);
    world.sim.advance(ms(100));
    assert_end!(world.stop(&machine, ms(100)), End::Returned);
    world.assert_log(&["shutdown", "recorded Job(2)", "recorded Job(3)", "hook"]);
}

#[test]
fn an_abort_during_a_pause_records_the_paused_command() {
    let world = World::new();
    let machine = world.spawn(world.journalled(Careful).signal_gate(gate));
    send(&machine, [Job(2)]);
    world.sim.advance(ms(100));
    machine.abort();
    assert_eq!(fates(&world.exit(&machine)), "1 recorded");
}

#[test]
fn with_no_journal_a_stop_waits_out_a_pause() {
    let world = World::new();
    let machine = world.spawn(runner(Blocking).signal_gate(gate));
    send(&machine, [Job(2)]);
    world.sim.advance(ms(100));
    assert_eq!(fates(&world.stop(&machine, AMPLE)), "1 executed");
    assert_eq!(world.sim.elapsed(), ms(1010));
}

fn only_done_is_normal(state: &Mode) -> Completion {
    match state {
        Done => Completion::Normal,
        _ => Completion::Poisoned(BoxError::from("unfinished").into()),
    }
}

#[test]
fn the_completion_gate_picks_a_normal_end() {
    let world = World::new();
    let runner = runner(Blocking).completion_gate(only_done_is_normal);
    assert_end!(world.run(runner, [enter(Done, &[])]), End::Returned);
    world.assert_log(&["hook"]);
}

#[test]
fn a_poisoned_end_reaches_the_hook_and_fails_the_exit() {
    let world = World::new();
    let runner = runner(Blocking).completion_gate(only_done_is_normal);
    let exit = world.run(runner, [Quit]);
    assert_end!(exit, End::Failed(MachineError::Poisoned(_)));
    world.assert_log(&["poisoned by unfinished", "hook"]);
}

#[test]
fn a_hook_error_does_not_hide_the_poison() {
    let world = World::new();
    let runner = runner(Blocking).completion_gate(only_done_is_normal);
    let machine = world.spawn_with(runner, Fail("no flush"));
    send(&machine, [Quit]);
    let text = world.exit(&machine).to_string();
    assert!(
        text.contains("unfinished") && text.contains("no flush"),
        "{text}"
    );
}
