//! The task that takes one generation from its build to its release.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;

use super::GenerationalError;
use super::config::Config;
use super::error::copy_for_log;
use super::generation::{Generation, Phase};
use crate::policy::{ABANDON_AFTER, RestartTracker};
use crate::support::{catch, catch_future};
use crate::{BoxError, SharedError, Task};

struct GenerationTask<R> {
    config: Arc<Config<R>>,
    generation: Arc<Generation<R>>,
    /// Set as the phase on drop. It is `Abandoned` until `run` ends, in case the executor drops the
    /// task early.
    final_phase: Phase<R>,
}

pub(super) fn spawn<R: Send + Sync + 'static>(
    config: Arc<Config<R>>,
    generation: Arc<Generation<R>>,
) {
    let label = generation.label();
    let runtime = config.runtime.clone();
    let task = GenerationTask {
        config,
        generation,
        final_phase: Phase::Abandoned,
    };
    runtime.spawn_task(Task::new(label, task.run()));
}

impl<R> GenerationTask<R> {
    async fn run(mut self) {
        match self.build().await {
            Ok(resource) => {
                let resource = Arc::new(resource);
                self.serve_leases(&resource).await;
                self.release(&resource).await;
                if let Err(panic) = catch(|| drop(resource)) {
                    self.config
                        .runtime
                        .log_panic("a released resource panicked in its destructor", panic);
                }
            }
            Err(error) => {
                let text = copy_for_log(&error);
                self.generation.note_error(&error);
                self.generation.update(|state| {
                    state.phase = Phase::Finished;
                    state.build_error.replace(error)
                });
                // Log it, because the caller of `start` may have stopped waiting.
                self.generation.warn("a resource was not built", text, true);
            }
        }
        self.final_phase = Phase::Finished;
    }

    async fn build(&self) -> Result<R, GenerationalError> {
        let build = async {
            (self.config.build)()
                .await
                .map_err(GenerationalError::Build)
        };
        let give_up = async {
            self.generation.deadline_expired().await;
            Err(GenerationalError::Stopped)
        };
        catch_future(async move {
            let built = or(build, give_up);
            built.await
        })
        .await?
    }

    /// Makes the resource live. Returns once the generation is closed and either all leases have
    /// been dropped or the deadline has passed.
    async fn serve_leases(&self, resource: &Arc<R>) {
        let generation = &self.generation;
        generation.update(|state| {
            if !state.is_closed() {
                state.phase = Phase::Live(resource.clone());
                state.was_live = true;
            }
        });
        generation.announce();
        let returned =
            generation.wait_for(|state| state.is_closed() && state.leases + state.followers == 0);
        or(returned, generation.deadline_expired()).await;
        // Followers are aborted at that same deadline, and take a moment to be dropped.
        let dropped = generation.wait_for(|state| state.followers == 0);
        or(dropped, self.config.runtime.sleep(ABANDON_AFTER)).await;
        let count = generation.update(|state| {
            state.for_followers = None;
            state.overdue_leases = state.leases;
            state.overdue_leases
        });
        if count > 0 {
            let error = BoxError::from(GenerationalError::LeasesOut { count });
            generation.warn("releasing a resource that is in use", error, false);
        }
    }

    async fn release(&self, resource: &Arc<R>) {
        let Config {
            runtime,
            release,
            release_backoff,
            ..
        } = &*self.config;
        let mut tracker = RestartTracker::default();
        loop {
            let error = match catch_future(async { release(resource.clone()).await }).await {
                Ok(Ok(())) => return,
                Ok(Err(error)) => error,
                Err(panic) => panic.into(),
            };
            let error = SharedError::from(error);
            self.generation
                .update(|state| state.release_error.replace(error.clone()));
            self.generation
                .warn("a release failed, and will be tried again", error, false);
            let delay = tracker.next_delay(release_backoff, runtime.now(), || 0.0);
            runtime.sleep(delay.unwrap_or(Duration::MAX)).await;
        }
    }
}

impl<R> Drop for GenerationTask<R> {
    fn drop(&mut self) {
        let resource = self.generation.update(|state| {
            mem::swap(&mut state.phase, &mut self.final_phase);
            state.for_followers.take()
        });
        drop(resource);
    }
}
