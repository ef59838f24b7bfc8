//! The `AdmissionGate` trait and the values that it takes and returns.

use crate::fsm::Suspend;
use crate::{BoxError, Instant};

/// An answer to a request for one attempt. It does not say which gate gave it.
#[derive(Debug)]
#[must_use = "an attempt may go ahead only if it was admitted"]
pub enum Verdict<T = Ticket> {
    /// Go ahead.
    Admit(T),
    /// Wait, and then ask again.
    Pause(Suspend),
    /// Do not try, for this reason.
    Reject(BoxError),
}

/// A number of a gate's choosing, which it gets back when the attempt that it admitted ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ticket(pub u64);

/// How an attempt ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AttemptOutcome {
    /// It worked.
    Succeeded,
    /// It did not work.
    Failed,
    /// It was cut off, so it says nothing about the thing that was tried.
    Aborted,
}

impl AttemptOutcome {
    /// `Succeeded` for an `Ok`, and `Failed` for an `Err`.
    pub fn of<T, E>(result: &Result<T, E>) -> Self {
        match result {
            Ok(_) => Self::Succeeded,
            Err(_) => Self::Failed,
        }
    }
}

/// What gates and observers learn about an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AttemptReport {
    /// How it ended.
    pub outcome: AttemptOutcome,
    /// When it was admitted.
    pub started: Instant,
    /// When it was settled or dropped.
    pub ended: Instant,
}

/// Admits, pauses or rejects attempts for an [`Admission`](super::Admission).
///
/// Each [`Verdict::Admit`] is followed by exactly one call of [`observe`](Self::observe) or
/// [`withdraw`](Self::withdraw). No method may block.
///
/// ```
/// use controls_core::Instant;
/// use controls_core::fsm::{AdmissionGate, Ticket, Verdict};
///
/// struct Expires(Instant);
///
/// impl AdmissionGate for Expires {
///     fn admit(&self, now: Instant) -> Verdict {
///         if now < self.0 {
///             Verdict::Admit(Ticket::default())
///         } else {
///             Verdict::Reject("the lease has expired".into())
///         }
///     }
/// }
/// ```
pub trait AdmissionGate: Send + Sync + 'static {
    /// Decides about one attempt, and takes a permit for it if the gate has such things.
    fn admit(&self, now: Instant) -> Verdict;

    /// Learns how an attempt that this gate admitted has ended.
    fn observe(&self, _ticket: Ticket, _report: &AttemptReport) {}

    /// Takes back an admission, because a later gate did not agree and nothing was tried. By default
    /// this is observed as an aborted attempt, which frees a permit that `observe` would free.
    fn withdraw(&self, ticket: Ticket, now: Instant) {
        let report = AttemptReport {
            outcome: AttemptOutcome::Aborted,
            started: now,
            ended: now,
        };
        self.observe(ticket, &report);
    }
}

/// Adapts an observer to a gate that always admits. Withdrawn attempts are not reported to it.
pub(super) struct Observer<F>(pub(super) F);

impl<F: Fn(&AttemptReport) + Send + Sync + 'static> AdmissionGate for Observer<F> {
    fn admit(&self, _: Instant) -> Verdict {
        Verdict::Admit(Ticket::default())
    }

    fn observe(&self, _: Ticket, report: &AttemptReport) {
        self.0(report);
    }

    fn withdraw(&self, _: Ticket, _: Instant) {}
}
