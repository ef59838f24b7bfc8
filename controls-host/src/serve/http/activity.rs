//! What a connection is doing, as its socket, its requests and its task tell each other.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::Relaxed};

use super::timeouts::{Run, Until};

pub(super) struct Activity {
    pub(super) run: Arc<Run>,
    /// The [`Busy`] guards, by how long a stop lets them go on.
    work: [Gauge; Until::ALL.len()],
    /// The guards that wait for the client to send or to read.
    waits: Gauge,
    /// How often some of a response has gone out, and how often HTTP/2 input has come in.
    sends: AtomicUsize,
    http2_reads: AtomicUsize,
    /// The [`Until`] of the latest response, whose end may wait in a buffer with no guard.
    latest: AtomicU8,
    /// Whether the client owes the rest of a request's headers, or its first request.
    pub(super) owes_headers: AtomicBool,
    pub(super) is_write_blocked: AtomicBool,
    pub(super) is_http2: AtomicBool,
    pub(super) has_tunnel: AtomicBool,
}

/// How many guards have been made, and how many dropped.
#[derive(Default)]
struct Gauge {
    begun: AtomicUsize,
    ended: AtomicUsize,
}

impl Gauge {
    fn is_open(&self) -> bool {
        self.ended.load(Relaxed) != self.begun.load(Relaxed)
    }

    fn changes(&self) -> usize {
        (self.begun.load(Relaxed)).wrapping_add(self.ended.load(Relaxed))
    }
}

/// A view of an [`Activity`] at one moment.
#[derive(Clone, Copy)]
pub(super) struct Snapshot {
    /// It changes whenever a request begins or ends, or some of a body moves.
    pub(super) progress: usize,
    /// It changes with any input of HTTP/2 after the first request, even a ping.
    pub(super) http2_reads: usize,
    /// How long a stop lets the most lasting of its work go on. `None` if it has none.
    pub(super) work: Option<Until>,
    pub(super) awaits_client: bool,
    pub(super) owes_headers: bool,
}

impl Activity {
    pub(super) fn new(run: Arc<Run>) -> Arc<Self> {
        Arc::new(Self {
            run,
            work: Default::default(),
            waits: Gauge::default(),
            sends: AtomicUsize::new(0),
            http2_reads: AtomicUsize::new(0),
            latest: AtomicU8::new(Until::Done as u8),
            owes_headers: AtomicBool::new(true),
            is_write_blocked: AtomicBool::new(false),
            is_http2: AtomicBool::new(false),
            has_tunnel: AtomicBool::new(false),
        })
    }

    pub(super) fn busy(self: &Arc<Self>, until: Until) -> Busy {
        self.work[until as usize].begun.fetch_add(1, Relaxed);
        Busy {
            activity: self.clone(),
            until,
            awaits_client: false,
        }
    }

    pub(super) fn has_read(&self) {
        if !self.is_http2.load(Relaxed) {
            // Bytes that come between two requests of HTTP/1 can only be the start of the next.
            if !self.work.iter().any(Gauge::is_open) {
                self.owes_headers.store(true, Relaxed);
            }
        } else if !self.owes_headers.load(Relaxed) {
            count(&self.http2_reads);
        }
    }

    pub(super) fn has_sent(&self) {
        count(&self.sends);
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let is_write_blocked = self.is_write_blocked.load(Relaxed);
        let open = (Until::ALL.into_iter()).rfind(|&until| self.work[until as usize].is_open());
        let latest = || Until::ALL[usize::from(self.latest.load(Relaxed))];
        let changes = self.work.iter().chain([&self.waits]).map(Gauge::changes);
        Snapshot {
            progress: changes.fold(self.sends.load(Relaxed), usize::wrapping_add),
            http2_reads: self.http2_reads.load(Relaxed),
            work: open.or_else(|| is_write_blocked.then(latest)),
            awaits_client: is_write_blocked || self.waits.is_open(),
            owes_headers: self.owes_headers.load(Relaxed),
        }
    }
}

/// Only one task at a time counts, so this needs no locked instruction.
fn count(counter: &AtomicUsize) {
    counter.store(counter.load(Relaxed).wrapping_add(1), Relaxed);
}

/// Keeps a connection from counting as idle.
pub(super) struct Busy {
    pub(super) activity: Arc<Activity>,
    until: Until,
    awaits_client: bool,
}

impl Busy {
    /// Turns a request's guard into that of its response.
    pub(super) fn into_response(self, until: Until) -> Self {
        self.activity.latest.store(until as u8, Relaxed);
        if until == self.until {
            self
        } else {
            self.activity.busy(until)
        }
    }

    /// A guard for a piece of this response, which waits for the client to take it.
    pub(super) fn for_chunk(&self) -> Self {
        let mut busy = self.activity.busy(self.until);
        busy.set_awaits_client(true);
        busy
    }

    pub(super) fn set_awaits_client(&mut self, awaits_client: bool) {
        if std::mem::replace(&mut self.awaits_client, awaits_client) != awaits_client {
            let Gauge { begun, ended } = &self.activity.waits;
            if awaits_client { begun } else { ended }.fetch_add(1, Relaxed);
        }
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.set_awaits_client(false);
        let work = &self.activity.work[self.until as usize];
        work.ended.fetch_add(1, Relaxed);
    }
}
