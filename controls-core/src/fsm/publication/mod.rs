//! Writes that outlive the machine that made them.

mod settlement;
mod write_task;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use super::queue::{Queue, SendError};
use super::validate::require;
use crate::support::{catch, lock};
use crate::{Error, RunResult, Runtime, Task};
use settlement::Registration;
pub use settlement::{PublishError, Receipt, Settlement};
use write_task::{DynWriter, WriteTask};

const DEFAULT_CAPACITY: usize = 64;

/// Carries out a [`Publisher`]'s writes, one at a time. A closure that returns a future is one, as
/// in the publisher's example.
pub trait Writer<W>: Send + 'static {
    /// Makes `write` durable.
    fn write(&mut self, write: W) -> impl Future<Output = RunResult> + Send;
}

impl<W, F, Fut> Writer<W> for F
where
    F: FnMut(W) -> Fut + Send + 'static,
    Fut: Future<Output = RunResult> + Send,
{
    fn write(&mut self, write: W) -> impl Future<Output = RunResult> + Send {
        self(write)
    }
}

/// A bounded, ordered queue of writes that belong to a task of their own.
///
/// An accepted write finishes even if its machine panics or is aborted, or every clone of the
/// publisher is dropped. After an error the writes behind it still run. After a panic they do not,
/// and new ones are refused. An idle publisher has no task.
///
/// ```
/// use controls_core::fsm::Publisher;
/// use controls_core::{BoxError, Runtime};
///
/// async fn audit(runtime: &Runtime) -> Result<(), BoxError> {
///     let log = Publisher::new(runtime, |line: &'static str| async move {
///         println!("{line}");
///         Ok(())
///     });
///     log.publish("opened").await?;
///     log.publish("closed").await?;
///     Ok(log.settlement().settled().await?)
/// }
/// ```
pub struct Publisher<W> {
    runtime: Runtime,
    shared: Arc<Shared<W>>,
}

struct Shared<W> {
    queue: Queue<(W, Receipt)>,
    /// The writer, while no task has it. Whoever takes it spawns the task.
    ///
    /// The queue is checked under this lock, so a write cannot be left with no task to run it.
    idle_writer: Mutex<Option<Box<dyn DynWriter<W>>>>,
    /// Set before the queue is closed.
    close_reason: OnceLock<PublishError>,
    settlement: Settlement,
}

impl<W> Drop for Shared<W> {
    fn drop(&mut self) {
        let writer = lock(&self.idle_writer).take();
        // The last owner may be the task, where a panic would reach the executor.
        _ = catch(|| drop(writer));
    }
}

impl<W: Send + 'static> Publisher<W> {
    /// A publisher that holds up to 64 unsettled writes.
    pub fn new(runtime: &Runtime, writer: impl Writer<W>) -> Self {
        Self::build(runtime, DEFAULT_CAPACITY, Box::new(writer))
    }

    /// A publisher that holds up to `capacity` unsettled writes, the one under way included.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidPolicy`] if `capacity` is zero.
    pub fn with_capacity(
        runtime: &Runtime,
        capacity: usize,
        writer: impl Writer<W>,
    ) -> Result<Self, Error> {
        require(capacity > 0, "publisher", "the capacity must be at least 1")?;
        Ok(Self::build(runtime, capacity, Box::new(writer)))
    }

    fn build(runtime: &Runtime, capacity: usize, writer: Box<dyn DynWriter<W>>) -> Self {
        let queue = Queue::new(capacity);
        queue.open();
        Self {
            runtime: runtime.clone(),
            shared: Arc::new(Shared {
                queue,
                idle_writer: Mutex::new(Some(writer)),
                close_reason: OnceLock::new(),
                settlement: Settlement::new(),
            }),
        }
    }

    /// Accepts `write` if there is room now.
    ///
    /// # Errors
    ///
    /// The write comes back if the publisher is full or closed.
    pub fn try_publish(&self, write: W) -> Result<Receipt, Refused<W>> {
        let queue = &self.shared.queue;
        self.after_send(queue.try_send_with(write, |write| self.accept(write)))
    }

    /// Waits for room, and then accepts `write`. If this future is dropped first, the write is
    /// dropped with it and was never accepted.
    ///
    /// # Errors
    ///
    /// The write comes back if the publisher is closed.
    pub async fn publish(&self, write: W) -> Result<Receipt, Refused<W>> {
        let queue = &self.shared.queue;
        self.after_send(queue.send_with(write, |write| self.accept(write)).await)
    }

    /// Runs under the queue's lock, so that receipts are registered in the order of the writes.
    fn accept(&self, write: W) -> ((W, Receipt), Registration) {
        let registration = self.shared.settlement.register();
        ((write, registration.receipt.clone()), registration)
    }

    fn after_send(&self, sent: Result<Registration, SendError<W>>) -> Result<Receipt, Refused<W>> {
        match sent {
            Ok(registration) => {
                self.spawn_if_idle();
                Ok(registration.receipt)
            }
            Err(SendError::Full(write)) => Err(Refused::Full(write)),
            Err(SendError::Closed(write)) => {
                let reason = self.shared.close_reason.get().cloned();
                Err(Refused::Closed(
                    write,
                    reason.unwrap_or(PublishError::Abandoned),
                ))
            }
        }
    }

    fn spawn_if_idle(&self) {
        let writer = lock(&self.shared.idle_writer).take_if(|_| !self.shared.queue.is_empty());
        if let Some(writer) = writer {
            let task = WriteTask::new(self.runtime.clone(), self.shared.clone(), writer);
            self.runtime
                .spawn_task(Task::new("a publisher's writes", task.run()));
        }
    }

    /// A way to wait for this publisher's writes, which does not keep its writer alive.
    pub fn settlement(&self) -> Settlement {
        self.shared.settlement.clone()
    }
}

impl<W> Clone for Publisher<W> {
    fn clone(&self) -> Self {
        Self {
            runtime: self.runtime.clone(),
            shared: self.shared.clone(),
        }
    }
}

impl<W> fmt::Debug for Publisher<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publisher")
            .field("capacity", &self.shared.queue.capacity())
            .finish_non_exhaustive()
    }
}

/// A write that a [`Publisher`] did not accept.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Refused<W> {
    /// There is no room for it now.
    #[error("the publisher is full")]
    Full(W),
    /// The writer panicked or the executor shut down, so nothing more can be written.
    #[error("the publisher is closed: {1}")]
    Closed(W, PublishError),
}

impl<W> Refused<W> {
    /// The write.
    pub fn into_write(self) -> W {
        match self {
            Self::Full(write) | Self::Closed(write, _) => write,
        }
    }
}

impl<W> fmt::Debug for Refused<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Refused({self})")
    }
}
