//! A supervisor as the resource.

use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use super::Generational;
use crate::SupervisorSettings;
use crate::{BoxError, Component, Context, Error, RunResult, Runtime, State, Supervisor};

impl Generational<Supervisor> {
    /// Holds a supervisor that `build` makes afresh for each start. It is started for you, and
    /// stopped as the release.
    ///
    /// As a unit it is nested like any supervisor: its children show in the tree and share the
    /// unit's deadline. So it stops with the unit, without waiting for leases.
    ///
    /// ```
    /// use controls_core::{Child, Generational, Runtime, Service, Supervisor};
    ///
    /// fn pool(runtime: Runtime) -> Service {
    ///     let pool = Generational::supervisor(runtime, |runtime| {
    ///         let workers = Supervisor::new(runtime);
    ///         workers.attach(Child::new("warm-up", |_| async { Ok(()) }))?;
    ///         Ok(workers)
    ///     });
    ///     pool.service("pool")
    /// }
    /// ```
    pub fn supervisor(
        runtime: Runtime,
        build: impl Fn(Runtime) -> Result<Supervisor, BoxError> + Send + Sync + 'static,
    ) -> Self {
        let for_builds = runtime.clone();
        let build_and_start = move || {
            let supervisor = build(for_builds.clone())?;
            supervisor.start()?;
            Ok(supervisor)
        };
        let mut builder = Self::builder(runtime, move || ready(build_and_start()), release)
            .probe(Component::status)
            .watch(run_nested);
        builder.0.is_nested = true;
        builder.build()
    }
}

async fn release(supervisor: Arc<Supervisor>) -> RunResult {
    let budget = match supervisor.state() {
        State::Running => SupervisorSettings::default().shutdown_timeout,
        // The stop that has begun keeps its own deadline.
        _ => Duration::MAX,
    };
    // Retrying cannot fix an unclean stop, so it is not an error here. The supervisor logs a report
    // that nobody reads.
    drop(Supervisor::stop(&supervisor, budget));
    supervisor.monitor().stopped().await;
    Ok(())
}

async fn run_nested(supervisor: Arc<Supervisor>, cx: Context) -> RunResult {
    let was_stopped = |error: &BoxError| {
        std::iter::successors(error.source(), |&cause| cause.source())
            .any(|cause| cause.downcast_ref() == Some(&Error::Stopped))
    };
    match supervisor.run(cx).await {
        // A stopped supervisor fails permanently. Hide that, because the next run builds a new one.
        Err(error) if was_stopped(&error) => Ok(()),
        ended => ended,
    }
}
