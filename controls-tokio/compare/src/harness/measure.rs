//! Takes one measurement.

use std::process::{Command, Stdio};

use wait_timeout::ChildExt;

use super::{Case, Entrant, Failure, Options, Result};

pub fn in_process(case: &Case, entrant: &Entrant) -> Result<f64> {
    case.flavour.run((entrant.measure)(case.size))
}

/// Measures in a fresh process, so that no entrant inherits another's heap or tasks.
pub fn in_child(
    case: &Case,
    entrant: &Entrant,
    options: &Options,
) -> Result<std::result::Result<f64, Failure>> {
    let limit = options.time_limit(entrant);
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
