//! Decides when to close a connection, and when a stop ends the streams on it.

use std::sync::OnceLock;
use std::time::Duration;

use controls_core::{Context, Instant};
use futures_lite::future::or;

use super::activity::Snapshot;

/// How long a stop with no deadline lets streams and stalled bodies go on.
const LONGEST_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub(super) struct Timeouts {
    pub(super) header: Duration,
    pub(super) idle: Duration,
    pub(super) grace: Duration,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            header: Duration::from_secs(30),
            idle: Duration::from_secs(15 * 60),
            grace: Duration::from_millis(500),
        }
    }
}

/// What all the connections of one run share. It does not keep the run from ending.
pub(super) struct Run {
    pub(super) cx: Context,
    pub(super) timeouts: Timeouts,
    stop: OnceLock<StopTimes>,
}

#[derive(Clone, Copy)]
pub(super) struct StopTimes {
    pub(super) grace: Duration,
    pub(super) grace_ends: Instant,
    pub(super) halfway: Instant,
}

/// How long a stop lets some work go on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Until {
    Grace,
    Halfway,
    Done,
}

impl Until {
    /// From the shortest to the longest.
    pub(super) const ALL: [Self; 3] = [Self::Grace, Self::Halfway, Self::Done];

    /// A client reopens an event stream that it has asked for with `GET`. Any other is the answer to
    /// one request, such as a model's completion, so it gets time to finish.
    pub(super) fn of_event_stream(is_get: bool) -> Self {
        if is_get { Self::Grace } else { Self::Halfway }
    }
}

impl StopTimes {
    pub(super) fn end_of(self, until: Until) -> Instant {
        match until {
            Until::Grace => self.grace_ends,
            Until::Halfway => self.halfway,
            Until::Done => Instant::NEVER,
        }
    }
}

impl Run {
    pub(super) fn new(cx: Context, timeouts: Timeouts) -> Self {
        Self {
            cx,
            timeouts,
            stop: OnceLock::new(),
        }
    }

    /// `None` before the cancel.
    pub(super) fn stop_times(&self) -> Option<StopTimes> {
        let plan = || {
            let now = self.cx.runtime().now();
            let left = self.cx.deadline().map(|deadline| deadline - now);
            let grace = left.map_or(self.timeouts.grace, |left| {
                self.timeouts.grace.min(left / 4)
            });
            let patience = left.map_or(LONGEST_PATIENCE, |left| left / 2);
            StopTimes {
                grace,
                grace_ends: now + grace,
                halfway: now + patience,
            }
        };
        self.cx.is_cancelled().then(|| *self.stop.get_or_init(plan))
    }

    pub(super) async fn stopping(&self) -> StopTimes {
        loop {
            match self.stop_times() {
                Some(times) => return times,
                None => self.cx.cancelled().await,
            }
        }
    }

    /// Waits for the grace, which a stop may shorten.
    pub(super) async fn grace(&self) {
        let at_a_stop = async { self.cx.sleep(self.stopping().await.grace).await };
        or(self.cx.sleep(self.timeouts.grace), at_a_stop).await;
    }

    /// How long a closing connection waits for a client that keeps on sending.
    pub(super) fn longest_linger(&self) -> Duration {
        self.timeouts.idle.max(LONGEST_PATIENCE)
    }

    /// Whether a stop has come to the end of its patience with some work.
    fn has_ended(&self, until: Until) -> bool {
        self.stop_times()
            .is_some_and(|stop| stop.end_of(until) <= self.cx.runtime().now())
    }
}

/// The one time limit that a connection has at a time.
///
/// A request does not set a timer. The limit looks back when it passes, and has been exceeded if
/// the connection has made no progress since it was set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Limit {
    pub(super) kind: LimitKind,
    pub(super) length: Duration,
    progress: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LimitKind {
    Header,
    Idle,
    Grace,
}

impl LimitKind {
    fn progress(self, now: Snapshot) -> usize {
        match self {
            // Window updates are the only sign that a client still reads what the system has buffered.
            Self::Grace => now.progress.wrapping_add(now.http2_reads),
            Self::Header | Self::Idle => now.progress,
        }
    }
}

impl Limit {
    /// The limit that fits a connection now. `grace` is `Some` during a stop.
    pub(super) fn fitting(now: Snapshot, timeouts: &Timeouts, grace: Option<Duration>) -> Self {
        let (kind, length) = match grace {
            // A zero grace would make a busy connection spin.
            Some(grace) => (LimitKind::Grace, grace.max(Duration::from_millis(1))),
            None if now.owes_headers && !now.awaits_client => (LimitKind::Header, timeouts.header),
            None => (LimitKind::Idle, timeouts.idle),
        };
        Self {
            kind,
            length,
            progress: kind.progress(now),
        }
    }

    /// Whether `fitting` must replace this limit before it has passed.
    pub(super) fn yields_to(self, fitting: Self) -> bool {
        match fitting.kind {
            LimitKind::Grace => self.kind != LimitKind::Grace,
            LimitKind::Header => self != fitting,
            LimitKind::Idle => fitting.length < self.length && self.kind != LimitKind::Idle,
        }
    }

    pub(super) fn is_exceeded(self, now: Snapshot, run: &Run) -> bool {
        if self.kind.progress(now) != self.progress {
            return false;
        }
        match (now.work, self.kind) {
            (None, _) => true,
            (Some(_), LimitKind::Header) => false,
            (Some(_), LimitKind::Idle) => now.awaits_client,
            // A stream cannot be ended properly while its client does not read.
            (Some(until), LimitKind::Grace) => now.awaits_client && run.has_ended(until),
        }
    }
}
