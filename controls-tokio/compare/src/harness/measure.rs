//! Takes one measurement.

use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::runtime::Builder;
use wait_timeout::ChildExt;

use super::options::Flavour;
use super::{Case, Entrant, Failure, Result};

pub fn in_process(case: &Case, entrant: &Entrant) -> Result<f64> {
    let runtime = match case.flavour {
        Flavour::TwoWorkers => Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build(),
        Flavour::CurrentThread => Builder::new_current_thread().enable_all().build(),
    }?;
    // Spawned, since the blocked main thread would be a third thread beside the two workers.
    let cost = runtime.block_on(runtime.spawn((entrant.measure)(case.size)));
    // Teardown is not measured, so it must not use up the time limit.
    std::mem::forget(runtime);
    Ok(cost?)
}

/// Measures in a fresh process, so that no entrant inherits another's heap or tasks.
pub fn in_child(
    case: &Case,
    entrant: &Entrant,
    limit: Duration,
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
        .stdout(Stdio::piped())
        .spawn()?;
    let Some(status) = child.wait_timeout(limit)? else {
        child.kill()?;
        child.wait()?;
        return Ok(Err(Failure::TimedOut(limit)));
    };
    if !status.success() {
        return Ok(Err(Failure::Exited(status)));
    }
    let output = String::from_utf8(child.wait_with_output()?.stdout)?;
    Ok(Ok(output.trim().parse()?))
}
