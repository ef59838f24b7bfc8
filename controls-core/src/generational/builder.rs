use std::fmt;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::config::Config;
use super::{Generational, Inner};
use crate::{BoxError, Context, RestartPolicy, RunResult, Runtime};

/// The options of a [`Generational`], from [`Generational::builder`].
///
/// ```
/// use controls_core::{Generational, Runtime};
/// use std::time::Duration;
/// # use controls_core::{BoxError, RunResult};
/// # struct Connection;
/// # async fn connect() -> Result<Connection, BoxError> { Ok(Connection) }
/// # impl Connection {
/// #     async fn close(&self) -> RunResult { Ok(()) }
/// #     fn check(&self) -> RunResult { Ok(()) }
/// # }
///
/// fn broker(runtime: Runtime) -> Generational<Connection> {
///     Generational::builder(runtime, connect, |connection| async move { connection.close().await })
///         .probe(Connection::check)
///         .lease_timeout(Duration::from_secs(1))
///         .build()
/// }
/// ```
#[must_use = "call `build` to get the `Generational`"]
pub struct GenerationalBuilder<R>(pub(super) Config<R>);

impl<R: Send + Sync + 'static> Generational<R> {
    /// As [`new`](Self::new), with options.
    pub fn builder<B, F>(
        runtime: Runtime,
        build: impl Fn() -> B + Send + Sync + 'static,
        release: impl Fn(Arc<R>) -> F + Send + Sync + 'static,
    ) -> GenerationalBuilder<R>
    where
        B: Future<Output = Result<R, BoxError>> + Send + 'static,
        F: Future<Output = RunResult> + Send + 'static,
    {
        GenerationalBuilder(Config {
            runtime,
            build: Box::new(move || Box::pin(build())),
            release: Box::new(move |resource| Box::pin(release(resource))),
            probe: Box::new(|_| Ok(())),
            watch: Box::new(|_, _| Box::pin(pending())),
            is_nested: false,
            release_backoff: RestartPolicy::on_failure(),
            lease_timeout: Duration::from_secs(4),
        })
        .release_backoff(Duration::from_millis(100), Duration::from_secs(30))
    }
}

impl<R> GenerationalBuilder<R> {
    /// Answers [`health`](Generational::health) and the service's status probe. It must be quick
    /// and must not block. Without one, a live resource is healthy.
    pub fn probe(mut self, probe: impl Fn(&R) -> RunResult + Send + Sync + 'static) -> Self {
        self.0.probe = Box::new(probe);
        self
    }

    /// Runs inside the service's run while the resource is live, and is dropped when that ends.
    /// If it returns first, the resource is taken to be dead, and the run fails.
    pub fn watch<F>(mut self, watch: impl Fn(Arc<R>, Context) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = RunResult> + Send + 'static,
    {
        self.0.watch = Box::new(move |resource, cx| Box::pin(watch(resource, cx)));
        self
    }

    /// The wait after a failed release, which doubles from `initial` up to `max`: by default from
    /// 100 ms to 30 s. It is at least 1 ms, so that a release that keeps failing cannot spin.
    pub fn release_backoff(mut self, initial: Duration, max: Duration) -> Self {
        let shortest = Duration::from_millis(1);
        self.0.release_backoff = self
            .0
            .release_backoff
            .backoff(initial.max(shortest), max.max(shortest));
        self
    }

    /// How long leases may delay a release that has no deadline: one after a failure, or after the
    /// last handle was dropped. The default is 4 s.
    pub fn lease_timeout(mut self, timeout: Duration) -> Self {
        self.0.lease_timeout = timeout;
        self
    }

    /// Makes the [`Generational`]. The resource itself is built by the first start.
    pub fn build(self) -> Generational<R> {
        Generational(Arc::new(Inner {
            config: Arc::new(self.0),
            latest: Mutex::new(None),
            startup: Mutex::default(),
            outage: Arc::default(),
            changed: Arc::default(),
        }))
    }
}

impl<R> fmt::Debug for GenerationalBuilder<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GenerationalBuilder")
            .finish_non_exhaustive()
    }
}
