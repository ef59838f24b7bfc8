//! Takes one measurement.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use wait_timeout::ChildExt;

use super::{Case, Entrant, Failure, Options, Result, memory};

const CHECK_EVERY: Duration = Duration::from_millis(250);

pub fn in_process(case: &Case, entrant: &Entrant) -> Result<f64> {
    case.flavour.run((entrant.measure)(case.size))
}

/// Measures in a fresh process, so that no entrant inherits another's heap or tasks.
pub fn in_child(
    case: &Case,
    entrant: &Entrant,
    options: &Options,
) -> Result<std::result::Result<f64, Failure>> {
    let mut child = Command::new(std::env::current_exe()?)
        .args(["--in-process", "--suite", case.suite.name])
        .args(["--row", case.row.name, "--entrant", entrant.name])
        .args([
            "--size",
            &case.size.to_string(),
            "--flavour",
            case.flavour.name(),
        ])
        .args(["--name-length", &options.name_length.to_string()])
        .stdout(Stdio::piped())
        .spawn()?;
    if let Err(failure) = watch(
        &mut child,
        options.time_limit(entrant),
        options.memory_limit(),
    )? {
        child.kill()?;
        child.wait()?;
        return Ok(Err(failure));
    }
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Ok(Err(Failure::Exited(output.status)));
    }
    Ok(Ok(String::from_utf8(output.stdout)?.trim().parse()?))
}

/// Waits until `child` exits or passes a limit.
fn watch(
    child: &mut Child,
    time: Duration,
    bytes: u64,
) -> Result<std::result::Result<(), Failure>> {
    let began = Instant::now();
    while child.wait_timeout(CHECK_EVERY)?.is_none() {
        if began.elapsed() > time {
            return Ok(Err(Failure::TimedOut(time)));
        }
        if memory::resident(child.id()).is_some_and(|resident| resident > bytes) {
            return Ok(Err(Failure::TooLarge(bytes)));
        }
    }
    Ok(Ok(()))
}
