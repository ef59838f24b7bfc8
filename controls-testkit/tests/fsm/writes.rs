//! How a machine's retained writes bear on its exit.

use crate::support::*;

/// A machine that has published jobs 1 and 2, which settle at 15 ms and 30 ms.
fn publishing(
    world: &World,
    runner: Runner<Puppet>,
    write: fn(u32) -> RunResult,
) -> (Spawned<Puppet>, Books) {
    let (runtime, books) = (world.sim.runtime(), Books::default());
    let clerk = Clerk::new(&runtime, &books, write).0;
    let machine = runner.spawn(&runtime, "clerk", clerk).unwrap();
    send(&machine, [Job(1), Job(2)]);
    world.sim.advance(ms(10));
    (machine, books)
}

#[test]
fn the_exit_waits_for_the_writes_and_keeps_their_first_error() {
    let world = World::new();
    let (machine, _) = publishing(&world, runner(Blocking), |job| Err(job.to_string().into()));
    let exit = world.stop(&machine, AMPLE);
    assert_end!(exit, End::Failed(MachineError::Publication(PublishError::Failed(error)))
        if error.to_string() == "1");
    assert_eq!(world.sim.elapsed(), ms(30));
}

#[test]
fn a_panic_in_a_write_fails_the_exit() {
    let world = World::new();
    let (machine, _) = publishing(&world, runner(Blocking), |_| crash());
    let exit = world.stop(&machine, AMPLE);
    assert_end!(
        exit,
        End::Failed(MachineError::Publication(PublishError::Panicked(_)))
    );
}

#[test]
fn the_stop_deadline_or_the_settle_timeout_ends_the_wait_but_not_the_writes() {
    for is_stopped in [true, false] {
        let world = World::new();
        let timeout = if is_stopped { ms(1) } else { ms(10) };
        let runner = runner(Blocking).settle_timeout(timeout);
        let (machine, books) = publishing(&world, runner, |_| Ok(()));
        if is_stopped {
            drop(machine.stop(ms(10)));
        } else {
            send(&machine, [Quit]);
        }
        assert_end!(world.exit(&machine), End::Failed(MachineError::Unsettled));
        assert_eq!(world.sim.elapsed(), ms(20));
        world.sim.advance(AMPLE);
        assert_eq!(books.written.get(), [1, 2]);
    }
}
