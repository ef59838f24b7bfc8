use std::fmt;
use std::future::{pending, poll_fn};
use std::sync::Arc;

use futures_lite::future::or;

use super::shared::Shared;
use crate::fsm::{Machine, Resumed, Suspend};
use crate::{Context, Instant, Runtime, StopReason};

/// What cut a wait short. The dispatch should return soon, so that the runner can handle it.
///
/// It is not an error type, so that `?` cannot turn a command into a failure of the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interrupt {
    /// A command is queued.
    Command,
    /// The machine has been cancelled, and has yet to get its shutdown event.
    Cancel,
}

/// What the runner gives a [`Handler`](crate::fsm::Handler): the time, and waits that can be
/// interrupted.
///
/// ```
/// use controls_core::fsm::{Directive, Machine, Suspend, Turn};
/// use std::time::Duration;
///
/// async fn back_off<M: Machine>(turn: &Turn<M>, retry: M::Event) -> Directive<M::Event> {
///     match turn.suspend(Suspend::until(turn.now() + Duration::from_secs(1))).await {
///         Ok(_) => Directive::Transition(retry),
///         Err(_) => Directive::Continue, // a command or a cancel is waiting
///     }
/// }
/// ```
pub struct Turn<M: Machine> {
    pub(super) shared: Arc<Shared<M>>,
    pub(super) cx: Context,
    /// The machine has had its shutdown event, so the cancel no longer interrupts its waits.
    pub(super) shutdown_delivered: bool,
}

impl<M: Machine> Turn<M> {
    /// The context of the unit that the machine runs as.
    pub fn context(&self) -> &Context {
        &self.cx
    }

    /// The machine's runtime.
    pub fn runtime(&self) -> &Runtime {
        self.cx.runtime()
    }

    /// The current time.
    pub fn now(&self) -> Instant {
        self.runtime().now()
    }

    /// Suspends the machine. It is cancel safe.
    ///
    /// # Errors
    ///
    /// A command or a cancel came first.
    pub async fn suspend(&self, suspend: Suspend) -> Result<Resumed, Interrupt> {
        self.interruptible(suspend.wait(self.runtime())).await
    }

    /// Awaits `future`, which is polled at least once, and is dropped if it is interrupted.
    ///
    /// It takes no command from the queue, so it is as cancel safe as `future` is.
    ///
    /// # Errors
    ///
    /// A command or a cancel came first.
    pub async fn interruptible<F: IntoFuture>(&self, future: F) -> Result<F::Output, Interrupt> {
        let future = future.into_future();
        or(async { Ok(future.await) }, async {
            Err(self.interrupt().await)
        })
        .await
    }

    /// Like [`interruptible`](Self::interruptible), but only a cancel cuts it short.
    ///
    /// It is as cancel safe as `future` is.
    pub async fn cancellable<F: IntoFuture>(&self, future: F) -> Option<F::Output> {
        let future = future.into_future();
        let cancel = async {
            self.wait_for_pending_cancel().await;
            None
        };
        or(async { Some(future.await) }, cancel).await
    }

    /// The reason for a cancel that the machine has not yet had a shutdown event for.
    pub(super) fn pending_cancel(&self) -> Option<StopReason> {
        self.cx.stop_reason().filter(|_| !self.shutdown_delivered)
    }

    async fn wait_for_pending_cancel(&self) {
        if self.shutdown_delivered {
            pending().await
        } else {
            self.cx.cancelled().await
        }
    }

    async fn interrupt(&self) -> Interrupt {
        let cancel = async {
            self.wait_for_pending_cancel().await;
            Interrupt::Cancel
        };
        or(
            cancel,
            poll_fn(|cx| {
                self.shared
                    .queue
                    .poll_not_empty(cx)
                    .map(|()| Interrupt::Command)
            }),
        )
        .await
    }
}

impl<M: Machine> fmt::Debug for Turn<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Turn").field(&self.cx).finish()
    }
}
