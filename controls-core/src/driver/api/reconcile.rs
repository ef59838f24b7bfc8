//! The calls of a supervisor that keep many children matched to what is wanted.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use super::{Child, Detach, Supervisor};
use crate::driver::BoxFuture;
use crate::driver::owner::{Locked, PendingReconcile, UnitData};
use crate::machines::reports::{ChildStatus, Reconciled};
use crate::machines::{OwnerMachine, Rejected, Target, WantedSet};
use crate::values::{Error, run_batch};

/// How many batches of a reconcile its caller applies. That is enough for a set of 10,000 that takes
/// the place of 10,000 others. The owner's timer task applies the rest.
const CALLER_BATCHES: usize = if cfg!(controls_tiny_batches) { 1 } else { 128 };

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
        child.finalize(&self.owner);
        let begun = self.owner.update_and_read(
            |locked, now| {
                child.with_spec(|child| {
                    locked
                        .machine
                        .supervisor()
                        .replace(child, now + budget, now)
                })
            },
            |old, locked| old.map(|old| Detach::of(Ok(old), locked)),
        );
        begun.unwrap_or_else(|rejected| Detach::rejected(rejected.error))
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
        let children = wanted.into_iter().map(|mut child| {
            child.finalize(&self.owner);
            child.into_spec()
        });
        let begun = WantedSet::new(children).and_then(|set| self.begin_reconcile(set, budget));
        let pending = begun.map_err(|Rejected { error, data }| {
            data.into_iter()
                .for_each(|data| self.runtime().discard(data));
            error
        });
        Reconcile(Box::pin(async { pending?.wait().await }))
    }

    fn begin_reconcile(
        &self,
        set: WantedSet<UnitData>,
        budget: Duration,
    ) -> Result<PendingReconcile, Rejected<Vec<UnitData>>> {
        let apply_batch = |locked: &mut Locked, now| {
            locked.machine.handle_timeout(now);
            locked.machine.next_deadline() <= now
        };
        let (pending, mut has_more) = self.owner.update(|locked, now| {
            let id = locked.machine.supervisor().reconcile(set, now + budget)?;
            Ok((
                locked.reconciles.begin(&self.owner, id),
                apply_batch(locked, now),
            ))
        })?;
        for _ in 1..CALLER_BATCHES {
            has_more = has_more && self.owner.update(apply_batch);
        }
        Ok(pending)
    }

    /// Ends a child's backoff, and says whether it was in one. `child` is a name or an id.
    ///
    /// It still waits its turn under a [limit on starts](crate::builder::SupervisorBuilder::start_limit).
    ///
    /// # Errors
    ///
    /// There is no such child, or a stop has begun.
    pub fn retry_now(&self, child: impl Into<Target>) -> Result<bool, Error> {
        let target = child.into();
        self.owner
            .update(|locked, now| locked.machine.supervisor().retry(&target, now))
    }

    /// Ends every backoff, for when an outage is known to be over, and returns at once.
    ///
    /// Children still wait their turn under a [limit on starts](crate::builder::SupervisorBuilder::start_limit).
    pub fn retry_all_now(&self) {
        self.owner.update(|locked, now| {
            let machine = locked.machine.supervisor();
            machine.retry_all(now);
            machine.handle_timeout(now);
        });
    }

    /// The children that are [in trouble](ChildStatus::in_trouble), in attach order.
    ///
    /// They are read a few at a time as you iterate, and the others cost nothing.
    pub fn troubled(&self) -> impl Iterator<Item = ChildStatus> + Send + use<> {
        let owner = Arc::clone(&**self.owner);
        let mut last = None;
        let pages = std::iter::from_fn(move || {
            let (locked, mut page) = (owner.lock(), Vec::new());
            let mut troubled = locked.machine.units().troubled_after(last);
            run_batch(|| troubled.next().map(|child| page.push(child)).is_some());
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
