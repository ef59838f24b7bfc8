//! Limits on how many connections the port holds, and for how long.
//!
//! A full port turns out its longest-seated idle client instead of refusing the new one, since the
//! new one may be the probe that decides whether the process is killed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_lock::{Semaphore, SemaphoreGuardArc};
use controls_core::{Instant, Runtime};
use futures_lite::future::or;

const SEATS: usize = 128;
/// A connection is closed when it goes through one such period without a whole request.
const IDLE_PERIOD: Duration = Duration::from_secs(5);
/// How long a client may be quiet before a waiting one may take its seat.
const GRACE: Duration = Duration::from_millis(100);
/// How often a waiting client looks for someone to turn out.
const RETRY: Duration = Duration::from_millis(10);

/// Dropping this ends every connection.
pub(super) struct Seats {
    runtime: Runtime,
    free: Arc<Semaphore>,
    wanted: Arc<AtomicBool>,
    /// In order of arrival. Those who have left are swept out when the list is full.
    clients: Vec<Sighting>,
}

struct Client {
    /// Goes up when an answer is begun and again when it is made, so it is odd in between.
    steps: AtomicU64,
    /// Gets a permit when the client must go.
    dismissed: Semaphore,
}

impl Client {
    fn is_answering(&self) -> bool {
        self.steps.load(Relaxed) % 2 == 1
    }
}

/// What was last seen of a client. Looking only when the port is full keeps requests cheap.
struct Sighting {
    client: Weak<Client>,
    steps: u64,
    since: Instant,
}

impl Sighting {
    /// The client, if it has been quiet for the grace period.
    fn quiet_at(&mut self, now: Instant) -> Option<Arc<Client>> {
        let client = self.client.upgrade()?;
        let steps = client.steps.load(Relaxed);
        if steps != self.steps || client.is_answering() {
            (self.steps, self.since) = (steps, now);
        }
        (now - self.since >= GRACE).then_some(client)
    }
}

impl Seats {
    pub(super) fn new(runtime: Runtime) -> Self {
        Self {
            runtime,
            free: Arc::new(Semaphore::new(SEATS)),
            wanted: Arc::default(),
            clients: Vec::new(),
        }
    }

    pub(super) async fn take(&mut self) -> Seat {
        let permit = match self.free.try_acquire_arc() {
            Some(permit) => permit,
            None => {
                self.wanted.store(true, Relaxed);
                let room = Self::make_room(&self.runtime, &mut self.clients);
                let permit = or(self.free.acquire_arc(), room).await;
                self.wanted.store(false, Relaxed);
                permit
            }
        };
        let client = Arc::new(Client {
            steps: AtomicU64::new(0),
            dismissed: Semaphore::new(0),
        });
        if self.clients.len() >= 2 * SEATS {
            self.clients.retain(|seen| seen.client.strong_count() > 0);
        }
        self.clients.push(Sighting {
            client: Arc::downgrade(&client),
            steps: 0,
            since: self.runtime.now(),
        });
        Seat {
            client,
            runtime: self.runtime.clone(),
            wanted: self.wanted.clone(),
            _permit: permit,
        }
    }

    /// A busy client is not cut off, which could lose a request: its next answer asks it to leave.
    async fn make_room<Never>(runtime: &Runtime, clients: &mut [Sighting]) -> Never {
        loop {
            let now = runtime.now();
            if let Some(client) = clients.iter_mut().find_map(|seen| seen.quiet_at(now)) {
                client.dismissed.add_permits(1);
            }
            runtime.sleep(RETRY).await;
        }
    }

    /// Turns out every quiet client, for a port that may have run out of file descriptors.
    pub(super) fn dismiss_quiet(&mut self) {
        let now = self.runtime.now();
        for client in self
            .clients
            .iter_mut()
            .filter_map(|seen| seen.quiet_at(now))
        {
            client.dismissed.add_permits(1);
        }
    }

    /// Ends every connection, and waits until all are closed.
    pub(super) async fn clear(self) {
        let free = self.free.clone();
        drop(self);
        for _ in 0..SEATS {
            free.acquire().await.forget();
        }
    }
}

impl Drop for Seats {
    fn drop(&mut self) {
        for client in self.clients.iter().filter_map(|seen| seen.client.upgrade()) {
            client.dismissed.add_permits(1);
        }
    }
}

/// One connection's right to stay open. It is dropped after the socket.
pub(super) struct Seat {
    client: Arc<Client>,
    runtime: Runtime,
    wanted: Arc<AtomicBool>,
    _permit: SemaphoreGuardArc,
}

impl Seat {
    /// Makes an answer, during which the connection does not count as idle.
    pub(super) async fn answering<T>(&self, answer: impl Future<Output = T>) -> T {
        self.client.steps.fetch_add(1, Relaxed);
        let answer = answer.await;
        self.client.steps.fetch_add(1, Relaxed);
        answer
    }

    /// Whether another client is waiting for a seat.
    pub(super) fn is_wanted(&self) -> bool {
        self.wanted.load(Relaxed)
    }

    /// Resolves when the connection must close.
    pub(super) async fn lost(&self) {
        let dismissed = async { self.client.dismissed.acquire().await.forget() };
        or(dismissed, self.gone_idle()).await;
    }

    /// One timer for each period is far cheaper than one for each request.
    async fn gone_idle(&self) {
        loop {
            let before = self.client.steps.load(Relaxed);
            self.runtime.sleep(IDLE_PERIOD).await;
            if self.client.steps.load(Relaxed) == before && !self.client.is_answering() {
                return;
            }
        }
    }
}
