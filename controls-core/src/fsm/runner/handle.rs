use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use super::Watcher;
use super::shared::Shared;
use crate::Supervisor;
use crate::fsm::{Exit, Machine, SendError};

/// Sends commands to a machine and follows its state. It stays valid across restarts.
///
/// ```
/// use controls_core::fsm::{Handle, Machine};
///
/// async fn submit<M: Machine<Command = String>>(machine: &Handle<M>, line: String) {
///     if let Err(refused) = machine.send(line).await {
///         eprintln!("not sent: {}", refused.into_command());
///     }
/// }
/// ```
pub struct Handle<M: Machine>(pub(super) Arc<Shared<M>>);

impl<M: Machine> Handle<M> {
    /// Queues a command, waiting for room, or for the machine's first run.
    ///
    /// If the future is dropped before it resolves, the command was not accepted, and is dropped too.
    ///
    /// # Errors
    ///
    /// [`SendError::Closed`] with the command, if the machine is stopping or has ended.
    pub fn send(
        &self,
        command: M::Command,
    ) -> impl Future<Output = Result<(), SendError<M::Command>>> + Send {
        self.0.queue.send(command)
    }

    /// Queues a command if there is room now.
    ///
    /// # Errors
    ///
    /// The command comes back if the queue is full or closed.
    pub fn try_send(&self, command: M::Command) -> Result<(), SendError<M::Command>> {
        self.0.queue.try_send(command)
    }

    /// The latest state.
    pub fn state(&self) -> M::State {
        M::State::clone(&self.0.latest.get())
    }

    /// A watcher of the latest state.
    pub fn watch(&self) -> Watcher<M::State> {
        Watcher::new(self.0.latest.clone())
    }

    /// Closes the queue and drops the machine's work at its next await, with no completion hook and
    /// no restart. Accepted writes still settle, and a journal still gets the queued commands.
    pub fn abort(&self) {
        self.0.abort();
    }

    /// Waits until the machine has ended permanently. Every caller gets the same exit.
    ///
    /// It is cancel safe, and does not keep the machine running.
    pub fn completion(&self) -> impl Future<Output = Exit<M::State>> + Send + use<M> {
        let shared = self.0.clone();
        async move { shared.exit().await }
    }
}

impl<M: Machine> Clone for Handle<M> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<M: Machine> fmt::Debug for Handle<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle")
            .field("name", &self.0.name)
            .field("state", &self.0.latest.get())
            .finish()
    }
}

/// A machine that runs on its own. It is a [`Handle`] too, and dropping its last clone stops it.
#[must_use = "dropping this stops the machine"]
pub struct Spawned<M: Machine> {
    pub(super) handle: Handle<M>,
    pub(super) owner: Supervisor,
}

impl<M: Machine> Spawned<M> {
    /// Gives the machine its shutdown event, and aborts it if it has not ended within `budget`.
    ///
    /// This takes effect when it is called. Dropping the future undoes nothing.
    pub fn stop(&self, budget: Duration) -> impl Future<Output = Exit<M::State>> + Send + use<M> {
        let (shared, stopped) = (self.handle.0.clone(), self.owner.stop(budget));
        async move {
            stopped.await;
            // A machine that blocks its thread never sets its own exit, so set it here.
            shared.finish();
            shared.exit().await
        }
    }

    /// A handle that does not keep the machine running.
    pub fn handle(&self) -> Handle<M> {
        self.handle.clone()
    }
}

impl<M: Machine> Deref for Spawned<M> {
    type Target = Handle<M>;

    fn deref(&self) -> &Handle<M> {
        &self.handle
    }
}

impl<M: Machine> Clone for Spawned<M> {
    fn clone(&self) -> Self {
        Self {
            handle: self.handle(),
            owner: self.owner.clone(),
        }
    }
}

impl<M: Machine> fmt::Debug for Spawned<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Spawned").field(&self.handle).finish()
    }
}
