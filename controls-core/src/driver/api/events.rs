use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll};

use event_listener::EventListener;
use futures_core::Stream;

use crate::driver::owner::{Backlog, EventQueue, Owner, Subscriber, subscribe};
use crate::driver::sync::{Mutex, poll_event};
use crate::machines::reports::Event;

/// The lifecycle events of an owner and of everything beneath it, from the moment of subscribing.
///
/// Each owner's events come in order. The queue is bounded: when it is full, newer events are
/// counted in [`missed`](Self::missed), and supervision never waits.
///
/// ```
/// async fn print_events(supervisor: &controls_core::Supervisor) {
///     let mut events = supervisor.events();
///     while let Some(event) = events.recv().await {
///         println!("{}: {:?}", event.name, event.kind);
///     }
/// }
/// ```
#[must_use = "the subscription ends when this is dropped"]
pub struct Events {
    owner: Arc<Owner>,
    queue: Arc<EventQueue>,
    listener: Option<EventListener>,
}

impl Events {
    pub(super) fn new(owner: &Arc<Owner>, capacity: usize) -> Self {
        let queue = Arc::new(EventQueue {
            capacity,
            backlog: Mutex::default(),
            changed: event_listener::Event::new(),
        });
        subscribe(owner, &[Subscriber::Queue(queue.clone())]);
        Self {
            owner: owner.clone(),
            queue,
            listener: None,
        }
    }

    /// Waits for the next event. `None` once the owner has stopped and all have been read.
    ///
    /// It is cancel safe.
    pub async fn recv(&mut self) -> Option<Event> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }

    /// The next event, if one is waiting.
    pub fn try_recv(&mut self) -> Option<Event> {
        self.queue.backlog.lock().events.pop_front()
    }

    /// How many events have found the queue full.
    pub fn missed(&self) -> u64 {
        self.queue.backlog.lock().missed
    }
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<Event>> {
        let Self {
            owner,
            queue,
            listener,
        } = self.get_mut();
        let pop = || queue.backlog.lock().events.pop_front();
        poll_event(&queue.changed, listener, cx, || {
            pop().map(Some).or_else(|| {
                let done = owner.lock().is_torn_down;
                done.then(pop)
            })
        })
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        let closed = Backlog {
            is_closed: true,
            ..Backlog::default()
        };
        let unread = std::mem::replace(&mut *self.queue.backlog.lock(), closed);
        self.owner.runtime.discard(unread);
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events")
            .field("missed", &self.missed())
            .finish_non_exhaustive()
    }
}
