//! The builder, the queue, the watcher and the completion.

use futures::future::join_all;

use crate::support::*;

#[test]
fn the_queue_holds_64_or_its_capacity_and_gives_the_next_command_back() {
    for (runner, capacity) in [(runner(Blocking), 64), (runner(Blocking).capacity(3), 3)] {
        let world = World::new();
        let machine = world.spawn(runner);
        (0..capacity).for_each(|number| send(&machine, [Job(number)]));
        let refused = machine.try_send(Job(99)).unwrap_err();
        assert!(matches!(refused, SendError::Full(_)));
        assert_eq!(refused.into_command(), Job(99));
        let exit = world.stop(&machine, AMPLE);
        assert_eq!(fates(&exit), format!("{capacity} executed"));
    }
}

#[test]
fn a_send_waits_for_room() {
    let world = World::new();
    let machine = world.spawn(runner(Blocking).capacity(1));
    for number in 1..=4 {
        world.sim.block_on(machine.send(Job(number))).unwrap();
    }
    assert_eq!(world.sim.elapsed(), ms(20));
    world.sim.advance(AMPLE);
    world.assert_log(&["job 1", "job 2", "job 3", "job 4"]);
}

#[test]
fn a_send_that_is_given_up_is_not_accepted_and_holds_no_other_back() {
    let world = World::new();
    let machine = world.spawn(runner(Blocking).capacity(1));
    send(&machine, [Job(1)]);
    assert!(machine.send(Job(2)).now_or_never().is_none());
    world.sim.block_on(machine.send(Job(3))).unwrap();
    assert_eq!(fates(&world.stop(&machine, AMPLE)), "2 executed");
    world.assert_log(&["job 1", "job 3", "shutdown", "hook"]);
}

#[test]
fn every_waiting_send_gets_its_command_back_when_the_queue_closes() {
    let world = World::new();
    let machine = world.spawn(runner(Blocking).capacity(1));
    send(&machine, [enter(Blocking, &[Sleep(50), Crash])]);
    world.sim.run_until_idle();
    send(&machine, [Job(0)]);
    let sends = (1..=3).map(|number| machine.send(Job(number)));
    for (number, sent) in (1..).zip(world.sim.block_on(join_all(sends))) {
        assert!(matches!(sent, Err(SendError::Closed(order)) if order == Job(number)));
    }
    assert_eq!(fates(&world.exit(&machine)), "1 executed, 1 dropped");
}

#[test]
fn a_watcher_sees_the_latest_state_and_then_the_end() {
    let world = World::new();
    let machine = world.spawn(runner(Warming));
    let mut watcher = machine.watch();
    assert_eq!(watcher.get(), Warming);
    assert!(watcher.changed().now_or_never().is_none());
    send(&machine, [enter(Careful, &[]), enter(Blocking, &[])]);
    world.sim.run_until_idle();
    assert_eq!(world.sim.block_on(watcher.changed()), Some(Blocking));
    send(&machine, [enter(Done, &[])]);
    world.exit(&machine);
    assert_eq!(world.sim.block_on(watcher.changed()), Some(Done));
    assert_eq!(world.sim.block_on(watcher.changed()), None);
    assert_eq!((watcher.get(), machine.state()), (Done, Done));
}

#[test]
fn wait_for_takes_the_present_state_or_a_later_one_and_gives_up_at_the_end() {
    let world = World::new();
    let machine = world.spawn(runner(Warming));
    let mut watcher = machine.watch();
    let mut wait_for = |mode| world.sim.block_on(watcher.wait_for(|now| *now == mode));
    assert_eq!(wait_for(Warming), Some(Warming));
    send(&machine, [Job(1), enter(Blocking, &[]), Job(2), Quit]);
    assert_eq!(wait_for(Blocking), Some(Blocking));
    assert_eq!(world.sim.elapsed(), ms(10));
    assert_eq!(wait_for(Polling), None);
}

#[test]
fn any_number_of_callers_await_the_completion_before_and_after_the_end() {
    let world = World::new();
    let machine = world.spawn(runner(Blocking));
    let exits = Log::<bool>::default();
    for _ in 0..50 {
        let (completion, exits) = (machine.completion(), exits.clone());
        let caller = async move { exits.push(completion.await.state == Done) };
        world.sim.runtime().spawn(caller);
    }
    send(&machine, [Job(1), enter(Done, &[])]);
    world.sim.advance(AMPLE);
    assert_eq!(exits.get(), [true; 50]);
    assert_eq!(world.exit(&machine).state, Done);
    world.sim.assert_nothing_left();
}

#[test]
fn dropping_the_last_clone_of_a_spawned_machine_stops_it() {
    let world = World::new();
    let machine = world.spawn(runner(Blocking));
    let (clone, handle) = (machine.clone(), Handle::clone(&machine));
    drop(machine);
    world.sim.advance(AMPLE);
    send(&handle, [Job(1)]);
    drop(clone);
    assert_end!(world.exit(&handle), End::Returned);
    world.assert_log(&["job 1", "shutdown", "hook"]);
    world.sim.assert_nothing_left();
}

#[test]
fn a_spawned_machine_takes_commands_before_its_task_first_runs() {
    let world = World::new();
    let spawned = runner(Blocking).spawn(&world.sim.runtime(), "puppet", world.hands()());
    let machine = spawned.unwrap();
    send(&machine, [Job(1)]);
    assert_eq!(fates(&world.stop(&machine, AMPLE)), "1 executed");
}

#[test]
fn a_spawn_with_no_name_is_refused() {
    let world = World::new();
    let spawned = runner(Blocking).spawn(&world.sim.runtime(), "", world.hands()());
    let error = spawned.map(drop).unwrap_err();
    assert!(error.to_string().contains("name"), "{error}");
    world.sim.assert_nothing_left();
}

#[test]
fn the_largest_capacity_and_time_limits_work() {
    let world = World::new();
    let runner = world.journalled(Blocking).capacity(usize::MAX);
    let machine = world.spawn(runner.settle_timeout(Duration::MAX));
    send(&machine, [Quit, Job(1)]);
    assert_eq!(fates(&world.exit(&machine)), "1 executed, 1 recorded");
    assert_end!(world.stop(&machine, Duration::MAX), End::Returned);
}
