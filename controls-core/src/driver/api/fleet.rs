//! The calls of a supervisor that keep many children matched to what is wanted.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use super::{Child, Detach, Supervisor};
use crate::driver::BoxFuture;
use crate::driver::node::Payload;
use crate::machines::reports::{ChildStatus, Reconciled};
use crate::machines::{BATCH, Owner, Target, WantedSet};
use crate::values::Error;

impl Supervisor {
    /// Stops the child that has this one's name within `budget`, and then starts this one. With no
    /// such child, this is an attach.
    ///
    /// The two never overlap. Of several replacements that wait, only the latest runs, and a detach
    /// by name calls it off. This takes effect when it is called. Dropping the future undoes nothing.
    ///
    /// ```
    /// use controls_core::{Child, Error, Supervisor};
    /// use std::time::Duration;
    /// # async fn follow(_: String, _: controls_core::Context) -> controls_core::RunResult { Ok(()) }
    ///
    /// async fn move_feed(feeds: &Supervisor, url: String) -> Result<(), Error> {
    ///     let feed = Child::new("prices", move |cx| follow(url.clone(), cx));
    ///     feeds.replace(feed, Duration::from_secs(5)).await
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// The child's name or policy is invalid, or a stop has begun: nothing changes.
    /// [`Error::DetachTimeout`] if the old child did not stop in time: the new one still runs, as
    /// soon as the old one is gone.
    pub fn replace(&self, mut child: Child, budget: Duration) -> Detach {
        child.seal(self.runtime());
        let begun = self.node.update_and_read(
            |locked, now| {
                child.offer(|child| {
                    locked
                        .machine
                        .supervisor()
                        .replace(child, now + budget, now)
                })
            },
            |old, locked| old.map(|old| Detach::of(Ok(old), locked.machine.supervisor())),
        );
        begun.unwrap_or_else(|refused| Detach::refused(refused.error))
    }

    /// Makes the children match `wanted`: attaches new names, detaches missing ones, and replaces
    /// those whose [`revision`](Child::revision) differs. The rest are untouched, failed ones too.
    ///
    /// All stops run side by side within `budget`, and the future resolves when they are over. This
    /// takes effect when it is called, so the last call wins. Dropping the future undoes nothing.
    ///
    /// Past 10,000 children the work goes on in the background, in short steps. A later call
    /// about one child acts as if the set were in place, and a later reconcile
    /// [supersedes](Reconciled::superseded) what is left of it.
    ///
    /// ```
    /// use controls_core::{BoxError, Child, Supervisor};
    /// use std::time::Duration;
    ///
    /// async fn reload(feeds: &Supervisor, config: &[(&str, u64)]) -> Result<(), BoxError> {
    ///     let wanted = config.iter().map(|&(name, version)| {
    ///         let feed = Child::new(name, |cx| async move {
    ///             cx.cancelled().await;
    ///             Ok(())
    ///         });
    ///         feed.revision(version)
    ///     });
    ///     println!("{}", feeds.reconcile(wanted, Duration::from_secs(5)).await?);
    ///     Ok(())
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// A child's name or policy is invalid, or a name is repeated: nothing changes.
    /// [`Error::Stopped`] if a stop begins before the set is in place.
    pub fn reconcile(
        &self,
        wanted: impl IntoIterator<Item = Child>,
        budget: Duration,
    ) -> Reconcile {
        let ticket =
            (self.collect_set(wanted.into_iter())).and_then(|set| self.node.reconcile(set, budget));
        Reconcile(Box::pin(async { ticket?.answer().await }))
    }

    fn collect_set(
        &self,
        wanted: impl Iterator<Item = Child>,
    ) -> Result<WantedSet<Payload>, Error> {
        let (runtime, mut set) = (
            self.runtime(),
            WantedSet::with_capacity(wanted.size_hint().0),
        );
        for mut child in wanted {
            child.seal(runtime);
            if let Err(refused) = child.offer(|child| set.push(child)) {
                set.into_payloads()
                    .chain([refused.payload])
                    .for_each(|payload| runtime.discard(payload));
                return Err(refused.error);
            }
        }
        Ok(set)
    }

    /// Ends a child's backoff, and says whether it was in one. `child` is a name or an id.
    ///
    /// It still waits its turn under a [limit on starts](crate::SupervisorBuilder::start_limit).
    ///
    /// # Errors
    ///
    /// There is no such child, or a stop has begun.
    pub fn retry_now(&self, child: impl Into<Target>) -> Result<bool, Error> {
        let target = child.into();
        self.node
            .update(|locked, now| locked.machine.supervisor().retry(&target, now))
    }

    /// Ends every backoff, for when an outage is known to be over, and returns at once.
    ///
    /// Children still wait their turn under a [limit on starts](crate::SupervisorBuilder::start_limit).
    pub fn retry_all_now(&self) {
        self.node.update(|locked, now| {
            let machine = locked.machine.supervisor();
            machine.retry_all(now);
            machine.tick(now);
        });
    }

    /// The children that are [in trouble](ChildStatus::in_trouble), in attach order.
    ///
    /// They are read a few at a time as you iterate, and the others cost nothing.
    pub fn troubled(&self) -> impl Iterator<Item = ChildStatus> + Send + use<> {
        let node = Arc::clone(&**self.node);
        let mut last = None;
        let pages = std::iter::from_fn(move || {
            let page: Vec<_> = node
                .lock()
                .machine
                .roster()
                .troubled_after(last)
                .take(BATCH)
                .collect();
            last = Some(page.last()?.id);
            Some(page)
        });
        pages.flatten()
    }
}

/// The future of [`Supervisor::reconcile`]. The reconcile goes on without it.
#[must_use = "the reconcile has begun; await this to learn how it ends"]
pub struct Reconcile(BoxFuture<Result<Reconciled, Error>>);

impl Future for Reconcile {
    type Output = Result<Reconciled, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll(cx)
    }
}

impl fmt::Debug for Reconcile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reconcile").finish_non_exhaustive()
    }
}
