//! Runs a `Generational` as a unit, with one generation for each run.

use std::future::ready;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_lite::future::or;

use super::generation::{Generation, State};
use super::{Generational, GenerationalError, Lease};
use crate::support::lock;
use crate::{
    Child, Component, Context, Instant, Name, RunResult, Service, StopReason, async_trait,
};

/// How long a run waits for the last run's release, beyond the wait for its leases.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(8);

/// How long a stop lets a build go on. One that is nearly done is then released in order.
const BUILD_GRACE: Duration = Duration::from_millis(100);

/// A grace period for the status probe while a generation is being built.
///
/// After a restart, health checks apply from the start of the run. Without a grace period they could
/// restart the unit again during a normal rebuild.
#[derive(Default)]
pub(super) struct Startup {
    last_build_time: Duration,
    /// Until this time, the status probe passes even with no live generation.
    grace_until: Instant,
}

/// Ends the grace period when dropped.
struct StartupGuard<'a>(&'a Mutex<Startup>);

impl Drop for StartupGuard<'_> {
    fn drop(&mut self) {
        lock(self.0).grace_until = Instant::ORIGIN;
    }
}

/// Closes a run's generation however the run ends, even by an abort or a panic.
struct CloseGuard<R>(Arc<Generation<R>>);

impl<R> Drop for CloseGuard<R> {
    fn drop(&mut self) {
        self.0.close_with_lease_timeout(None);
    }
}

impl<R: Send + Sync + 'static> Generational<R> {
    /// A service that builds a generation for each run, and is ready once that is live.
    pub fn service(&self, name: impl Into<Name>) -> Service {
        Service::of(self.named(name.into()), self.clone())
    }

    /// As [`service`](Self::service), for a supervisor.
    pub fn child(&self, name: impl Into<Name>) -> Child {
        Child::of(self.named(name.into()), self.clone())
    }

    /// Lets those who wait name the resource before its first run.
    fn named(&self, name: Name) -> Name {
        lock(&self.0.outage).name = Some(name.clone());
        name
    }

    /// Waits for the build, and then until the generation fails or the run is cancelled.
    async fn serve(
        &self,
        generation: &Arc<Generation<R>>,
        startup: StartupGuard<'_>,
        cx: &Context,
    ) -> RunResult {
        let began = self.0.config.runtime.now();
        let last_build_time = lock(startup.0).last_build_time;
        lock(startup.0).grace_until = began + last_build_time.saturating_mul(2);
        let built = cx.until_cancelled(generation.built()).await;
        drop(startup);
        match built {
            // Panic again, so that the unit's restart policy sees a panic and not an error.
            Some(Err(GenerationalError::Panicked(panic))) => {
                resume_unwind(Box::new(panic.message().to_owned()))
            }
            Some(Err(error)) if !cx.is_cancelled() => return Err(error.into_cause()),
            Some(Ok(())) => {
                let took = self.0.config.runtime.now() - began;
                lock(&self.0.startup).last_build_time = took;
                cx.ready();
            }
            _ => return Ok(()),
        }
        let config = &self.0.config;
        let resource = Lease::new(generation.clone()).map(|lease| lease.resource);
        let mut watch = match resource {
            Ok(resource) => (config.watch)(resource, cx.clone()),
            Err(_already_closed) => Box::pin(ready(Ok(()))),
        };
        let mut watched = None;
        let watching = async { watched = Some(watch.as_mut().await) };
        cx.until_cancelled(or(generation.wait_for(State::is_closed), watching))
            .await;
        match (watched, cx.is_cancelled()) {
            (Some(ended), true) if config.is_nested => ended,
            (None, true) if config.is_nested => watch.await,
            (_, true) => Ok(()),
            (Some(Err(error)), false) => Err(error),
            (_, false) => Err(generation.take_failure()),
        }
    }

    /// Leases get half of a stop's time, so the release still has time if one is never dropped.
    fn lease_deadline(&self, cx: &Context) -> Instant {
        let config = &self.0.config;
        let now = config.runtime.now();
        let half = |deadline| (deadline - cx.runtime().now()) / 2;
        let wait = cx.deadline().map_or(config.lease_timeout, half);
        let is_building = self.0.latest().is_some_and(|latest| latest.is_building());
        now + if is_building {
            wait.min(BUILD_GRACE)
        } else {
            wait
        }
    }
}

#[async_trait]
impl<R: Send + Sync + 'static> Component for Generational<R> {
    async fn run(&self, cx: Context) -> RunResult {
        self.watch_unit(&cx);
        let timeout = self.0.config.lease_timeout.saturating_add(RELEASE_TIMEOUT);
        // The probe passes while this waits for the last release, since `timeout` limits that wait.
        let startup = StartupGuard(&self.0.startup);
        lock(startup.0).grace_until = Instant::NEVER;
        let Some(begun) = cx
            .until_cancelled(self.begin(Some(cx.path()), timeout))
            .await
        else {
            return Ok(());
        };
        let guard = CloseGuard(begun?);
        let served = self.serve(&guard.0, startup, &cx).await;
        if !cx.is_cancelled() {
            if let Err(error) = &served {
                guard.0.note_error(&**error);
            }
            // A failure is reported at once. The next run or the stop hook waits for the release.
            return served;
        }
        let released = Component::stop(self, cx).await;
        served.and(released)
    }

    async fn stop(&self, cx: Context) -> RunResult {
        // A unit that fails before its first run does so because of a service that it depends on.
        if cx.attempt() == 0 && cx.stop_reason() == Some(StopReason::Dependency) {
            self.watch_unit(&cx);
        }
        // A unit that never ran stops only a generation from `Generational::start`. Any other
        // belongs to another unit.
        if cx.attempt() == 0 && self.0.latest().is_none_or(|latest| latest.unit.is_some()) {
            return Ok(());
        }
        if let Some(generation) = self.0.close_latest(self.lease_deadline(&cx)) {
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
        let now = self.0.config.runtime.now();
        if now < lock(&self.0.startup).grace_until {
            return Ok(());
        }
        self.health().map_err(GenerationalError::into_cause)
    }
}
