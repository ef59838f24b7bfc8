//! The settings that only a service has.

use std::sync::Arc;
use std::time::Duration;

use super::Service;
use crate::driver::task::Context;
use crate::machines::Dependency;
use crate::policy::ReadyOn;
use crate::values::{Name, RunResult};

impl Service {
    /// A service for which `Ok` means "started": a migration, or a server left in the background.
    ///
    /// An error that `valid_error` accepts means the same. It is ready from then on, and its context lasts until it is stopped.
    ///
    /// ```
    /// use controls_core::{Controller, Error, Service};
    /// # async fn migrate(_: controls_core::Context) -> controls_core::RunResult { Ok(()) }
    /// # async fn serve(_: controls_core::Context) -> controls_core::RunResult { Ok(()) }
    ///
    /// fn register(app: &Controller) -> Result<(), Error> {
    ///     app.register(Service::setup("migrate", migrate))?;
    ///     app.register(Service::new("api", serve).depends_on("migrate"))
    /// }
    /// ```
    pub fn setup<F, Fut>(name: impl Into<Name>, run: F) -> Self
    where
        F: FnMut(Context) -> Fut + Send + 'static,
        Fut: Future<Output = RunResult> + Send + 'static,
    {
        let mut service = Self::new(name, run);
        service.spec.rules.is_setup = true;
        service.spec.rules.ready_on = ReadyOn::Setup;

        service
    }

    /// A service that only has work to do at its turn in the shutdown, such as closing a pool.
    /// It gets that turn even if the controller never started.
    ///
    /// ```
    /// # struct Pool;
    /// # impl Pool { async fn close(self) -> controls_core::RunResult { Ok(()) } }
    /// # let pool = Pool;
    /// let service = controls_core::Service::cleanup("pool", |_| pool.close());
    /// ```
    #[expect(clippy::missing_panics_doc, reason = "it runs only once")]
    pub fn cleanup<F, Fut>(name: impl Into<Name>, cleanup: F) -> Self
    where
        F: FnOnce(Context) -> Fut + Send + 'static,
        Fut: Future<Output = RunResult> + Send + 'static,
    {
        let mut cleanup = Some(cleanup);
        let mut service = Self::setup(name, |_| std::future::ready(Ok(())))
            .on_stop(move |cx| cleanup.take().expect("owners refuse to restart it")(cx));
        service.spec.rules.once = true;
        service.spec.rules.is_cleanup = true;
        service.spec.rules.stops_if_never_run = true;
        service
    }

    /// Says whether the process should be left running. It must be quick and must not block.
    pub fn liveness(mut self, probe: impl Fn() -> RunResult + Send + Sync + 'static) -> Self {
        self.spec.probes().liveness = Some(Arc::new(probe));
        self
    }

    /// Says whether the process should get traffic, in place of the `status` probe. It must be quick
    /// and must not block.
    pub fn readiness(mut self, probe: impl Fn() -> RunResult + Send + Sync + 'static) -> Self {
        self.spec.probes().readiness = Some(Arc::new(probe));
        self
    }

    /// Once ready, the service must call [`Context::heartbeat`] at least this often. Otherwise it is
    /// an error in every report, liveness included, and counts towards a `health_threshold`.
    ///
    /// Once the service has been ready, each later run is watched from its start.
    pub fn heartbeat_timeout(mut self, limit: Duration) -> Self {
        self.spec.probes().has_heartbeat = true;
        self.spec.rules.heartbeat_timeout = Some(limit);
        self
    }

    /// The first run waits until the service `name` is ready, and fails if that never can be.
    pub fn depends_on(self, name: impl Into<Name>) -> Self {
        self.needing(name.into(), false)
    }

    /// Like [`depends_on`](Self::depends_on), and this service also stops whenever `name` restarts,
    /// and starts again once that is ready, at no cost to its own restart budget.
    pub fn bound_to(self, name: impl Into<Name>) -> Self {
        self.needing(name.into(), true)
    }

    fn needing(mut self, name: Name, bound: bool) -> Self {
        self.needs.push(Dependency { name, bound });
        self
    }

    /// For a batch program: the service may return `Ok`, and the shutdown then begins and counts as
    /// asked for. Its terminal failure begins the shutdown too.
    pub fn stop_when_done(mut self) -> Self {
        self.spec.rules.stops_when_done = true;
        self
    }

    /// Makes a panic an ordinary failure, for the restart policy to judge. Otherwise it begins the
    /// shutdown, and the exit code is 101.
    pub fn recover_panics(mut self) -> Self {
        self.spec.rules.recover_panics = true;
        self
    }
}
