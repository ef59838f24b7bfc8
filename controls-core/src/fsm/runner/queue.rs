//! The bounded queue of commands. Unlike a channel it opens again for each run, and can be waited on
//! without taking from it.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::sync::Mutex;
use std::task::{self, Poll, Waker};

use event_listener::Event;

use super::lock;

/// A command that was not accepted. It comes back to its sender.
#[derive(Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum SendError<C> {
    /// There is no room at the moment, or the machine has not started.
    #[error("the machine's queue has no room")]
    Full(C),
    /// The machine is stopping or has ended.
    #[error("the machine's queue is closed")]
    Closed(C),
}

impl<C> SendError<C> {
    /// The command.
    pub fn into_command(self) -> C {
        let (Self::Full(command) | Self::Closed(command)) = self;
        command
    }
}

impl<C> fmt::Debug for SendError<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if matches!(self, Self::Full(_)) {
            "Full(..)"
        } else {
            "Closed(..)"
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Door {
    /// No run has begun that could answer for a command.
    NotYetOpen,
    Open,
    /// Until the next run.
    Closed,
    ClosedForGood,
}

pub(super) struct Queue<C> {
    capacity: usize,
    inner: Mutex<Inner<C>>,
    room: Event,
}

struct Inner<C> {
    commands: VecDeque<C>,
    door: Door,
    accepted: u64,
    receiver: Option<Waker>,
    /// Senders that listen for room and have not been told of any.
    waiting_senders: usize,
}

impl<C> Queue<C> {
    pub(super) fn new(capacity: usize) -> Self {
        let inner = Inner {
            commands: VecDeque::new(),
            door: Door::NotYetOpen,
            accepted: 0,
            receiver: None,
            waiting_senders: 0,
        };
        Self {
            capacity,
            inner: Mutex::new(inner),
            room: Event::new(),
        }
    }

    pub(super) fn offer(&self, command: C, is_listening: bool) -> Result<(), SendError<C>> {
        let mut inner = lock(&self.inner);
        if inner.door >= Door::Closed {
            return Err(SendError::Closed(command));
        }
        if inner.door == Door::NotYetOpen || inner.commands.len() >= self.capacity {
            inner.waiting_senders += usize::from(is_listening);
            return Err(SendError::Full(command));
        }
        inner.commands.push_back(command);
        inner.accepted += 1;
        let receiver = inner.receiver.take();
        drop(inner);
        receiver.into_iter().for_each(Waker::wake);
        Ok(())
    }

    pub(super) async fn send(&self, mut command: C) -> Result<(), SendError<C>> {
        let mut listener = None;
        loop {
            command = match self.offer(command, listener.is_some()) {
                Err(SendError::Full(command)) => command,
                settled => return settled,
            };
            match listener.take() {
                None => listener = Some(self.room.listen()),
                Some(listener) => listener.await,
            }
        }
    }

    /// The oldest command, or else whether the queue is closed.
    pub(super) fn pop(&self) -> Result<C, Door> {
        let mut inner = lock(&self.inner);
        let command = inner.commands.pop_front().ok_or(inner.door)?;
        if inner.waiting_senders > 0 {
            inner.waiting_senders -= 1;
            drop(inner);
            self.room.notify_additional(1);
        }
        Ok(command)
    }

    /// Undoes a `pop`.
    pub(super) fn put_back(&self, command: C) {
        lock(&self.inner).commands.push_front(command);
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.inner).commands.is_empty()
    }

    pub(super) fn len(&self) -> usize {
        lock(&self.inner).commands.len()
    }

    /// Ready while there is a command.
    pub(super) fn poll_command(&self, cx: &task::Context<'_>) -> Poll<()> {
        let waker = cx.waker().clone();
        let mut inner = lock(&self.inner);
        if !inner.commands.is_empty() {
            return Poll::Ready(());
        }
        let former = inner.receiver.replace(waker);
        drop(inner);
        drop(former);
        Poll::Pending
    }

    /// Gives the thread up until the task is woken, unless there is a command. Returns whether it did.
    pub(super) async fn wait_for_wake(&self) -> bool {
        let mut has_waited = false;
        poll_fn(|cx| match std::mem::replace(&mut has_waited, true) {
            true => Poll::Ready(true),
            false => self.poll_command(cx).map(|()| false),
        })
        .await
    }

    pub(super) fn set_door(&self, door: Door) {
        let mut inner = lock(&self.inner);
        if inner.door != door && inner.door != Door::ClosedForGood {
            (inner.door, inner.waiting_senders) = (door, 0);
            drop(inner);
            self.room.notify(usize::MAX);
        }
    }

    /// Closes the queue for good. Returns what was left in it, and how many it ever accepted.
    pub(super) fn empty_out(&self) -> (VecDeque<C>, u64) {
        self.set_door(Door::ClosedForGood);
        let mut inner = lock(&self.inner);
        (std::mem::take(&mut inner.commands), inner.accepted)
    }
}
