//! The bounded queue for a runner's commands and a publisher's writes.
//!
//! It has many senders and one receiver. Unlike a channel it can be reopened after a close, and the
//! receiver can wait for an item without taking it.
//!
//! A send and a pop each take one lock, and wake a task only if one is waiting.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::sync::{Mutex, MutexGuard};
use std::task::{self, Poll, Waker};

use event_listener::Event;

use crate::support::lock;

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

/// Whether a queue accepts items. Items that are already queued can be popped in any status.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    /// Senders wait, as if the queue were full.
    NotYetOpen,
    Open,
    /// Senders are refused until the queue is reopened.
    Closed,
    PermanentlyClosed,
}

pub(super) struct Queue<T> {
    capacity: usize,
    inner: Mutex<Inner<T>>,
    /// Notified when a slot is freed or the status changes.
    room: Event,
}

struct Inner<T> {
    items: VecDeque<T>,
    /// Popped items that still count against the capacity.
    in_flight: usize,
    status: Status,
    accepted: u64,
    receiver: Option<Waker>,
    /// Senders that listen on `room` and have not been notified. A cancelled send stays counted,
    /// which costs one needless notification.
    waiting_senders: usize,
}

impl<T> Inner<T> {
    /// The error for a send that cannot be accepted now. It is separate to keep `push` short.
    #[cold]
    fn refuse<V>(&mut self, value: V, is_listening: bool) -> SendError<V> {
        match self.status {
            Status::Open | Status::NotYetOpen => {
                self.waiting_senders += usize::from(is_listening);
                SendError::Full(value)
            }
            Status::Closed | Status::PermanentlyClosed => SendError::Closed(value),
        }
    }
}

impl<T> Queue<T> {
    pub(super) fn new(capacity: usize) -> Self {
        let inner = Inner {
            items: VecDeque::new(),
            in_flight: 0,
            status: Status::NotYetOpen,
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

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(super) fn len(&self) -> usize {
        lock(&self.inner).items.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.inner).items.is_empty()
    }

    pub(super) fn try_send(&self, item: T) -> Result<(), SendError<T>> {
        self.try_send_with(item, |item| (item, ()))
    }

    pub(super) fn send(&self, item: T) -> impl Future<Output = Result<(), SendError<T>>> {
        self.send_with(item, |item| (item, ()))
    }

    /// If there is room, `accept` turns `value` into the item to queue and the result to return.
    ///
    /// `accept` runs under the lock, so its calls are in queue order. It must not run user code.
    pub(super) fn try_send_with<V, R>(
        &self,
        value: V,
        accept: impl FnOnce(V) -> (T, R),
    ) -> Result<R, SendError<V>> {
        self.push(value, accept, false)
    }

    /// Like [`try_send_with`](Self::try_send_with), but waits for room.
    pub(super) async fn send_with<V, R>(
        &self,
        mut value: V,
        accept: impl Fn(V) -> (T, R),
    ) -> Result<R, SendError<V>> {
        // This is not `wait_until`, since `push` must know whether the sender is listening.
        let mut listener = None;
        loop {
            value = match self.push(value, &accept, listener.is_some()) {
                Err(SendError::Full(value)) => value,
                result => return result,
            };
            match listener.take() {
                None => listener = Some(self.room.listen()),
                Some(listener) => listener.await,
            }
        }
    }

    // Without this hint the call stays out of line, and a command takes a tenth more instructions.
    #[inline]
    fn push<V, R>(
        &self,
        value: V,
        accept: impl FnOnce(V) -> (T, R),
        is_listening: bool,
    ) -> Result<R, SendError<V>> {
        let mut inner = lock(&self.inner);
        if inner.status != Status::Open || inner.items.len() + inner.in_flight >= self.capacity {
            return Err(inner.refuse(value, is_listening));
        }
        let (item, result) = accept(value);
        inner.items.push_back(item);
        inner.accepted += 1;
        let receiver = inner.receiver.take();
        drop(inner);
        if let Some(receiver) = receiver {
            receiver.wake();
        }
        Ok(result)
    }

    /// Takes the oldest item and frees its slot. An empty queue returns its status.
    pub(super) fn pop(&self) -> Result<T, Status> {
        let mut inner = lock(&self.inner);
        let item = inner.items.pop_front().ok_or(inner.status)?;
        self.notify_one_sender(inner);
        Ok(item)
    }

    /// Takes the oldest item, whose slot stays in use until [`free_slot`](Self::free_slot).
    ///
    /// It wakes nobody, so the caller may hold a lock.
    pub(super) fn pop_in_flight(&self) -> Option<T> {
        let mut inner = lock(&self.inner);
        let item = inner.items.pop_front()?;
        inner.in_flight += 1;
        Some(item)
    }

    pub(super) fn free_slot(&self) {
        let mut inner = lock(&self.inner);
        inner.in_flight -= 1;
        self.notify_one_sender(inner);
    }

    /// Consumes the guard, because a waker must not run under the lock.
    fn notify_one_sender(&self, mut inner: MutexGuard<'_, Inner<T>>) {
        if inner.waiting_senders > 0 {
            inner.waiting_senders -= 1;
            drop(inner);
            self.room.notify_additional(1);
        }
    }

    /// Undoes a [`pop`](Self::pop), even if the queue has since been filled or closed.
    pub(super) fn push_front(&self, item: T) {
        lock(&self.inner).items.push_front(item);
    }

    /// Ready while the queue has an item.
    pub(super) fn poll_not_empty(&self, cx: &task::Context<'_>) -> Poll<()> {
        let waker = cx.waker().clone();
        let mut inner = lock(&self.inner);
        if !inner.items.is_empty() {
            return Poll::Ready(());
        }
        let previous = inner.receiver.replace(waker);
        drop(inner);
        drop(previous);
        Poll::Pending
    }

    /// If the queue is empty, waits until the task is woken for any reason. Returns whether it waited.
    pub(super) async fn wait_for_wake(&self) -> bool {
        let mut has_waited = false;
        poll_fn(|cx| match std::mem::replace(&mut has_waited, true) {
            true => Poll::Ready(true),
            false => self.poll_not_empty(cx).map(|()| false),
        })
        .await
    }

    /// Does nothing if the queue is permanently closed.
    pub(super) fn open(&self) {
        self.set_status(Status::Open);
    }

    pub(super) fn close(&self) {
        self.set_status(Status::Closed);
    }

    pub(super) fn close_permanently(&self) {
        self.set_status(Status::PermanentlyClosed);
    }

    /// Closes the queue permanently. Returns its items, and how many it ever accepted.
    pub(super) fn close_and_drain(&self) -> (VecDeque<T>, u64) {
        self.close_permanently();
        let mut inner = lock(&self.inner);
        (std::mem::take(&mut inner.items), inner.accepted)
    }

    fn set_status(&self, status: Status) {
        let mut inner = lock(&self.inner);
        if inner.status != status && inner.status != Status::PermanentlyClosed {
            (inner.status, inner.waiting_senders) = (status, 0);
            drop(inner);
            self.room.notify(usize::MAX);
        }
    }
}
