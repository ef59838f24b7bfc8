use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{AdmissionGate, Ticket, Verdict};
use crate::fsm::validate::require;
use crate::fsm::{Notifier, Suspend};
use crate::policy::SlidingWindow;
use crate::support::lock;
use crate::{Error, Instant};

/// A gate that admits at most so many attempts in any period, and pauses the rest.
///
/// The window slides, so the limit holds wherever the period is taken to begin. A whole period's
/// attempts may start at once; for even spacing, allow one in a shorter period. An attempt counts
/// however it ends. Clones share one limit, and must be used on one runtime.
///
/// ```
/// use controls_core::Instant;
/// use controls_core::fsm::{AdmissionGate, RateLimiter, Verdict};
/// use std::time::Duration;
///
/// let limiter = RateLimiter::new(1, Duration::from_secs(1))?;
/// assert!(matches!(limiter.admit(Instant::ORIGIN), Verdict::Admit(_)));
/// assert!(matches!(limiter.admit(Instant::ORIGIN), Verdict::Pause(_)));
/// # Ok::<(), controls_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RateLimiter {
    attempts: usize,
    period: Duration,
    window: Arc<Mutex<SlidingWindow>>,
    refunded: Notifier,
}

impl RateLimiter {
    /// Allows `attempts` in any `period`.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidPolicy`] if either is zero.
    pub fn new(attempts: usize, period: Duration) -> Result<Self, Error> {
        const NAME: &str = "rate limiter";
        require(attempts > 0, NAME, "it must allow at least 1 attempt")?;
        require(!period.is_zero(), NAME, "the period must be above zero")?;
        Ok(Self {
            attempts,
            period,
            window: Arc::default(),
            refunded: Notifier::new(),
        })
    }
}

impl AdmissionGate for RateLimiter {
    fn admit(&self, now: Instant) -> Verdict {
        let mut window = lock(&self.window);
        let room_at = window.room_from(self.attempts);
        if now < room_at {
            return Verdict::Pause(Suspend::notified_or_at(&self.refunded, room_at));
        }
        let expiry = window.record(now, self.period);
        Verdict::Admit(Ticket(expiry.as_nanos()))
    }

    fn withdraw(&self, ticket: Ticket, _: Instant) {
        lock(&self.window).remove(Instant::from_nanos(ticket.0));
        self.refunded.notify();
    }
}
