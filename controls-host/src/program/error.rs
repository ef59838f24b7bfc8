//! Why a program's run has failed.

use std::error::Error;
use std::process::{Command, ExitStatus};
use std::{fmt, io};

/// A [`Program`](super::Program) could not be started, or has ended badly.
#[derive(Debug)]
pub struct ProgramError {
    program: String,
    end: io::Result<ExitStatus>,
    stderr: Vec<String>,
}

/// Arguments are left out, since they may hold secrets. A missing folder looks like a missing program.
pub(super) fn describe(command: &Command) -> String {
    match command.get_current_dir() {
        Some(folder) => format!("{:?} in {folder:?}", command.get_program()),
        None => format!("{:?}", command.get_program()),
    }
}

impl ProgramError {
    pub(super) fn not_started(program: &str, cause: io::Error) -> Self {
        Self {
            program: program.into(),
            end: Err(cause),
            stderr: Vec::new(),
        }
    }

    pub(super) fn ended(program: &str, status: ExitStatus, stderr: Vec<String>) -> Self {
        Self {
            program: program.into(),
            end: Ok(status),
            stderr,
        }
    }

    /// How it ended. `None` if it could not be started.
    pub fn status(&self) -> Option<ExitStatus> {
        self.end.as_ref().ok().copied()
    }

    /// The last lines of its standard error.
    pub fn stderr(&self) -> &[String] {
        &self.stderr
    }
}

impl fmt::Display for ProgramError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            program,
            end,
            stderr,
        } = self;
        match end {
            Err(_) => write!(f, "cannot start {program}"),
            Ok(status) if stderr.is_empty() => write!(f, "{program} ended with {status}"),
            Ok(status) => write!(
                f,
                "{program} ended with {status}, after: {}",
                stderr.join(" | ")
            ),
        }
    }
}

impl Error for ProgramError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.end.as_ref().err()?)
    }
}
