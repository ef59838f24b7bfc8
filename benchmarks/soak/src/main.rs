//! Runs a mixed load for ten minutes on tokio, smol and async-std, and fails if anything leaks, if a
//! failure is lost or repeated, or if the last stop is late.
//!
//! `cargo run --release -p controls-soak -- [--seconds N] [--runtime NAME]`

mod app;
mod children;
mod deliveries;
mod executor;
mod gauges;
mod load;
mod options;
mod run;
mod verdict;

use std::process::{Command, ExitCode};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, thread};

use controls_core::BoxError;

use executor::Executor;
use options::{Options, USAGE};

/// A run that is this much over its time is stuck.
const OVERTIME: Duration = Duration::from_secs(120);

fn main() -> ExitCode {
    let options = match Options::from_env() {
        Ok(options) => options,
        Err(error) => {
            eprintln!("soak: {error}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    let passed = match options.executor {
        Some(executor) => soak_here(executor, options.length)
            .map_err(|error| format!("{executor}: {error}").into()),
        None => soak_each(options.length),
    };
    match passed {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("soak: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Heap, threads and descriptors belong to a process, so each executor gets its own.
fn soak_each(length: Duration) -> Result<(), BoxError> {
    let program = env::current_exe()?;
    let seconds = length.as_secs().to_string();
    let processes = Executor::ALL.map(|executor| {
        let arguments = ["--seconds", &seconds, "--runtime", executor.name()];
        (executor, Command::new(&program).args(arguments).spawn())
    });
    let mut failed = Vec::new();
    for (executor, process) in processes {
        match process.and_then(|mut process| process.wait()) {
            Ok(status) if status.success() => {}
            Ok(status) => failed.push(format!("{executor} ({status})")),
            Err(error) => failed.push(format!("{executor} ({error})")),
        }
    }
    if !failed.is_empty() {
        return Err(format!("failed on {}", failed.join(", ")).into());
    }
    println!("passed on every runtime");
    Ok(())
}

/// Runs on another thread, so that a deadlock is reported and not waited for.
fn soak_here(executor: Executor, length: Duration) -> Result<(), BoxError> {
    children::silence_planted_panics();
    let (done, result) = mpsc::channel();
    thread::spawn(move || done.send(run::soak(executor, length)));
    match result.recv_timeout(length + OVERTIME) {
        Ok(verdict) => verdict?.announce(executor),
        Err(mpsc::RecvTimeoutError::Timeout) => {
            Err(format!("stuck {OVERTIME:?} past its end").into())
        }
        Err(mpsc::RecvTimeoutError::Disconnected) => Err("the run panicked".into()),
    }
}
