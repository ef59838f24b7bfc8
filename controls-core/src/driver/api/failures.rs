use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use event_listener::EventListener;
use futures_core::Stream;
use tracing::Level;

use crate::driver::log::Problem;
use crate::driver::owner::Owner;
use crate::driver::sync::poll_event;
use crate::machines::reports::Failure;

/// Receives a supervisor's terminal failures, from [`Supervisor::failures`](crate::Supervisor::failures).
///
/// It does not keep the supervisor running. As a [`Stream`] it ends once the supervisor has stopped
/// and the queue is empty.
///
/// ```
/// use controls_core::{Failures, Supervisor};
/// use std::time::Duration;
///
/// async fn remove_failed(workers: Supervisor, failures: Failures) {
///     loop {
///         let failure = failures.recv().await;
///         eprintln!("{failure}");
///         _ = workers.detach(&failure, Duration::from_secs(1)).await;
///     }
/// }
/// ```
pub struct Failures {
    owner: Arc<Owner>,
    listener: Option<EventListener>,
}

impl Failures {
    pub(super) fn new(owner: &Arc<Owner>) -> Self {
        owner.lock().failures.add_receiver();
        Self {
            owner: owner.clone(),
            listener: None,
        }
    }

    /// Waits for the next failure.
    ///
    /// It is cancel safe and never reports a close, so it can stay in a `select!` loop.
    pub async fn recv(&self) -> Failure {
        self.owner
            .wait_for(|locked| locked.failures.try_recv())
            .await
    }

    /// The next failure, if one is waiting.
    pub fn try_recv(&self) -> Option<Failure> {
        self.owner.lock().failures.try_recv()
    }
}

impl Stream for Failures {
    type Item = Failure;

    fn poll_next(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<Failure>> {
        let Self { owner, listener } = self.get_mut();
        poll_event(&owner.changed, listener, cx, || {
            let mut locked = owner.lock();
            match locked.failures.try_recv() {
                None => locked.is_torn_down.then_some(None),
                failure => Some(failure),
            }
        })
    }
}

impl Clone for Failures {
    fn clone(&self) -> Self {
        Self::new(&self.owner)
    }
}

impl Drop for Failures {
    fn drop(&mut self) {
        // These were not printed, since a receiver was going to read them.
        let unread = self.owner.lock().failures.remove_receiver();
        for Failure { name, error, .. } in unread {
            let problem = Problem::new(
                Level::ERROR,
                "failed for good, and was never read from failures()",
            );
            problem
                .unit(self.owner.path().join(&name))
                .error(error)
                .log(&self.owner.runtime);
        }
    }
}

impl fmt::Debug for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failures").finish_non_exhaustive()
    }
}
