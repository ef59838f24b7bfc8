use std::sync::Arc;

use async_trait::async_trait;

use super::Monitor;
use crate::driver::task::Context;
use crate::values::RunResult;

/// A type that runs as a unit, through [`Service::of`](crate::Service::of) or
/// [`Child::of`](crate::Child::of). A supervisor and a controller are components.
///
/// ```
/// use controls_core::{Component, Context, RunResult, Service, async_trait};
///
/// struct Cache;
///
/// #[async_trait]
/// impl Component for Cache {
///     async fn run(&self, cx: Context) -> RunResult {
///         cx.cancelled().await;
///         Ok(())
///     }
/// }
///
/// let service = Service::of("cache", Cache);
/// ```
#[async_trait]
pub trait Component: Send + Sync + 'static {
    /// One run. It is called again for each restart.
    ///
    /// # Errors
    ///
    /// An error fails the run, for the restart policy to judge. After a cancel it is a stop error.
    async fn run(&self, cx: Context) -> RunResult;

    /// The stop hook. It runs beside the run's winding down.
    ///
    /// # Errors
    ///
    /// An error makes the stop unclean.
    async fn stop(&self, cx: Context) -> RunResult {
        drop(cx);
        Ok(())
    }

    /// The status probe. Like the other two, it must be quick and must not block.
    ///
    /// # Errors
    ///
    /// Why the unit is unwell.
    fn status(&self) -> RunResult {
        Ok(())
    }

    /// The liveness probe of a service.
    ///
    /// # Errors
    ///
    /// Why the process should be restarted.
    fn liveness(&self) -> RunResult {
        Ok(())
    }

    /// The readiness probe of a service. By default it is the status probe.
    ///
    /// # Errors
    ///
    /// Why the process should get no traffic.
    fn readiness(&self) -> RunResult {
        self.status()
    }

    /// Whether each run calls [`Context::ready`], so that it is not ready before that.
    fn notifies_ready(&self) -> bool {
        false
    }

    /// Whether a second run could only fail, as a supervisor's would. A restart by name is then
    /// refused.
    fn is_single_use(&self) -> bool {
        false
    }

    /// Whether [`stop`](Self::stop) is called even if there has been no run, because the component
    /// may be at work already when its owner gets it. [`Context::attempt`] is then 0.
    fn stops_if_never_run(&self) -> bool {
        false
    }

    /// The supervisor or controller that this component runs, if it is always the same one. A shutdown
    /// then leaves time for that owner's cleanups.
    fn nested_owner(&self) -> Option<Monitor> {
        None
    }
}

#[async_trait]
impl<C: Component + ?Sized> Component for Arc<C> {
    async fn run(&self, cx: Context) -> RunResult {
        C::run(self, cx).await
    }

    async fn stop(&self, cx: Context) -> RunResult {
        C::stop(self, cx).await
    }

    fn status(&self) -> RunResult {
        C::status(self)
    }

    fn liveness(&self) -> RunResult {
        C::liveness(self)
    }

    fn readiness(&self) -> RunResult {
        C::readiness(self)
    }

    fn notifies_ready(&self) -> bool {
        C::notifies_ready(self)
    }

    fn is_single_use(&self) -> bool {
        C::is_single_use(self)
    }

    fn stops_if_never_run(&self) -> bool {
        C::stops_if_never_run(self)
    }

    fn nested_owner(&self) -> Option<Monitor> {
        C::nested_owner(self)
    }
}
