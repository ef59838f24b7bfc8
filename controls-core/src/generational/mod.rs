//! A single-use resource that is built afresh for each start, and borrowed through leases.
//!
//! Each generation has one task, which builds and releases the resource. Callers only change the
//! generation's state and wait, so dropping a caller's future cannot leak the resource.

mod builder;
mod component;
mod config;
mod error;
mod follow;
mod generation;
mod lease;
mod supervisor;
mod task;

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use builder::GenerationalBuilder;
use config::Config;
pub use error::GenerationalError;
use event_listener::Event;
use generation::Generation;
pub use lease::Lease;

use crate::support::{catch, lock};
use crate::{BoxError, Instant, Path, RunResult, Runtime};

/// Holds a resource that can be used once, such as a connection or a supervisor, for a service that
/// restarts. Each start builds a new *generation*, and other code borrows it with a [`Lease`].
///
/// Clones share the resource. Dropping the last one releases it.
///
/// ```
/// use controls_core::{BoxError, Controller, Generational, RestartPolicy};
/// # struct Connection;
/// # impl Connection {
/// #     async fn open() -> std::io::Result<Self> { Ok(Self) }
/// #     async fn close(&self) -> std::io::Result<()> { Ok(()) }
/// # }
///
/// fn add_database(app: &Controller) -> Result<Generational<Connection>, BoxError> {
///     let database = Generational::new(
///         app.runtime().clone(),
///         || async { Ok(Connection::open().await?) },
///         |connection| async move { Ok(connection.close().await?) },
///     );
///     app.register(database.service("database").restart(RestartPolicy::on_failure()))?;
///     Ok(database)
/// }
/// ```
pub struct Generational<R>(Arc<Inner<R>>);

struct Inner<R> {
    config: Arc<Config<R>>,
    latest: Mutex<Option<Arc<Generation<R>>>>,
    startup: Mutex<component::Startup>,
    outage: Arc<Mutex<follow::Outage>>,
    /// A generation has become live or been closed, or the unit has ended.
    changed: Arc<Event>,
}

impl<R: Send + Sync + 'static> Generational<R> {
    /// Holds what `build` makes, and gives it to `release` at each stop. Nothing is built yet.
    ///
    /// A `release` that fails or panics is called again after a backoff, until it succeeds.
    pub fn new<B, F>(
        runtime: Runtime,
        build: impl Fn() -> B + Send + Sync + 'static,
        release: impl Fn(Arc<R>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        B: Future<Output = Result<R, BoxError>> + Send + 'static,
        F: Future<Output = RunResult> + Send + 'static,
    {
        Self::builder(runtime, build, release).build()
    }

    /// Builds the next generation, and returns its number, from 1.
    ///
    /// `budget` limits the wait for the last generation's release, and not the build.
    ///
    /// # Errors
    ///
    /// If a generation is live or being built, if the last one is not released within `budget`, or
    /// if the build fails, panics or is stopped.
    ///
    /// # Cancel safety
    ///
    /// Dropped while it waits for a release, it has done nothing. A build that has begun continues.
    pub async fn start(&self, budget: Duration) -> Result<u64, GenerationalError> {
        let generation = self.begin(None, budget).await?;
        generation.built().await?;
        Ok(generation.number)
    }

    /// Borrows the live generation.
    ///
    /// # Errors
    ///
    /// If none is live. For a resource that runs as a unit, the error has its name and last error.
    pub fn lease(&self) -> Result<Lease<R>, GenerationalError> {
        self.lease_latest()
            .map_err(|refusal| self.0.explain(refusal))
    }

    fn lease_latest(&self) -> Result<Lease<R>, GenerationalError> {
        Lease::new(self.0.latest().ok_or(GenerationalError::NotLive)?)
    }

    /// Asks the [probe](GenerationalBuilder::probe) about the live generation.
    ///
    /// # Errors
    ///
    /// If none is live, or if the probe fails or panics.
    pub fn health(&self) -> Result<(), GenerationalError> {
        self.probe(&self.lease_latest()?)
    }

    fn probe(&self, lease: &Lease<R>) -> Result<(), GenerationalError> {
        catch(|| (self.0.config.probe)(lease))?.map_err(GenerationalError::Unhealthy)
    }

    /// Refuses new leases, waits up to `budget` for those that are out, and then releases the
    /// resource. A build in progress has `budget` to finish and be released, or else is dropped.
    ///
    /// A second stop joins the first, and the earlier deadline holds.
    ///
    /// # Errors
    ///
    /// If leases outlast the budget, or the release does. The release continues in both cases.
    ///
    /// # Cancel safety
    ///
    /// The stop begins in this call. The future only waits, and may be dropped.
    pub fn stop(
        &self,
        budget: Duration,
    ) -> impl Future<Output = Result<(), GenerationalError>> + Send + use<R> {
        let deadline = self.0.config.runtime.now() + budget;
        let closing = self.0.close_latest(deadline);
        async move {
            match closing {
                Some(generation) => generation.stopped(deadline).await,
                None => Ok(()),
            }
        }
    }

    /// Waits for the last generation to finish, and then creates the next one and spawns its task.
    async fn begin(
        &self,
        unit: Option<Path>,
        budget: Duration,
    ) -> Result<Arc<Generation<R>>, GenerationalError> {
        let config = &self.0.config;
        let deadline = config.runtime.now() + budget;
        loop {
            let last = self.0.latest();
            let number = match &last {
                Some(last) => last.next_number(deadline).await?,
                None => 1,
            };
            let next = Arc::new(Generation::new(number, unit.clone(), &self.0));
            // `last` keeps the replaced generation from being dropped under the lock.
            let mut latest = lock(&self.0.latest);
            if latest.as_ref().map(Arc::as_ptr) == last.as_ref().map(Arc::as_ptr) {
                *latest = Some(next.clone());
                drop(latest);
                task::spawn(config.clone(), next.clone());
                return Ok(next);
            }
        }
    }
}

impl<R> Inner<R> {
    fn latest(&self) -> Option<Arc<Generation<R>>> {
        lock(&self.latest).clone()
    }

    /// Closes the latest generation. Returns it, unless it has already finished.
    fn close_latest(&self, deadline: Instant) -> Option<Arc<Generation<R>>> {
        self.latest().filter(|latest| latest.close(deadline, None))
    }
}

impl<R> Drop for Inner<R> {
    fn drop(&mut self) {
        if let Some(latest) = self.latest() {
            latest.close_with_lease_timeout(None);
        }
    }
}

impl<R> Clone for Generational<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<R> fmt::Debug for Generational<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let generation = self.0.latest().map(|latest| latest.number);
        f.debug_struct("Generational")
            .field("generation", &generation)
            .finish_non_exhaustive()
    }
}
