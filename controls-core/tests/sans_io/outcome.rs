//! An outcome as an error, and as the value that `main` returns.

use std::error::Error as _;
use std::process::{Command, ExitCode, Termination};

use controls_core::machines::{ControllerMachine, ControllerSettings, OwnerMachine, RunEnd};
use controls_core::policy::{Role, Rules};
use controls_core::{Cause, Outcome, RunResult, StopReason};

use crate::at;
use crate::reporting::Report;

fn outcome_of(result: RunResult) -> Outcome {
    let mut machine = ControllerMachine::new(0, ControllerSettings::default());
    let settle = |machine: &mut ControllerMachine<()>| {
        for _ in 0..4 {
            machine.handle_timeout(at(0));
            while machine.poll_output().is_some() {}
        }
    };
    let rules = Rules::new(Role::Service);
    machine
        .register("a".into(), &rules, &[], (), at(0))
        .unwrap();
    let id = machine.units().status("a").unwrap().id;
    machine.start(at(0)).unwrap();
    settle(&mut machine);
    machine.polled(id, at(0));
    settle(&mut machine);
    let stop = |machine: &mut ControllerMachine<()>| {
        machine.stop(Cause::Requested, StopReason::Shutdown, at(1000), at(0));
        settle(machine);
    };
    if result.is_ok() {
        stop(&mut machine);
    }
    let end = RunEnd::returned(result, |_| false);
    machine.exited(id, Some(end), false, at(0));
    settle(&mut machine);
    stop(&mut machine);
    machine.outcome().unwrap().clone()
}

#[test]
fn the_source_is_the_first_failures_error() {
    assert!(outcome_of(Ok(())).source().is_none());
    let failed = outcome_of(Err("down".into()));
    assert_eq!(failed.source().unwrap().to_string(), "down");
}

#[test]
fn main_exits_with_the_outcomes_code() {
    assert_eq!(outcome_of(Ok(())).report(), ExitCode::SUCCESS);
    assert_eq!(outcome_of(Err("down".into())).report(), ExitCode::from(1));
}

#[test]
fn main_prints_only_an_unclean_outcome() {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["outcome::main_exits_with_the_outcomes_code", "--nocapture"])
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8(output.stderr).unwrap(),
        format!("Error: {}\n", outcome_of(Err("down".into())))
    );
}
