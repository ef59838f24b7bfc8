//! Writes that outlive the machine that made them.

mod drain;
mod settlement;

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};

use event_listener::Event;

use super::setting::require;
use crate::support::catch;
use crate::support::lock;
use crate::{Error, RunResult, Runtime, Task};
use drain::{AnyWriter, Drain};
pub use settlement::{PublishError, Receipt, Settlement};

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
/// An accepted write finishes though its machine panics or is aborted, and though every clone of the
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
    capacity: usize,
    queue: Mutex<Queue<W>>,
    room: Event,
    settlement: Settlement,
}

struct Queue<W> {
    waiting: VecDeque<(W, Receipt)>,
    /// Those waiting, and the one under way.
    unsettled: usize,
    /// Whoever takes the writer out starts the task.
    idle_writer: Option<Box<dyn AnyWriter<W>>>,
    closed: Option<PublishError>,
}

impl<W> Drop for Queue<W> {
    fn drop(&mut self) {
        // The last owner may be the task, where a panic would reach the executor.
        _ = catch(|| drop(self.idle_writer.take()));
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

    fn build(runtime: &Runtime, capacity: usize, writer: Box<dyn AnyWriter<W>>) -> Self {
        Self {
            runtime: runtime.clone(),
            shared: Arc::new(Shared {
                capacity,
                queue: Mutex::new(Queue {
                    waiting: VecDeque::new(),
                    unsettled: 0,
                    idle_writer: Some(writer),
                    closed: None,
                }),
                room: Event::new(),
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
        let mut queue = lock(&self.shared.queue);
        if let Some(cause) = &queue.closed {
            return Err(Refused::Closed(write, cause.clone()));
        }
        if queue.unsettled == self.shared.capacity {
            return Err(Refused::Full(write));
        }
        let (receipt, _displaced) = self.shared.settlement.open();
        queue.unsettled += 1;
        queue.waiting.push_back((write, receipt.clone()));
        let writer = queue.idle_writer.take();
        drop(queue);
        if let Some(writer) = writer {
            let drain = Drain::new(self.runtime.clone(), self.shared.clone(), writer);
            self.runtime
                .spawn_task(Task::new("a publisher's writes", drain.run()));
        }
        Ok(receipt)
    }

    /// Waits for room, and then accepts `write`. If this future is dropped first, the write is
    /// dropped with it and was never accepted.
    ///
    /// # Errors
    ///
    /// The write comes back if the publisher is closed.
    pub async fn publish(&self, mut write: W) -> Result<Receipt, Refused<W>> {
        let mut listener = None;
        loop {
            match self.try_publish(write) {
                Err(Refused::Full(back)) => write = back,
                answer => return answer,
            }
            match listener.take() {
                None => listener = Some(self.shared.room.listen()),
                Some(listening) => listening.await,
            }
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
            .field("capacity", &self.shared.capacity)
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
