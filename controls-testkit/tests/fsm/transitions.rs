//! Directives, transitions, actions and the failure event.

use crate::support::*;

#[test]
fn a_transition_is_tested_with_no_executor() {
    assert_eq!(
        Puppet::transition(&Careful, Input::Shutdown(StopReason::Detach)),
        Ok(Transition::to(Recording).then(Note("shutdown")))
    );
    let invalid = Puppet::transition(&Blocking, Input::Nonsense);
    assert_eq!(invalid, Err(Input::Nonsense));
}

#[test]
fn continue_dispatches_again_and_terminate_awaits_the_hook() {
    let world = World::new();
    let machine = world.spawn_with(runner(Blocking), Sleep(500));
    send(&machine, [Job(1), Job(2), Quit]);
    let exit = world.exit(&machine);
    assert_end!(exit, End::Returned);
    assert_eq!((&exit.state, world.sim.elapsed()), (&Blocking, ms(520)));
    assert_eq!(fates(&exit), "3 executed");
    world.assert_log(&["job 1", "job 2"]);
}

#[test]
fn the_state_changes_before_its_actions_which_run_in_order_before_the_next_command() {
    let world = World::new();
    let machine = world.spawn(runner(Warming));
    let actions = [Sleep(50), Note("a"), Note("b"), Note("c")];
    send(&machine, [enter(Blocking, &actions), Job(1)]);
    world.sim.advance(ms(49));
    assert_eq!(machine.state(), Blocking);
    world.assert_log(&[]);
    world.sim.advance(ms(11));
    world.assert_log(&["a", "b", "c", "job 1"]);
}

#[test]
fn a_dispatch_error_becomes_the_failure_event() {
    let world = World::new();
    let exit = world.run(runner(Blocking), [Do(Fail("no disk"))]);
    assert_eq!(exit.state, Broken("no disk".into()));
    assert_eq!(fates(&exit), "1 executed");
    world.assert_log(&["cleanup", "hook"]);
}

#[test]
fn an_action_error_drops_the_remaining_actions_and_runs_those_of_the_failure() {
    let world = World::new();
    let actions = [Note("first"), Fail("no disk"), Note("third")];
    let exit = world.run(runner(Blocking), [enter(Polling, &actions)]);
    assert_eq!(exit.state, Broken("no disk".into()));
    world.assert_log(&["first", "cleanup", "hook"]);
}

#[test]
fn a_machine_recovers_from_one_failure_after_another() {
    let world = World::new();
    let in_action = enter(Polling, &[Fail("passing")]);
    let exit = world.run(runner(Blocking), [Do(Fail("passing")), in_action, Quit]);
    assert_end!(exit, End::Returned);
    world.assert_log(&["recovered", "recovered", "hook"]);
}

/// A machine that is its own handler, counts in its context, and never waits.
#[derive(Default)]
struct Spinner(u32);

impl Machine for Spinner {
    type State = u32;
    type Event = Option<u32>;
    type Action = ();
    type Command = ();

    fn transition(_: &u32, event: Option<u32>) -> Result<Transition<u32, ()>, Option<u32>> {
        event.map(|next| Transition::to(next).then(())).ok_or(None)
    }

    fn failure(_: SharedError) -> Option<u32> {
        None
    }

    fn shutdown(_: StopReason) -> Option<u32> {
        None
    }

    fn inbox(_: &u32) -> Inbox {
        Inbox::Poll
    }

    fn is_failed(_: &u32) -> bool {
        false
    }
}

impl Handler<Self> for Spinner {
    async fn dispatch(
        &mut self,
        state: &u32,
        _: Option<()>,
        _: &Turn<Self>,
    ) -> Result<Directive<Option<u32>>, BoxError> {
        self.0 += 1;
        Ok(match (*state, self.0) {
            (_, LAPS..) => Directive::Terminate,
            (0, _) => Directive::Continue,
            (_, count) => Directive::Transition(Some(count)),
        })
    }

    async fn perform(&mut self, (): (), _: &Turn<Self>) -> RunResult {
        self.0 += 1;
        Ok(())
    }
}

const LAPS: u32 = 100_000;

#[test]
fn a_machine_is_its_own_handler_and_its_dispatch_and_actions_share_a_context() {
    let sim = Sim::new(1);
    let spawned = Runner::new(1).spawn(&sim.runtime(), "spinner", Spinner::default());
    let machine: Spawned<Spinner> = spawned.unwrap();
    let exit = sim.block_on(machine.completion());
    assert_end!(exit, End::Returned);
    assert_eq!(exit.state, LAPS - 1);
}

#[test]
fn a_machine_that_never_waits_lets_other_tasks_run() {
    // From state 0 it only continues, and from state 1 it only makes transitions.
    for initial in [0, 1] {
        let sim = Sim::new(1);
        let spawned = Runner::new(initial).spawn(&sim.runtime(), "spinner", Spinner::default());
        let machine: Spawned<Spinner> = spawned.unwrap();
        let exit = sim.block_on(async {
            for _ in 0..20 {
                futures_lite::future::yield_now().await;
            }
            machine.abort();
            machine.completion().await
        });
        assert_end!(exit, End::Aborted);
    }
}
