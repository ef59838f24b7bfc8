//! One generation for each run of a unit.

use std::future::ready;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_lite::future::or;

use super::generation::{Generation, State};
use super::{Generational, GenerationalError, Lease, lock};
use crate::{Child, Component, Context, Instant, Name, RunResult, Service, async_trait};

/// How long a run waits for the last run's release, beyond the wait for its leases.
const RELEASE_PATIENCE: Duration = Duration::from_secs(8);

/// A health threshold watches a later run from its start, and must not cut short a rebuild that is
/// going as it should.
#[derive(Default)]
pub(super) struct Startup {
    last_build_took: Duration,
    /// Until then, the status probe passes with no live generation.
    passes_until: Instant,
}

/// Ends that allowance when it is dropped.
struct Starting<'a>(&'a Mutex<Startup>);

impl Drop for Starting<'_> {
    fn drop(&mut self) {
        lock(self.0).passes_until = Instant::ORIGIN;
    }
}

/// Retires a run's generation however the run ends, even by an abort or a panic.
struct Tenure<R>(Arc<Generation<R>>);

impl<R> Drop for Tenure<R> {
    fn drop(&mut self) {
        self.0.retire_unasked(None);
    }
}

impl<R: Send + Sync + 'static> Generational<R> {
    /// A service that builds a generation for each run, and is ready once that is live.
    pub fn service(&self, name: impl Into<Name>) -> Service {
        Service::of(name, self.clone())
    }

    /// As [`service`](Self::service), for a supervisor.
    pub fn child(&self, name: impl Into<Name>) -> Child {
        Child::of(name, self.clone())
    }

    /// Returns when the generation is of no more use, or with `Ok` once the run is cancelled.
    async fn serve(
        &self,
        generation: &Arc<Generation<R>>,
        starting: Starting<'_>,
        cx: &Context,
    ) -> RunResult {
        let began = self.0.recipe.runtime.now();
        let usual = lock(starting.0).last_build_took;
        lock(starting.0).passes_until = began + usual.saturating_mul(2);
        let built = cx.until_cancelled(generation.built()).await;
        drop(starting);
        match built {
            // The unit's own rules for a panic apply.
            Some(Err(GenerationalError::Panicked(panic))) => {
                resume_unwind(Box::new(panic.message().to_owned()))
            }
            Some(Err(error)) if !cx.is_cancelled() => return Err(error.into_cause()),
            Some(Ok(())) => {
                let took = self.0.recipe.runtime.now() - began;
                lock(&self.0.startup).last_build_took = took;
                cx.ready();
            }
            _ => return Ok(()),
        }
        let recipe = &self.0.recipe;
        let resource = Lease::new(generation.clone()).map(|lease| lease.resource);
        let mut watch = match resource {
            Ok(resource) => (recipe.watch)(resource, cx.clone()),
            Err(_already_retired) => Box::pin(ready(Ok(()))),
        };
        let mut watched = None;
        let watching = async { watched = Some(watch.as_mut().await) };
        cx.until_cancelled(or(generation.until(State::is_retired), watching))
            .await;
        match (watched, cx.is_cancelled()) {
            (Some(ended), true) if recipe.is_nested => ended,
            (None, true) if recipe.is_nested => watch.await,
            (_, true) => Ok(()),
            (Some(Err(error)), false) => Err(error),
            (_, false) => Err(generation.failure()),
        }
    }

    /// Leases get half of a stop's time, so that one which is never returned leaves the release
    /// the other half.
    fn lease_deadline(&self, cx: &Context) -> Instant {
        let recipe = &self.0.recipe;
        let now = recipe.runtime.now();
        let half = |deadline| (deadline - cx.runtime().now()) / 2;
        now + cx.deadline().map_or(recipe.lease_timeout, half)
    }
}

#[async_trait]
impl<R: Send + Sync + 'static> Component for Generational<R> {
    async fn run(&self, cx: Context) -> RunResult {
        let patience = self.0.recipe.lease_timeout.saturating_add(RELEASE_PATIENCE);
        // The wait for the last release has a limit of its own.
        let starting = Starting(&self.0.startup);
        lock(starting.0).passes_until = Instant::NEVER;
        let Some(begun) = cx
            .until_cancelled(self.begin(Some(cx.path()), patience))
            .await
        else {
            return Ok(());
        };
        let tenure = Tenure(begun?);
        let served = self.serve(&tenure.0, starting, &cx).await;
        if !cx.is_cancelled() {
            // A failure is reported at once. The next run or the stop hook waits for the release.
            return served;
        }
        let released = Component::stop(self, cx).await;
        served.and(released)
    }

    async fn stop(&self, cx: Context) -> RunResult {
        // A unit that never ran answers only for a generation that was started by hand.
        if cx.attempt() == 0 && self.0.latest().is_none_or(|latest| latest.unit.is_some()) {
            return Ok(());
        }
        if let Some(generation) = self.0.retire(self.lease_deadline(&cx)) {
            generation.stopped(Instant::NEVER).await?;
        }
        Ok(())
    }

    fn notifies_ready(&self) -> bool {
        true
    }

    fn stops_if_never_run(&self) -> bool {
        true
    }

    fn status(&self) -> RunResult {
        let now = self.0.recipe.runtime.now();
        if now < lock(&self.0.startup).passes_until {
            return Ok(());
        }
        self.health().map_err(GenerationalError::into_cause)
    }
}
