//! Runs a paused tokio runtime in step with the simulation.
//!
//! The simulation's executor stays in charge. One of its tasks stands for tokio, and when the
//! schedule picks that one, tokio polls a single task of its own.
//!
//! - `stepper` makes tokio take one step, and `engine` decides when.
//! - `blocking` holds `spawn_blocking` work back until the schedule picks it.
//! - `context` and `process` are what the application sees as its runtime and its process.
//! - `sockets` and `ports` deal with the kernel's timers, which run in real time.

mod blocking;
mod context;
mod engine;
#[cfg(target_os = "linux")]
mod ports;
mod process;
#[cfg(target_os = "linux")]
mod sockets;
mod stepper;

/// Other systems do not tell which sockets a runtime has.
#[cfg(not(target_os = "linux"))]
mod sockets {
    pub(super) struct Sockets;

    impl Sockets {
        pub(super) fn new(_: &tokio::runtime::Handle) -> Self {
            Self
        }

        pub(super) fn may_be_open(&mut self) -> bool {
            true
        }

        pub(super) fn flush(&mut self) -> bool {
            false
        }
    }
}

use std::sync::Arc;

use super::simulation::Sim;
use crate::tokio_advice::USE_PLAIN_TEST;
pub(crate) use context::is_inside_other_runtime;
pub(crate) use engine::Io;
use engine::TokioEngine;
pub(super) use process::Process;

/// Waits, on Linux, while most of the ports that the kernel hands out are taken.
pub(crate) fn wait_for_ports() {
    #[cfg(target_os = "linux")]
    ports::wait_until_free();
}

impl Sim {
    /// A simulation that also runs ordinary tokio code, and keeps a [`history`](Sim::history).
    ///
    /// It owns a paused tokio runtime, which is this thread's current one until the `Sim` is
    /// dropped. `controls_tokio::runtime()` then gives this simulation's runtime. Time moves in
    /// whole milliseconds, as tokio's timers do, and only when no task, socket or `spawn_blocking`
    /// work can go on.
    ///
    /// ```
    /// use controls_testkit::Sim;
    /// use std::time::Duration;
    ///
    /// let sim = Sim::on_tokio(7);
    /// let hour = Duration::from_secs(3600);
    /// let task = tokio::spawn(tokio::time::sleep(hour));
    /// sim.block_on(task).unwrap();
    /// assert_eq!(sim.elapsed(), hour);
    /// ```
    ///
    /// # Panics
    ///
    /// Inside another tokio runtime, such as that of `#[tokio::test]`, and if the system refuses
    /// what a runtime needs.
    #[track_caller]
    pub fn on_tokio(seed: u64) -> Self {
        Self::new(seed).recorded().with_tokio(Io::On)
    }

    #[track_caller]
    pub(crate) fn with_tokio(mut self, io: Io) -> Self {
        assert!(!is_inside_other_runtime(), "{USE_PLAIN_TEST}");
        let (engine, process) = TokioEngine::new(&self, io);
        self.engine = Some(Box::new(engine));
        self.process = Some(process);
        self
    }

    pub(crate) fn has_had_sockets(&self) -> bool {
        self.engine
            .as_ref()
            .is_some_and(|engine| engine.has_had_sockets())
    }

    /// Does what SIGTERM does to `controls_tokio::run`, now or when that is called. No real signal
    /// is sent.
    ///
    /// ```
    /// use controls_testkit::Search;
    /// use controls_tokio::{Controller, Outcome, Service};
    /// use std::time::Duration;
    ///
    /// async fn application() -> Outcome {
    ///     let app = Controller::new(controls_tokio::runtime());
    ///     let worker = Service::new("worker", |cx| async move {
    ///         cx.cancelled().await;
    ///         Ok(())
    ///     });
    ///     app.register(worker).unwrap();
    ///     controls_tokio::run(app).await
    /// }
    ///
    /// Search::new().on_tokio().run(|sim| {
    ///     let process = tokio::spawn(application());
    ///     sim.anywhere(Duration::from_secs(1), "SIGTERM", || sim.sigterm());
    ///     assert!(sim.block_on(process).unwrap().is_clean());
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// Unless this simulation is on tokio.
    #[track_caller]
    pub fn sigterm(&self) {
        let process: &Arc<Process> =
            (self.process.as_ref()).expect("`sigterm` needs `Sim::on_tokio` or `Search::on_tokio`");
        process.sigterm();
    }
}
