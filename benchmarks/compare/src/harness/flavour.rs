//! The runtimes that a measurement can run on.

use std::sync::{Arc, OnceLock};

use clap::ValueEnum;
use controls_tokio::Runtime;
use tokio::runtime::Builder;

use super::Result;

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// The runtime of the measurement that this process takes.
pub fn runtime() -> Runtime {
    RUNTIME.get().expect("a measurement is under way").clone()
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Flavour {
    /// tokio with two workers
    TwoWorkers,
    /// tokio on one thread
    #[value(alias = "current_thread")]
    CurrentThread,
    /// A smol executor on two threads
    Smol,
    /// async-std, with a thread for each core
    AsyncStd,
}

impl Flavour {
    pub const TOKIO: &[Self] = &[Self::TwoWorkers, Self::CurrentThread];
    pub const ALL: &[Self] = &[
        Self::TwoWorkers,
        Self::CurrentThread,
        Self::Smol,
        Self::AsyncStd,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::TwoWorkers => "two-workers",
            Self::CurrentThread => "current-thread",
            Self::Smol => "smol",
            Self::AsyncStd => "async-std",
        }
    }

    /// Runs `measurement` as a task, since the main thread would be one more beside the workers.
    /// The runtime is left running, so that its teardown cannot use up the time limit.
    pub(super) fn run(
        self,
        measurement: impl Future<Output = f64> + Send + 'static,
    ) -> Result<f64> {
        let mut tokio = match self {
            Self::TwoWorkers => Builder::new_multi_thread(),
            Self::CurrentThread => Builder::new_current_thread(),
            Self::Smol => {
                let executor = Arc::new(smol::Executor::new());
                RUNTIME.get_or_init(|| controls_smol::runtime_on(executor.clone()));
                for executor in [executor.clone(), executor.clone()] {
                    std::thread::spawn(move || {
                        smol::block_on(executor.run(std::future::pending::<()>()))
                    });
                }
                return Ok(smol::future::block_on(executor.spawn(measurement)));
            }
            Self::AsyncStd => {
                RUNTIME.get_or_init(controls_smol::async_std::runtime);
                return Ok(smol::future::block_on(async_std::task::spawn(measurement)));
            }
        };
        let tokio = Box::leak(Box::new(tokio.worker_threads(2).enable_all().build()?));
        RUNTIME.get_or_init(|| controls_tokio::runtime_on(tokio.handle().clone()));
        Ok(tokio.block_on(tokio.spawn(measurement))?)
    }
}
