//! Units that run only while the resource is live, and waits for it to be.

use std::pin::Pin;
use std::sync::Arc;
use std::task;
use std::time::Duration;

use event_listener::{Event, EventListener};

use super::generation::Generation;
use super::{Generational, GenerationalError, Inner, Lease};
use crate::machines::Availability;
use crate::support::{Requirement, Resource, has_unit_ended, lock, on_unit_end, wait_until};
use crate::{BoxError, Context, Name, SharedError, UnitError};

/// What those who wait for the resource are told. It outlives each generation.
#[derive(Default)]
pub(super) struct Outage {
    /// The unit that runs the resource.
    pub(super) name: Option<Name>,
    pub(super) last_error: Option<SharedError>,
    /// That unit has failed permanently, with the last error.
    has_failed: bool,
    is_unit_watched: bool,
    /// Its latest run.
    run: Option<Context>,
}

impl<R: Send + Sync + 'static> Generational<R> {
    /// Waits until a generation is live, and borrows it.
    ///
    /// ```
    /// use controls_core::{Context, Generational, RunResult};
    /// # struct Connection;
    /// # impl Connection { async fn send_next(&self) -> RunResult { Ok(()) } }
    ///
    /// async fn sender(cx: Context, broker: Generational<Connection>) -> RunResult {
    ///     loop {
    ///         broker.acquire(&cx).await?.send_next().await?;
    ///     }
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// The run is cancelled, and passing that on with `?` is a clean stop. Or the resource's unit has
    /// failed permanently.
    ///
    /// # Cancel safety
    ///
    /// It is cancel safe.
    pub async fn acquire(&self, cx: &Context) -> Result<Lease<R>, GenerationalError> {
        let try_lease = || match self
            .0
            .latest()
            .filter(|latest| !latest.is_closed())
            .map(Lease::new)
        {
            Some(Ok(lease)) => Some(Ok(lease)),
            _ => self.0.failure().map(Err),
        };
        cx.cancellable(wait_until(&self.0.changed, try_lease))
            .await?
    }

    /// Has the permanent failure of the unit that `cx` belongs to passed on to those who wait.
    pub(super) fn watch_unit(&self, cx: &Context) {
        let mut outage = lock(&self.0.outage);
        (outage.name, outage.has_failed) = (Some(cx.name().into()), false);
        let former = outage.run.replace(cx.clone());
        let is_watched = std::mem::replace(&mut outage.is_unit_watched, true);
        drop((outage, former));
        if is_watched {
            return;
        }
        let inner = Arc::downgrade(&self.0);
        on_unit_end(cx, move |ended| {
            let Some(inner) = inner.upgrade() else { return };
            let error = match ended {
                Err(UnitError::Failed(failure)) => Some(failure.error),
                _ => None,
            };
            let mut outage = lock(&inner.outage);
            (outage.is_unit_watched, outage.has_failed) = (false, error.is_some());
            let former = error.and_then(|error| outage.last_error.replace(error));
            drop((outage, former));
            inner.changed.notify(usize::MAX);
        });
    }
}

impl<R> Inner<R> {
    fn name(&self) -> Name {
        let name = lock(&self.outage).name.clone();
        name.unwrap_or_else(|| std::any::type_name::<R>().into())
    }

    fn failure(&self) -> Option<GenerationalError> {
        let outage = lock(&self.outage);
        let error = outage.last_error.clone().filter(|_| outage.has_failed)?;
        let (name, run) = (outage.name.clone()?, outage.run.clone()?);
        drop(outage);
        // A restart by name has undone the failure, even before the next run begins.
        has_unit_ended(&run).then_some(GenerationalError::Failed { name, error })
    }

    /// Adds the resource's name and last error to a refusal, if it runs as a unit.
    pub(super) fn explain(&self, refusal: GenerationalError) -> GenerationalError {
        if let Some(failed) = self.failure() {
            return failed;
        }
        let outage = lock(&self.outage);
        match outage.name.clone() {
            Some(name) => GenerationalError::Unavailable {
                name,
                state: Box::new(refusal),
                last_error: outage.last_error.clone(),
            },
            None => refusal,
        }
    }
}

struct Follower<R> {
    resource: Generational<R>,
    /// The generation whose release waits for this unit.
    held: Option<Arc<Generation<R>>>,
    listener: Option<EventListener>,
}

impl<R: Send + Sync + 'static> Follower<R> {
    fn availability(&mut self, is_idle: bool) -> Availability {
        if let Some(released) = self.held.take_if(|held| is_idle && held.is_closed()) {
            released.remove_follower();
        }
        let inner = &self.resource.0;
        if self.held.is_none() {
            self.held = inner.latest().filter(|latest| latest.add_follower());
        }
        let budget = match &self.held {
            Some(held) => match held.time_left() {
                None => return Availability::Live,
                Some(left) => left,
            },
            None => Duration::ZERO,
        };
        match inner.failure() {
            Some(failure) => Availability::Failed(BoxError::from(failure).into()),
            None => Availability::Down {
                name: inner.name(),
                budget,
            },
        }
    }
}

impl<R: Send + Sync + 'static> Requirement for Follower<R> {
    fn poll_availability(&mut self, cx: &mut task::Context<'_>, is_idle: bool) -> Availability {
        let changed: &Event = &self.resource.0.changed;
        while Pin::new(self.listener.get_or_insert_with(|| changed.listen()))
            .poll(cx)
            .is_ready()
        {
            self.listener = None;
        }
        self.availability(is_idle)
    }

    fn run_failed(&mut self) {
        if let Some(Ok(lease)) = self
            .held
            .clone()
            .filter(|held| !held.is_closed())
            .map(Lease::new)
            && let Err(error) = self.resource.probe(&lease)
        {
            lease.fail(error.into_cause());
        }
    }
}

impl<R> Drop for Follower<R> {
    fn drop(&mut self) {
        self.held.iter().for_each(|held| held.remove_follower());
    }
}

impl<R: Send + Sync + 'static> Resource for Generational<R> {
    fn requirement(&self) -> impl Requirement {
        Follower {
            resource: self.clone(),
            held: None,
            listener: None,
        }
    }
}
