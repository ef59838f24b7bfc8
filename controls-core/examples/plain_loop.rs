//! Drives a controller's machine from a plain loop: no executor, no future and no real clock.
//!
//! Each run is a function that the loop calls once a frame, as a game or a firmware loop would. There
//! is a dependency, a periodic job, a stop hook, and a service that must be aborted.

use std::collections::BTreeMap;
use std::time::Duration;

use controls_core::machines::{
    Action, Command, ControllerMachine, Dependency, Input, Output, OwnerMachine, Request, RunEnd,
};
use controls_core::policy::{Role, Rules};
use controls_core::{
    BoxError, Cause, ControllerSettings, Instant, RestartPolicy, RunResult, StopKind, StopReason,
    UnitId,
};

const FRAME: Duration = Duration::from_millis(100);
const STOP_AT: Duration = Duration::from_secs(4);

/// Does one frame's work, and returns a result once it is over.
type Step = fn(elapsed: Duration, is_cancelled: bool) -> Option<RunResult>;

/// What the loop keeps for each service.
#[derive(Clone, Copy)]
struct Work {
    run: Step,
    hooks: &'static [Step],
}

/// Fails until it is plugged in.
fn radio(elapsed: Duration, is_cancelled: bool) -> Option<RunResult> {
    if elapsed < Duration::from_millis(500) {
        return Some(Err("no such device".into()));
    }
    is_cancelled.then_some(Ok(()))
}

fn power_down(_: Duration, _: bool) -> Option<RunResult> {
    println!("        the radio is powered down");
    Some(Ok(()))
}

fn send_beacon(_: Duration, _: bool) -> Option<RunResult> {
    println!("        a beacon is sent");
    Some(Ok(()))
}

/// Ignores its cancel.
fn motor(_: Duration, _: bool) -> Option<RunResult> {
    None
}

fn register(machine: &mut ControllerMachine<Option<Work>>) -> Result<(), BoxError> {
    let mut add =
        |name: &str, mut rules: Rules, needs: &[Dependency], run, hooks: &'static [Step]| {
            rules.stop_hooks = hooks.len();
            let added = machine.register(
                name.into(),
                &rules,
                needs,
                Some(Work { run, hooks }),
                Instant::ORIGIN,
            );
            added.map_err(|rejected| rejected.error)
        };
    let [mut restarting, mut periodic, mut impatient] = [(); 3].map(|()| Rules::new(Role::Service));
    restarting.restart = Some(RestartPolicy::on_failure());
    periodic.period = Some(Duration::from_secs(1));
    impatient.stop_timeout = Some(Duration::from_millis(500));
    let needs_radio = Dependency {
        name: "radio".into(),
        bound: true,
    };

    add("radio", restarting, &[], radio, &[power_down])?;
    add("beacon", periodic, &[needs_radio], send_beacon, &[])?;
    add("motor", impatient, &[], motor, &[])?;
    Ok(())
}

/// Follows a command for one frame. Returns what there is to report.
fn follow(command: Command, work: Work, elapsed: Duration) -> Option<Input> {
    let is_cancelled = command.cancel.is_some();
    if let Action::Run(_) = command.action
        && let Some(result) = (work.run)(elapsed, is_cancelled)
    {
        return Some(Input::RunEnded(RunEnd::returned(result, |_| false)));
    }
    let report = match (command.request, command.hook, command.action) {
        (Some(Request::Poll), ..) => Some(Input::Polled),
        (_, Some(index), _) => work.hooks[usize::from(index)](elapsed, is_cancelled)
            .map(|result| Input::HookEnded(result.map_err(Into::into))),
        // A plain function leaves no subtasks or threads behind.
        (_, _, Action::JoinSubtasks | Action::CloseContext) => Some(Input::ContextClosed(None)),
        (_, _, Action::DropClosure) => Some(Input::ClosureDropped),
        (_, _, Action::Exit) => Some(Input::Exited {
            last_run: None,
            aborted: false,
        }),
        (_, _, Action::Wait | Action::Idle | Action::Run(_)) => None,
    };
    report.or(command.abort.then_some(Input::Aborted))
}

fn main() -> Result<(), BoxError> {
    let mut now = Instant::ORIGIN;
    let mut machine = ControllerMachine::new(7, ControllerSettings::default());
    register(&mut machine)?;
    machine.start(now)?;

    let mut tasks = BTreeMap::<UnitId, Command>::new();
    let outcome = loop {
        let elapsed = now - Instant::ORIGIN;
        if elapsed == STOP_AT {
            machine.stop(Cause::Requested, StopReason::Shutdown, Instant::NEVER, now);
        }
        if machine.next_deadline() <= now {
            machine.handle_timeout(now);
        }
        while let Some(output) = machine.poll_output() {
            match output {
                Output::Spawn(id, command) | Output::Command(id, command) => {
                    _ = tasks.insert(id, command)
                }
                Output::Event(event) => println!(
                    "{:>6.1?}  {}: {:?}",
                    event.at - Instant::ORIGIN,
                    event.name,
                    event.kind
                ),
                _ => {}
            }
        }
        if let Some(outcome) = machine.outcome() {
            break outcome;
        }

        // The machine gives a service's data back when it exits.
        tasks.retain(|&id, &mut command| {
            let work = machine.units().data(id).copied().flatten();
            if let Some(input) = work.and_then(|work| follow(command, work, elapsed)) {
                machine.handle_input(id, input, now);
            }
            work.is_some()
        });
        now += FRAME;
    };

    println!("{outcome}");
    let stops = outcome
        .stops()
        .iter()
        .map(|stop| (stop.name.as_str(), stop.kind));
    let (aborted, clean) = (StopKind::Aborted, StopKind::Clean);
    assert!(stops.eq([("motor", aborted), ("beacon", clean), ("radio", clean)]));
    Ok(())
}
