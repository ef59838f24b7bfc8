//! Gates in front of a machine's inbound commands.

use std::time::Duration;

use crate::{Instant, Runtime};

/// What a [`SignalGate`] wants done with a signal.
///
/// Decisions are ordered by precedence, so the `max` of several is their joint decision: the longest
/// pause wins, then suppress.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum SignalDecision {
    /// Deliver it.
    #[default]
    Continue,
    /// Drop it undelivered.
    Suppress,
    /// Hold it for this long, and then ask again.
    Pause(Duration),
}

/// Decides whether an inbound signal continues, pauses or is suppressed.
///
/// A closure is a gate, and so is a pair of gates, which decides as [`SignalDecision`] describes.
///
/// ```
/// use controls_core::Instant;
/// use controls_core::fsm::{SignalDecision, SignalGate};
/// use std::time::Duration;
///
/// let opens = Instant::ORIGIN + Duration::from_secs(3);
/// let warm_up = move |_: &u32, now: Instant| match now < opens {
///     true => SignalDecision::Pause(opens - now),
///     false => SignalDecision::Continue,
/// };
/// let no_zeros = |n: &u32, _: Instant| match n {
///     0 => SignalDecision::Suppress,
///     _ => SignalDecision::Continue,
/// };
/// let both = (warm_up, no_zeros);
/// assert_eq!(both.decide(&0, Instant::ORIGIN), SignalDecision::Pause(Duration::from_secs(3)));
/// assert_eq!(both.decide(&0, opens), SignalDecision::Suppress);
/// ```
pub trait SignalGate<C>: Send + Sync + 'static {
    /// A pure function, which may be asked many times about one signal. By default everything
    /// continues.
    fn decide(&self, _signal: &C, _now: Instant) -> SignalDecision {
        SignalDecision::Continue
    }
}

impl<C, F> SignalGate<C> for F
where
    F: Fn(&C, Instant) -> SignalDecision + Send + Sync + 'static,
{
    fn decide(&self, signal: &C, now: Instant) -> SignalDecision {
        self(signal, now)
    }
}

impl<C, A: SignalGate<C>, B: SignalGate<C>> SignalGate<C> for (A, B) {
    fn decide(&self, signal: &C, now: Instant) -> SignalDecision {
        self.0.decide(signal, now).max(self.1.decide(signal, now))
    }
}

/// Asks `gate` about `signal`, waiting out each pause and asking again. False means suppressed.
///
/// The signal is never changed: the borrow is exclusive so that the future is `Send` though `C` is
/// not `Sync`. This is cancel safe.
pub async fn pass_signal<C: 'static>(
    gate: &dyn SignalGate<C>,
    signal: &mut C,
    runtime: &Runtime,
) -> bool {
    loop {
        let now = runtime.now();
        let decision = gate.decide(signal, now);
        match decision {
            SignalDecision::Continue => return true,
            SignalDecision::Suppress => return false,
            SignalDecision::Pause(pause) => runtime.sleep_until(now + pause).await,
        }
    }
}
