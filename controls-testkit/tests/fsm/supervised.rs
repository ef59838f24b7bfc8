//! A machine as a `Child` and as a `Service`.

use controls_testkit::Child;

use crate::support::*;

/// Restarts come after 1 s, 2 s, 4 s and so on.
fn retry() -> RestartPolicy {
    RestartPolicy::on_failure().jitter(0.0)
}

fn supervise(
    world: &World,
    runner: Runner<Puppet>,
    configure: impl FnOnce(Child) -> Child,
) -> (Supervisor, Handle<Puppet>) {
    let (child, machine) = runner.child("puppet", world.hands());
    let supervisor = Supervisor::new(world.sim.runtime());
    supervisor.attach(configure(child)).unwrap();
    supervisor.start().unwrap();
    world.sim.run_until_idle();
    (supervisor, machine)
}

fn restarting(world: &World, runner: Runner<Puppet>) -> (Supervisor, Handle<Puppet>) {
    supervise(world, runner, |child| child.restart(retry()))
}

fn serve(world: &World, runner: Runner<Puppet>) -> (Controller, Handle<Puppet>) {
    let (service, machine) = runner.service("puppet", world.hands());
    let app = Controller::new(world.sim.runtime());
    app.register(service).unwrap();
    app.start().unwrap();
    world.sim.run_until_idle();
    (app, machine)
}

#[test]
fn a_cancel_arrives_as_the_shutdown_event_with_its_reason() {
    let world = World::new();
    let (supervisor, machine) = restarting(&world, runner(Blocking));
    let detach = supervisor.detach("puppet", AMPLE);
    world.sim.block_on(detach).unwrap();
    assert_eq!(world.exit(&machine).state, Stopped(StopReason::Detach));

    let (app, machine) = serve(&world, runner(Blocking));
    app.stop();
    assert!(world.sim.block_on(app.wait()).is_clean());
    assert_eq!(world.exit(&machine).state, Stopped(StopReason::Shutdown));
}

#[test]
fn a_restart_begins_in_the_initial_state_and_keeps_the_queue() {
    for ending in [Do(Crash), Raise(Input::Nonsense)] {
        let world = World::new();
        let (supervisor, machine) = restarting(&world, world.journalled(Careful));
        send(&machine, [enter(Blocking, &[]), ending, Job(1)]);
        world.sim.advance(ms(999));
        send(&machine, [Job(2)]);
        assert!(machine.completion().now_or_never().is_none());
        world.sim.advance(ms(21));
        assert_eq!(machine.state(), Careful);
        world.assert_log(&["job 1", "job 2"]);
        assert_eq!(supervisor.child("puppet").unwrap().restarts, 1);
        assert!(world.sim.block_on(supervisor.stop(AMPLE)).is_clean());
        let exit = world.exit(&machine);
        assert_end!(exit, End::Returned);
        assert_eq!(exit.commands.accepted, 4);
    }
}

#[test]
fn each_run_has_a_fresh_handler_and_the_last_failure_is_delivered_with_its_type() {
    let world = World::new();
    let (made, hands) = (world.log.clone(), world.hands());
    let (child, machine) = runner(Broken("from birth".into())).child("puppet", move || {
        made.push("made");
        hands()
    });
    let supervisor = Supervisor::new(world.sim.runtime());
    let failures = supervisor.failures();
    let policy = retry().max_restarts(1);
    supervisor.attach(child.restart(policy)).unwrap();
    supervisor.start().unwrap();
    assert_end!(world.exit(&machine), End::Failed(_));
    assert_eq!(world.sim.elapsed(), ms(1000));
    world.assert_log(&["made", "hook", "made", "hook"]);
    assert!(
        world
            .sim
            .block_on(failures.recv())
            .error
            .is::<MachineError>()
    );
    assert_closed(&machine);
}

#[test]
fn a_panic_is_the_units_panic() {
    let world = World::new();
    let (supervisor, machine) = supervise(&world, runner(Blocking), |child| child);
    send(&machine, [Do(Crash)]);
    assert_end!(world.exit(&machine), End::Panicked(_));
    world.sim.run_until_idle();
    let status = supervisor.child("puppet").unwrap();
    assert_eq!((status.state, status.panics), (ChildState::Failed, 1));
}

#[test]
fn a_stop_during_a_backoff_records_the_queue_and_the_exit_keeps_the_failure() {
    let world = World::new();
    let (supervisor, machine) = restarting(&world, world.journalled(Blocking));
    send(&machine, [Raise(Input::Nonsense), Job(1)]);
    world.sim.advance(ms(500));
    world.sim.block_on(supervisor.stop(AMPLE));
    world.assert_log(&["recorded Job(1)"]);
    let exit = world.exit(&machine);
    assert_end!(exit, End::Failed(MachineError::InvalidTransition { .. }));
}

#[test]
fn a_forced_restart_reopens_the_queue_and_does_not_complete_the_machine() {
    let world = World::new();
    let (supervisor, machine) = restarting(&world, runner(Blocking));
    supervisor.restart("puppet").unwrap();
    world.sim.advance(AMPLE);
    assert!(machine.completion().now_or_never().is_none());
    send(&machine, [Job(1)]);
    world.sim.advance(AMPLE);
    world.assert_log(&["shutdown", "hook", "job 1"]);
}

#[test]
fn a_run_that_closed_its_queue_and_is_restarted_takes_commands_again() {
    let world = World::new();
    let always = |child: Child| child.restart(RestartPolicy::always());
    let (_supervisor, machine) = supervise(&world, world.journalled(Blocking), always);
    send(&machine, [enter(Recording, &[])]);
    world.sim.advance(AMPLE);
    send(&machine, [Job(1)]);
    world.sim.advance(AMPLE);
    world.assert_log(&["hook", "job 1"]);
}

#[test]
fn an_abort_is_permanent_under_any_policy_even_during_a_backoff() {
    for first in [Do(Hang), Do(Crash)] {
        let world = World::new();
        let always = |child: Child| child.restart(RestartPolicy::always());
        let (supervisor, machine) = supervise(&world, world.journalled(Blocking), always);
        send(&machine, [first, Job(1)]);
        world.sim.advance(ms(100));
        machine.abort();
        assert_end!(world.exit(&machine), End::Aborted);
        world.sim.advance(AMPLE);
        world.assert_log(&["recorded Job(1)"]);
        let state = supervisor.child("puppet").unwrap().state;
        assert_eq!(state, ChildState::Failed);
    }
}

#[test]
fn a_send_waits_for_the_first_run() {
    let world = World::new();
    let (child, machine) = runner(Blocking).child("puppet", world.hands());
    let supervisor = Supervisor::new(world.sim.runtime());
    supervisor.attach(child).unwrap();
    let mut sending = Box::pin(machine.send(Job(1)));
    assert!((&mut sending).now_or_never().is_none());
    supervisor.start().unwrap();
    world.sim.block_on(sending).unwrap();
    world.sim.advance(AMPLE);
    world.assert_log(&["job 1"]);
}

#[test]
fn a_unit_that_never_runs_completes_and_refuses_commands() {
    let world = World::new();
    let (child, machine) = runner(Blocking).child("puppet", world.hands());
    let supervisor = Supervisor::new(world.sim.runtime());
    supervisor.attach(child).unwrap();
    world.sim.block_on(supervisor.stop(AMPLE));
    assert_end!(world.exit(&machine), End::Aborted);
    assert_closed(&machine);

    let (service, machine) = runner(Blocking).service("puppet", world.hands());
    drop(service);
    assert_end!(world.exit(&machine), End::Aborted);
}

#[test]
fn a_stop_hook_of_the_users_runs_as_well_as_the_journal() {
    let world = World::new();
    let log = world.log.clone();
    let hook = move |_| {
        log.push("user's hook");
        async { Ok(()) }
    };
    let (_supervisor, machine) = supervise(&world, world.journalled(Blocking), |child| {
        child.on_stop(hook)
    });
    send(&machine, [Do(Crash), Job(1)]);
    world.sim.advance(AMPLE);
    world.assert_log(&["recorded Job(1)", "user's hook"]);
}

#[test]
fn a_journal_error_makes_the_stop_unclean() {
    let world = World::new();
    let (supervisor, machine) = restarting(&world, world.journalled(Blocking));
    send(&machine, [Quit, Do(Fail("full"))]);
    assert!(!world.sim.block_on(supervisor.stop(AMPLE)).is_clean());
}

#[test]
fn a_service_that_fails_permanently_completes_and_records_while_its_controller_runs_on() {
    let world = World::new();
    let (service, machine) = world.journalled(Blocking).service("puppet", world.hands());
    let app = Controller::new(world.sim.runtime());
    let other = runner(Blocking).service("other", world.hands()).0;
    app.register(other).unwrap();
    app.register(service).unwrap();
    app.start().unwrap();
    world.sim.run_until_idle();
    send(&machine, [Raise(Input::Nonsense), Job(1)]);
    assert_eq!(fates(&world.exit(&machine)), "1 executed, 1 recorded");
    assert_closed(&machine);
}

#[test]
fn a_services_readiness_follows_its_state_both_ways() {
    let world = World::new();
    let (app, machine) = serve(&world, runner(Warming));
    let is_ready = || world.sim.block_on(app.readiness()).overall_healthy;
    assert!(!is_ready());
    for (mode, expected) in [(Blocking, true), (Warming, false), (Blocking, true)] {
        send(&machine, [enter(mode, &[])]);
        world.sim.run_until_idle();
        assert_eq!(is_ready(), expected);
        assert!(world.sim.block_on(app.liveness()).overall_healthy);
    }
}

#[test]
fn a_child_is_ready_once_its_state_is() {
    let world = World::new();
    let (supervisor, machine) = restarting(&world, runner(Warming));
    assert!(!supervisor.child("puppet").unwrap().ready);
    send(&machine, [enter(Blocking, &[])]);
    world.sim.run_until_idle();
    assert!(supervisor.child("puppet").unwrap().ready);
}

#[test]
fn the_tree_and_the_timeline_show_the_name_of_the_state_without_its_fields() {
    let world = World::new();
    let (supervisor, machine) = restarting(&world, runner(Warming));
    let detail = || supervisor.tree().iter().next().unwrap().status.detail;
    assert_eq!(detail().as_deref(), Some("Warming"));
    send(&machine, [enter(Broken("secret".into()), &[Sleep(50)])]);
    world.sim.run_until_idle();
    assert_eq!(detail().as_deref(), Some("Broken"));
    let timeline = world.sim.history().timeline().to_string();
    let place = |name| timeline.find(name).expect(&timeline);
    assert!(place("\"Warming\"") < place("\"Broken\""));
}

#[test]
fn wherever_the_shutdown_meets_a_failed_services_journal_it_gets_the_whole_queue() {
    for policy in [retry().max_restarts(0), retry()] {
        Search::new().seeds(32).run(|sim| {
            let world = World::new();
            let (log, runtime) = (world.log.clone(), sim.runtime());
            let journal = move |order: Order| {
                let (log, writing) = (log.clone(), runtime.sleep(ms(5)));
                writing.map(move |()| {
                    log.push(format!("{order:?}"));
                    Ok(())
                })
            };
            let runner = runner(Blocking).journal(journal);
            let (service, machine) = runner.service("puppet", world.hands());
            let app = Controller::new(sim.runtime());
            app.register(service.restart(policy.clone())).unwrap();
            app.start().unwrap();
            sim.run_until_idle();
            send(&machine, [Raise(Input::Nonsense), Job(1), Job(2)]);
            sim.stop_anywhere(ms(20), &app);
            assert!(
                world
                    .log
                    .get()
                    .ends_with(&["Job(1)".into(), "Job(2)".into()])
            );
            let counts = sim.block_on(machine.completion()).commands;
            assert_eq!(counts.executed + counts.recorded, 3);
        });
    }
}
