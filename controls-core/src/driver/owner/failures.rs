//! Where a terminal failure goes: to the `on_failure` callback, and to the queue of `failures()`.
//!
//! The callback runs on a task that exists only while there is something to deliver.

use std::sync::Arc;

use super::effects::Effects;
use super::{Owner, ancestors};
use crate::driver::BoxFuture;
use crate::driver::catch::catch_future;
use crate::driver::runtime::{Task, YieldBudget};
use crate::machines::FailureQueue;
use crate::machines::reports::Failure;

const RECEIVER_CAPACITY: usize = 16;

/// It gets the owner so that it can make a handle without keeping one.
pub(in crate::driver) type Callback = Box<dyn FnMut(&Arc<Owner>, Failure) -> BoxFuture<()> + Send>;

pub(in crate::driver) struct FailureSinks {
    /// `None` if there is no callback.
    for_callback: Option<FailureQueue>,
    /// `None` while a task has it.
    idle_callback: Option<Callback>,
    /// The tasks, here or beneath, that are calling a callback.
    callback_tasks: usize,
    /// `None` until the first call of `failures()`.
    for_receivers: Option<FailureQueue>,
    receivers: usize,
    /// How many failures were queued only for receivers. Those that are still unread are logged when
    /// the last receiver is dropped.
    left_to_receivers: usize,
}

pub(super) struct Delivery {
    /// The application will learn of the failure without a log.
    pub(super) has_reader: bool,
    pub(super) queue_was_full: bool,
}

impl FailureSinks {
    pub(super) fn new(callback: Option<Callback>) -> Self {
        Self {
            for_callback: callback.is_some().then(FailureQueue::unbounded),
            idle_callback: callback,
            callback_tasks: 0,
            for_receivers: None,
            receivers: 0,
            left_to_receivers: 0,
        }
    }

    pub(super) fn deliver(&mut self, failure: &Failure, effects: &mut Effects) -> Delivery {
        let push = |queue: &mut FailureQueue| queue.push(failure.clone()).is_ok();
        let has_callback = self.for_callback.as_mut().is_some_and(push);
        if let Some(callback) = self.idle_callback.take() {
            effects.call(move |owner| CallbackTask::spawn(owner, callback));
        }
        let is_queued = self.for_receivers.as_mut().is_some_and(push);
        effects.changed |= is_queued;
        let has_receiver = is_queued && self.receivers > 0;
        self.left_to_receivers += usize::from(has_receiver && !has_callback);
        Delivery {
            has_reader: has_callback || has_receiver,
            queue_was_full: self.for_receivers.is_some() && !is_queued,
        }
    }

    /// No failure follows, so the callback can go.
    pub(super) fn close(&mut self, effects: &mut Effects) {
        if let Some(callback) = self.idle_callback.take() {
            effects.discard(callback);
        }
    }

    /// Whether every callback, here and beneath, has dealt with the failures so far.
    pub(in crate::driver) fn are_delivered(&self) -> bool {
        self.callback_tasks == 0
            && self
                .for_callback
                .as_ref()
                .is_none_or(FailureQueue::is_empty)
    }

    pub(in crate::driver) fn add_receiver(&mut self) {
        self.for_receivers
            .get_or_insert_with(|| FailureQueue::bounded(RECEIVER_CAPACITY));
        self.receivers += 1;
    }

    /// The last receiver gets the failures that nobody has heard of, to log them.
    pub(in crate::driver) fn remove_receiver(&mut self) -> Vec<Failure> {
        self.receivers -= 1;
        let count = if self.receivers == 0 {
            std::mem::take(&mut self.left_to_receivers)
        } else {
            0
        };
        self.for_receivers
            .iter()
            .flat_map(|queue| queue.latest(count))
            .cloned()
            .collect()
    }

    pub(in crate::driver) fn try_recv(&mut self) -> Option<Failure> {
        self.for_receivers.as_mut()?.pop()
    }

    /// How many failures found the receivers' queue full.
    pub(in crate::driver) fn dropped(&self) -> u64 {
        self.for_receivers.as_ref().map_or(0, FailureQueue::dropped)
    }
}

struct CallbackTask {
    owner: Arc<Owner>,
    callback: Option<Callback>,
    _counted: Vec<CountGuard>,
}

/// Counts a callback's task at its owner or at an ancestor, since it can outlast the links between them.
struct CountGuard(Arc<Owner>);

impl CountGuard {
    fn new(owner: Arc<Owner>) -> Self {
        owner.lock().failures.callback_tasks += 1;
        Self(owner)
    }
}

impl Drop for CountGuard {
    fn drop(&mut self) {
        self.0.lock().failures.callback_tasks -= 1;
        self.0.changed.notify(usize::MAX);
    }
}

impl CallbackTask {
    fn spawn(owner: &Arc<Owner>, callback: Callback) {
        let task = Self {
            _counted: ancestors(owner).map(CountGuard::new).collect(),
            owner: owner.clone(),
            callback: Some(callback),
        };
        owner
            .runtime
            .spawn_task(Task::new("an on_failure callback", task.run()));
    }

    async fn run(mut self) {
        let mut budget = YieldBudget::default();
        while let (Some(failure), Some(callback)) = (self.next(), &mut self.callback) {
            if let Err(panic) = catch_future(async { callback(&self.owner, failure).await }).await {
                self.owner
                    .runtime
                    .log_panic("an on_failure callback panicked", panic);
            }
            budget.consume(&self.owner.runtime).await;
        }
    }

    /// The next failure. With none, the callback goes back to wait, unless no more can come.
    fn next(&mut self) -> Option<Failure> {
        let mut locked = self.owner.lock();
        let failure = locked.failures.for_callback.as_mut()?.pop();
        if failure.is_none() && !locked.is_torn_down {
            locked.failures.idle_callback = self.callback.take();
        }
        failure
    }
}

impl Drop for CallbackTask {
    /// If the executor dropped this task, the next failure tries again with what is still queued.
    fn drop(&mut self) {
        let mut locked = self.owner.lock();
        if self.callback.is_some() && !locked.is_torn_down {
            locked.failures.idle_callback = self.callback.take();
        }
        drop(locked);
        self.owner.runtime.discard(self.callback.take());
    }
}
