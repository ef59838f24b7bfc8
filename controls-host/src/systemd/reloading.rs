//! `RELOADING=1`, and the `READY=1` that answers it.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::reload::ledger::Progress;

/// What systemd knows of the reloads.
#[derive(Clone, Copy, Default)]
pub(super) struct Heard {
    signal: u64,
    awaits_ready: bool,
}

impl Heard {
    /// A reload that is over before the first `READY=1` is part of the start, and is not reported.
    pub(super) fn at_first_ready(progress: Option<Progress>) -> Self {
        let done = progress.filter(|progress| progress.is_done);
        Self {
            signal: done.map_or(0, |progress| progress.signal),
            awaits_ready: false,
        }
    }

    /// The lines of the next datagram, and what systemd knows once it has them.
    ///
    /// A signal during a reload is announced too, since it may be the one that systemd waits on.
    pub(super) fn next(self, progress: &Progress) -> Option<(String, Self)> {
        let signal = progress.signal;
        let awaits_ready = signal != self.signal;
        let lines = if awaits_ready {
            let micros = monotonic(progress.came_at).as_micros();
            format!("RELOADING=1\nMONOTONIC_USEC={micros}\n")
        } else if self.awaits_ready && progress.is_done {
            "READY=1\n".into()
        } else {
            return None;
        };
        let heard = Self {
            signal,
            awaits_ready,
        };
        Some((lines, heard))
    }
}

/// systemd ignores a reload from before it asked. The time of sending would let a delayed message
/// pass for the answer to a later request.
fn monotonic(instant: Instant) -> Duration {
    // In this order, the result is never too early.
    let age = instant.elapsed();
    let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
    now.saturating_sub(age)
}
