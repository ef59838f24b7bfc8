//! The three executors, each behind a spawner that counts its tasks.

use std::net::SocketAddr;
use std::pin::Pin;
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, future, io, thread};

use controls_core::{Clock, Controller, Instant, Runtime, Spawner, Task, Timer};

use crate::gauges::LiveTask;

/// For tokio and smol. async-std takes one for each core.
const WORKERS: usize = 2;
const ANY_LOOPBACK_PORT: &str = "127.0.0.1:0";

#[derive(Clone, Copy)]
pub(crate) enum Executor {
    Tokio,
    Smol,
    AsyncStd,
}

impl Executor {
    pub(crate) const ALL: [Self; 3] = [Self::Tokio, Self::Smol, Self::AsyncStd];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Tokio => "tokio",
            Self::Smol => "smol",
            Self::AsyncStd => "async-std",
        }
    }

    pub(crate) fn start(self) -> io::Result<Started> {
        let (runtime, tokio) = match self {
            Self::Tokio => {
                let mut builder = tokio::runtime::Builder::new_multi_thread();
                let tokio = builder.worker_threads(WORKERS).enable_all().build()?;
                (
                    controls_tokio::runtime_on(tokio.handle().clone()),
                    Some(tokio),
                )
            }
            Self::Smol => {
                let executor = Arc::new(smol::Executor::new());
                for _ in 0..WORKERS {
                    let executor = executor.clone();
                    thread::spawn(move || smol::block_on(executor.run(future::pending::<()>())));
                }
                (controls_smol::runtime_on(executor), None)
            }
            Self::AsyncStd => (controls_smol::async_std::runtime(), None),
        };
        let runtime = Runtime::new(Counting(runtime.clone()), Counting(runtime));
        Ok(Started { runtime, tokio })
    }
}

impl fmt::Display for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Executor {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|one| one.name() == name);
        found.ok_or("--runtime takes tokio, smol or async-std")
    }
}

/// An executor whose threads are running.
pub(crate) struct Started {
    pub(crate) runtime: Runtime,
    tokio: Option<tokio::runtime::Runtime>,
}

impl Started {
    pub(crate) fn open_probe_port(&self, app: &Controller) -> io::Result<SocketAddr> {
        let probes = controls_tokio::Probes::new(app);
        let address;
        if let Some(tokio) = &self.tokio {
            let _inside = tokio.enter();
            let port = controls_tokio::ProbeServer::bind(ANY_LOOPBACK_PORT, probes)?;
            address = port.local_addr();
            port.spawn();
        } else {
            let port = controls_smol::ProbeServer::bind(ANY_LOOPBACK_PORT, probes)?;
            address = port.local_addr();
            port.spawn();
        }
        Ok(address)
    }
}

/// An adapter's runtime, with each task counted from its spawn to its drop.
struct Counting(Runtime);

impl Spawner for Counting {
    fn spawn(&self, task: Task) {
        let live = LiveTask::new();
        self.0.spawn(async move {
            task.await;
            drop(live);
        });
    }
}

impl Clock for Counting {
    fn now(&self) -> Instant {
        self.0.now()
    }

    fn timer(&self, at: Instant) -> Pin<Box<dyn Timer>> {
        self.0.clock().timer(at)
    }
}
