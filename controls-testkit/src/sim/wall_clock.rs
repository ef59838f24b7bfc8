//! A wall clock that moves with virtual time, and that a test can set.

use std::time::{Duration, SystemTime};

use async_channel::{Receiver, Sender};
use controls_core::Instant;

/// Midnight UTC on 1 January 2025. A fixed date makes runs repeat.
const DEFAULT_TIME: Duration = Duration::from_secs(1_735_689_600);

/// One setting of the clock. Dropping it wakes those who wait for a jump.
pub(super) struct WallClock {
    time: SystemTime,
    set_at: Instant,
    /// Nothing is sent: the channel only closes.
    channel: (Sender<()>, Receiver<()>),
}

impl WallClock {
    pub(super) fn new(time: SystemTime, set_at: Instant) -> Self {
        Self {
            time,
            set_at,
            channel: async_channel::bounded(1),
        }
    }

    pub(super) fn at(&self, now: Instant) -> SystemTime {
        self.time + (now - self.set_at)
    }

    pub(super) fn replaced(&self) -> impl Future<Output = ()> + use<> {
        let closed = self.channel.1.clone();
        async move { _ = closed.recv().await }
    }
}

impl Default for WallClock {
    fn default() -> Self {
        Self::new(SystemTime::UNIX_EPOCH + DEFAULT_TIME, Instant::ORIGIN)
    }
}
