use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use event_listener::EventListener;
use futures_core::Stream;
use tracing::Level;

use crate::driver::log::Problem;
use crate::driver::node::Node;
use crate::machines::FailureQueue;
use crate::machines::reports::Failure;

const CAPACITY: usize = 16;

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
    node: Arc<Node>,
    listener: Option<EventListener>,
}

impl Failures {
    pub(super) fn new(node: &Arc<Node>) -> Self {
        let mut locked = node.lock();
        locked
            .reports
            .get_or_insert_with(|| FailureQueue::bounded(CAPACITY));
        locked.receivers += 1;
        Self {
            node: node.clone(),
            listener: None,
        }
    }

    /// Waits for the next failure.
    ///
    /// It is cancel safe and never reports a close, so it can stay in a `select!` loop.
    pub async fn recv(&self) -> Failure {
        self.node
            .wait_for(|locked| locked.reports.as_mut()?.pop())
            .await
    }

    /// The next failure, if one is waiting.
    pub fn try_recv(&self) -> Option<Failure> {
        self.node.lock().reports.as_mut()?.pop()
    }
}

impl Stream for Failures {
    type Item = Failure;

    fn poll_next(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<Failure>> {
        let Self { node, listener } = self.get_mut();
        node.poll_for(listener, cx, |locked| {
            match locked.reports.as_mut()?.pop() {
                None => locked.done.then_some(None),
                failure => Some(failure),
            }
        })
    }
}

impl Clone for Failures {
    fn clone(&self) -> Self {
        Self::new(&self.node)
    }
}

impl Drop for Failures {
    fn drop(&mut self) {
        let mut locked = self.node.lock();
        locked.receivers -= 1;
        if locked.receivers > 0 {
            return;
        }
        // These were not printed, since a receiver was going to read them.
        let count = std::mem::take(&mut locked.unread_failures);
        let unread: Vec<_> = (locked.reports.iter())
            .flat_map(|queue| queue.latest(count))
            .cloned()
            .collect();
        drop(locked);
        for Failure { name, error, .. } in unread {
            let problem = Problem::new(
                Level::ERROR,
                "failed for good, and was never read from failures()",
            );
            problem
                .unit(self.node.path().join(&name))
                .error(error)
                .log(&self.node.runtime);
        }
    }
}

impl fmt::Debug for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failures").finish_non_exhaustive()
    }
}
