//! The command line.

use std::num::NonZeroU32;
use std::time::Duration;

use lexopt::prelude::*;

use crate::executor::Executor;

pub(crate) const USAGE: &str = "usage: soak [--seconds N] [--runtime tokio|smol|async-std]
The default is 600 seconds on all three runtimes, side by side.";

pub(crate) struct Options {
    pub(crate) length: Duration,
    /// `None` means all of them.
    pub(crate) executor: Option<Executor>,
}

impl Options {
    pub(crate) fn from_env() -> Result<Self, lexopt::Error> {
        let mut options = Self {
            length: Duration::from_secs(600),
            executor: None,
        };
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("seconds") => options.length = parser.value()?.parse_with(length)?,
                Long("runtime") => options.executor = Some(parser.value()?.parse()?),
                Short('h') | Long("help") => {
                    println!("{USAGE}");
                    std::process::exit(0);
                }
                _ => return Err(argument.unexpected()),
            }
        }
        Ok(options)
    }
}

fn length(seconds: &str) -> Result<Duration, String> {
    match seconds.parse::<NonZeroU32>() {
        Ok(seconds) => Ok(Duration::from_secs(seconds.get().into())),
        Err(_) => Err(format!(
            "--seconds takes a whole number from 1 to {}",
            u32::MAX
        )),
    }
}
