//! The task that takes one generation from its build to its release.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;

use super::error::describe;
use super::generation::{Generation, Phase};
use super::{GenerationalError, Recipe};
use crate::policy::RestartTracker;
use crate::support::{catch, catch_future};
use crate::{BoxError, SharedError, Task};

struct Keeper<R> {
    recipe: Arc<Recipe<R>>,
    generation: Arc<Generation<R>>,
    /// The phase that its drop leaves, so that a task which the executor drops says so too.
    leaves: Phase<R>,
}

pub(super) fn spawn<R: Send + Sync + 'static>(
    recipe: Arc<Recipe<R>>,
    generation: Arc<Generation<R>>,
) {
    let label = generation.label();
    let runtime = recipe.runtime.clone();
    let keeper = Keeper {
        recipe,
        generation,
        leaves: Phase::Abandoned,
    };
    runtime.spawn_task(Task::new(label, keeper.run()));
}

impl<R> Keeper<R> {
    async fn run(mut self) {
        match self.build().await {
            Ok(resource) => {
                let resource = Arc::new(resource);
                self.lend(&resource).await;
                self.release(&resource).await;
                if let Err(panic) = catch(|| drop(resource)) {
                    self.recipe
                        .runtime
                        .log_panic("a released resource panicked in its destructor", panic);
                }
            }
            Err(error) => {
                let text = describe(&error);
                self.generation.update(|state| {
                    state.phase = Phase::Gone;
                    state.build_error.replace(error)
                });
                // The start that would report it may be gone.
                self.generation.warn("a resource was not built", text, true);
            }
        }
        self.leaves = Phase::Gone;
    }

    async fn build(&self) -> Result<R, GenerationalError> {
        let build = async {
            (self.recipe.build)()
                .await
                .map_err(GenerationalError::Build)
        };
        let give_up = async {
            self.generation.out_of_time().await;
            Err(GenerationalError::Stopped)
        };
        catch_future(async move {
            let built = or(build, give_up);
            built.await
        })
        .await?
    }

    /// Lends the resource until it is retired, and its leases are back or out of time.
    async fn lend(&self, resource: &Arc<R>) {
        let generation = &self.generation;
        generation.update(|state| {
            if !state.is_retired() {
                state.phase = Phase::Live(resource.clone());
                state.was_live = true;
            }
        });
        let returned = generation.until(|state| state.is_retired() && state.leases == 0);
        or(returned, generation.out_of_time()).await;
        let count = generation.update(|state| {
            state.overdue = state.leases;
            state.overdue
        });
        if count > 0 {
            let error = BoxError::from(GenerationalError::LeasesOut { count });
            generation.warn("releasing a resource that is in use", error, false);
        }
    }

    async fn release(&self, resource: &Arc<R>) {
        let Recipe {
            runtime,
            release,
            retries,
            ..
        } = &*self.recipe;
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
            let delay = tracker.next_delay(retries, runtime.now(), || 0.0);
            runtime.sleep(delay.unwrap_or(Duration::MAX)).await;
        }
    }
}

impl<R> Drop for Keeper<R> {
    fn drop(&mut self) {
        self.generation
            .update(|state| mem::swap(&mut state.phase, &mut self.leaves));
    }
}
