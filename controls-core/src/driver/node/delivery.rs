//! Calls `on_failure` for each terminal failure, in order, on a task that exists only while there
//! is something to deliver.

use std::sync::Arc;

use super::{Locked, Node};
use crate::driver::BoxFuture;
use crate::driver::catch::catch_future;
use crate::driver::runtime::{Task, YieldBudget};
use crate::machines::FailureQueue;
use crate::machines::reports::Failure;

/// It gets the node so that it can make a handle without keeping one.
pub(in crate::driver) type Callback = Box<dyn FnMut(&Arc<Node>, Failure) -> BoxFuture<()> + Send>;

pub(super) struct Delivery {
    queue: FailureQueue,
    /// `None` while a task has it.
    idle_callback: Option<Callback>,
}

impl Delivery {
    pub(super) fn new(callback: Callback) -> Self {
        Self {
            queue: FailureQueue::unbounded(),
            idle_callback: Some(callback),
        }
    }

    /// Queues a failure, and returns the callback if a task must be spawned for it.
    pub(super) fn push(&mut self, failure: Failure) -> Option<Callback> {
        self.queue.push(failure).expect("the queue is unbounded");
        self.take_idle_callback()
    }

    pub(super) fn take_idle_callback(&mut self) -> Option<Callback> {
        self.idle_callback.take()
    }
}

pub(super) fn spawn(node: &Arc<Node>, callback: Callback) {
    let courier = Courier {
        _on_duty: node.lineage().map(OnDuty::new).collect(),
        node: node.clone(),
        callback: Some(callback),
    };
    node.runtime
        .spawn_task(Task::new("an on_failure callback", courier.deliver()));
}

struct Courier {
    node: Arc<Node>,
    callback: Option<Callback>,
    _on_duty: Vec<OnDuty>,
}

/// Counts a courier at its owner or at an ancestor, since it can outlast the links between them.
struct OnDuty(Arc<Node>);

impl OnDuty {
    fn new(node: Arc<Node>) -> Self {
        node.lock().couriers += 1;
        Self(node)
    }
}

impl Drop for OnDuty {
    fn drop(&mut self) {
        self.0.lock().couriers -= 1;
        self.0.changed.notify(usize::MAX);
    }
}

impl Locked {
    pub(in crate::driver) fn has_delivered(&self) -> bool {
        self.couriers == 0
            && self
                .delivery
                .as_ref()
                .is_none_or(|delivery| delivery.queue.is_empty())
    }
}

impl Courier {
    async fn deliver(mut self) {
        let mut budget = YieldBudget::default();
        loop {
            let (Some(failure), Some(callback)) = (self.next(), &mut self.callback) else {
                return;
            };
            if let Err(panic) = catch_future(async { callback(&self.node, failure).await }).await {
                self.node
                    .runtime
                    .log_panic("an on_failure callback panicked", panic);
            }
            budget.consume(&self.node.runtime).await;
        }
    }

    /// The next failure. With none, the callback goes back to wait, unless no more can come.
    fn next(&mut self) -> Option<Failure> {
        let mut locked = self.node.lock();
        let done = locked.done;
        let delivery = locked.delivery.as_mut()?;
        let failure = delivery.queue.pop();
        if failure.is_none() && !done {
            delivery.idle_callback = self.callback.take();
        }
        failure
    }
}

impl Drop for Courier {
    /// If the executor dropped this task, the next failure tries again with what is still queued.
    fn drop(&mut self) {
        let Some(callback) = self.callback.take() else {
            return;
        };
        let mut locked = self.node.lock();
        let done = locked.done;
        match &mut locked.delivery {
            Some(delivery) if !done => delivery.idle_callback = Some(callback),
            _ => {
                drop(locked);
                self.node.runtime.discard(callback);
            }
        }
    }
}
