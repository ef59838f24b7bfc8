//! What a connection is doing, as its socket, its requests and its task tell each other.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::timeouts::Run;

pub(super) struct Activity {
    pub(super) run: Arc<Run>,
    /// How many [`Busy`] guards have been made, and how many dropped.
    begun: AtomicUsize,
    ended: AtomicUsize,
    /// Whether the client owes the rest of a request's headers, or its first request.
    pub(super) owes_headers: AtomicBool,
    pub(super) is_write_blocked: AtomicBool,
    pub(super) is_http2: AtomicBool,
}

/// A view of an [`Activity`] at one moment.
#[derive(Clone, Copy)]
pub(super) struct Snapshot {
    /// It changes whenever a request begins or ends.
    pub(super) progress: usize,
    pub(super) is_busy: bool,
    pub(super) owes_headers: bool,
}

impl Activity {
    pub(super) fn new(run: Arc<Run>) -> Arc<Self> {
        Arc::new(Self {
            run,
            begun: AtomicUsize::new(0),
            ended: AtomicUsize::new(0),
            owes_headers: AtomicBool::new(true),
            is_write_blocked: AtomicBool::new(false),
            is_http2: AtomicBool::new(false),
        })
    }

    pub(super) fn busy(self: &Arc<Self>) -> Busy {
        self.begun.fetch_add(1, Relaxed);
        Busy(self.clone())
    }

    /// Bytes that come between two requests of HTTP/1 can only be the start of the next.
    pub(super) fn has_read(&self) {
        if !self.is_http2.load(Relaxed) && self.ended.load(Relaxed) == self.begun.load(Relaxed) {
            self.owes_headers.store(true, Relaxed);
        }
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let (ended, begun) = (self.ended.load(Relaxed), self.begun.load(Relaxed));
        Snapshot {
            progress: begun.wrapping_add(ended),
            is_busy: begun != ended || self.is_write_blocked.load(Relaxed),
            owes_headers: self.owes_headers.load(Relaxed),
        }
    }
}

/// Keeps a connection from counting as idle.
pub(super) struct Busy(pub(super) Arc<Activity>);

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.ended.fetch_add(1, Relaxed);
    }
}
