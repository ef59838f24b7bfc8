//! Limits on how many connections the port holds, and for how long.
//!
//! A full port evicts its oldest idle client instead of refusing the new one, since the new one may
//! be the probe that decides whether the process is killed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_lock::{Semaphore, SemaphoreGuardArc};
use controls_core::{Instant, Runtime};
use futures_lite::future::or;

const MAX_CONNECTIONS: usize = 128;
/// A connection is closed when it goes through one such period without a whole request.
const IDLE_PERIOD: Duration = Duration::from_secs(5);
/// How long a client must be idle before it can be evicted for a waiting one.
const EVICT_AFTER: Duration = Duration::from_millis(100);
/// How often a full port looks for an idle client to evict.
const RETRY: Duration = Duration::from_millis(10);

/// Hands out a permit for each connection. Dropping it closes every connection.
pub(super) struct ConnectionLimiter {
    runtime: Runtime,
    free: Arc<Semaphore>,
    has_waiter: Arc<AtomicBool>,
    /// The clients in order of arrival. Those that have left are removed when the list is full.
    clients: Vec<LastActivity>,
}

struct Client {
    /// Incremented at the start and at the end of each response, so it is odd while one is being
    /// made.
    activity: AtomicU64,
    /// Gets a permit when the connection must close.
    evicted: Semaphore,
}

impl Client {
    fn is_answering(&self) -> bool {
        self.activity.load(Relaxed) % 2 == 1
    }
}

/// A client's activity when it was last checked. Checking only when the port is full keeps requests
/// cheap.
struct LastActivity {
    client: Weak<Client>,
    activity: u64,
    since: Instant,
}

impl LastActivity {
    /// The client, if it has been idle for `EVICT_AFTER`.
    fn idle_at(&mut self, now: Instant) -> Option<Arc<Client>> {
        let client = self.client.upgrade()?;
        let activity = client.activity.load(Relaxed);
        if activity != self.activity || client.is_answering() {
            (self.activity, self.since) = (activity, now);
        }
        (now - self.since >= EVICT_AFTER).then_some(client)
    }
}

impl ConnectionLimiter {
    pub(super) fn new(runtime: Runtime) -> Self {
        Self {
            runtime,
            free: Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            has_waiter: Arc::default(),
            clients: Vec::new(),
        }
    }

    pub(super) async fn acquire(&mut self) -> ConnectionPermit {
        let permit = match self.free.try_acquire_arc() {
            Some(permit) => permit,
            None => {
                self.has_waiter.store(true, Relaxed);
                let evicting = Self::evict_until_dropped(&self.runtime, &mut self.clients);
                let permit = or(self.free.acquire_arc(), evicting).await;
                self.has_waiter.store(false, Relaxed);
                permit
            }
        };
        let client = Arc::new(Client {
            activity: AtomicU64::new(0),
            evicted: Semaphore::new(0),
        });
        if self.clients.len() >= 2 * MAX_CONNECTIONS {
            self.clients.retain(|seen| seen.client.strong_count() > 0);
        }
        self.clients.push(LastActivity {
            client: Arc::downgrade(&client),
            activity: 0,
            since: self.runtime.now(),
        });
        ConnectionPermit {
            client,
            runtime: self.runtime.clone(),
            has_waiter: self.has_waiter.clone(),
            _permit: permit,
        }
    }

    /// Keeps evicting idle clients. Closing a busy one could lose a request, so its next response
    /// carries `Connection: close` instead.
    async fn evict_until_dropped<Never>(runtime: &Runtime, clients: &mut [LastActivity]) -> Never {
        loop {
            let now = runtime.now();
            if let Some(client) = clients.iter_mut().find_map(|seen| seen.idle_at(now)) {
                client.evicted.add_permits(1);
            }
            runtime.sleep(RETRY).await;
        }
    }

    /// Evicts every idle client, for a port that may have run out of file descriptors.
    pub(super) fn evict_idle(&mut self) {
        let now = self.runtime.now();
        for client in self.clients.iter_mut().filter_map(|seen| seen.idle_at(now)) {
            client.evicted.add_permits(1);
        }
    }

    /// Ends every connection, and waits until all are closed.
    pub(super) async fn close_all(self) {
        let free = self.free.clone();
        drop(self);
        for _ in 0..MAX_CONNECTIONS {
            free.acquire().await.forget();
        }
    }
}

impl Drop for ConnectionLimiter {
    fn drop(&mut self) {
        for client in self.clients.iter().filter_map(|seen| seen.client.upgrade()) {
            client.evicted.add_permits(1);
        }
    }
}

/// Allows one connection to stay open. It is dropped after the socket, so a free permit means a
/// closed socket.
pub(super) struct ConnectionPermit {
    client: Arc<Client>,
    runtime: Runtime,
    has_waiter: Arc<AtomicBool>,
    _permit: SemaphoreGuardArc,
}

impl ConnectionPermit {
    /// Makes an answer, during which the connection does not count as idle.
    pub(super) async fn answering<T>(&self, answer: impl Future<Output = T>) -> T {
        self.client.activity.fetch_add(1, Relaxed);
        let answer = answer.await;
        self.client.activity.fetch_add(1, Relaxed);
        answer
    }

    /// Whether another client is waiting for a permit.
    pub(super) fn has_waiter(&self) -> bool {
        self.has_waiter.load(Relaxed)
    }

    /// Resolves when the connection must close.
    pub(super) async fn revoked(&self) {
        let evicted = async { self.client.evicted.acquire().await.forget() };
        or(evicted, self.idle_timeout()).await;
    }

    /// Resolves after a whole period with no request. One timer for each period is far cheaper than
    /// one for each request.
    async fn idle_timeout(&self) {
        loop {
            let before = self.client.activity.load(Relaxed);
            self.runtime.sleep(IDLE_PERIOD).await;
            if self.client.activity.load(Relaxed) == before && !self.client.is_answering() {
                return;
            }
        }
    }
}
