//! `RELOADING=1`, and the `READY=1` that answers it.

use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::reload::tracker::Progress;

/// What systemd has been told about reloads.
#[derive(Clone, Copy, Default)]
pub(super) struct Notified {
    signal: u64,
    awaits_ready: bool,
}

impl Notified {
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
            let micros = monotonic(progress.received_at).as_micros();
            format!("RELOADING=1\nMONOTONIC_USEC={micros}\n")
        } else if self.awaits_ready && progress.is_done {
            "READY=1\n".into()
        } else {
            return None;
        };
        let notified = Self {
            signal,
            awaits_ready,
        };
        Some((lines, notified))
    }
}

/// Converts the time of a signal to `CLOCK_MONOTONIC`. systemd ignores a reload that began before
/// it asked for one. Using the time of sending would make a delayed message look like the answer to
/// a later request.
fn monotonic(instant: Instant) -> Duration {
    // The age is read before the clock, so that the result is never too early.
    let age = instant.elapsed();
    let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
    now.saturating_sub(age)
}
