use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use crate::{BoxError, Context, RestartPolicy, RunResult, Runtime};

type BoxFuture<T> = Pin<Box<dyn Future<Output = Result<T, BoxError>> + Send>>;
type Probe<R> = Box<dyn Fn(&R) -> RunResult + Send + Sync>;
type Watch<R> = Box<dyn Fn(Arc<R>, Context) -> BoxFuture<()> + Send + Sync>;

/// The closures and options that all generations share.
pub(super) struct Config<R> {
    pub(super) runtime: Runtime,
    pub(super) build: Box<dyn Fn() -> BoxFuture<R> + Send + Sync>,
    pub(super) release: Box<dyn Fn(Arc<R>) -> BoxFuture<()> + Send + Sync>,
    pub(super) probe: Probe<R>,
    pub(super) watch: Watch<R>,
    /// The resource is a nested supervisor. After a cancel, `watch` is awaited instead of dropped,
    /// because it returns the result of that supervisor's stop.
    pub(super) is_nested: bool,
    pub(super) release_backoff: RestartPolicy,
    pub(super) lease_timeout: Duration,
}
