use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{AdmissionGate, AttemptOutcome, AttemptReport, Ticket, Verdict};
use crate::fsm::validate::require;
use crate::fsm::{Notifier, Suspend};
use crate::support::lock;
use crate::{Error, Instant};

/// A gate that holds attempts back for a while once several in a row have failed.
///
/// After the cooldown it admits one trial, whose success closes it and whose failure opens it again.
/// An aborted attempt is ignored, and so is one admitted before the breaker last opened.
/// Clones share one circuit, and must be used on one runtime.
///
/// ```
/// use controls_core::Instant;
/// use controls_core::fsm::{BreakerState, CircuitBreaker};
/// use std::time::Duration;
///
/// let breaker = CircuitBreaker::new(5, Duration::from_secs(30))?.rejecting();
/// assert_eq!(breaker.state(Instant::ORIGIN), BreakerState::Closed);
/// # Ok::<(), controls_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CircuitBreaker {
    threshold: u32,
    cooldown: Duration,
    rejects: bool,
    circuit: Arc<Mutex<Circuit>>,
    trial_ended: Notifier,
}

/// What a [`CircuitBreaker`] does with attempts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BreakerState {
    /// It admits them all.
    Closed,
    /// It admits none.
    Open,
    /// It admits one at a time, as a trial.
    HalfOpen,
}

/// The reason that a [`rejecting`](CircuitBreaker::rejecting) breaker gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the circuit breaker is open after repeated failures")]
#[non_exhaustive]
pub struct CircuitOpen;

#[derive(Debug)]
struct Circuit {
    phase: Phase,
    /// How many times the breaker has opened. Tickets carry this, so that the outcome of an attempt
    /// admitted before the last opening can be ignored.
    openings: u64,
}

#[derive(Clone, Copy, Debug)]
enum Phase {
    Closed { failures: u32 },
    Open { until: Instant },
    OnTrial,
}

impl CircuitBreaker {
    /// Opens for `cooldown` after `failures` in a row, and pauses attempts while it is open.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidPolicy`] if either is zero.
    pub fn new(failures: u32, cooldown: Duration) -> Result<Self, Error> {
        const NAME: &str = "circuit breaker";
        require(
            failures > 0,
            NAME,
            "it must take at least 1 failure to open",
        )?;
        require(!cooldown.is_zero(), NAME, "the cooldown must be above zero")?;
        Ok(Self {
            threshold: failures,
            cooldown,
            rejects: false,
            circuit: Arc::new(Mutex::new(Circuit {
                phase: Phase::Closed { failures: 0 },
                openings: 0,
            })),
            trial_ended: Notifier::new(),
        })
    }

    /// Rejects with [`CircuitOpen`] the attempts that it would have paused.
    #[must_use]
    pub fn rejecting(mut self) -> Self {
        self.rejects = true;
        self
    }

    /// The state, given the runtime's current time.
    pub fn state(&self, now: Instant) -> BreakerState {
        match lock(&self.circuit).phase {
            Phase::Closed { .. } => BreakerState::Closed,
            Phase::Open { until } if now < until => BreakerState::Open,
            Phase::Open { .. } | Phase::OnTrial => BreakerState::HalfOpen,
        }
    }

    fn pause_or_reject(&self, pause: Suspend) -> Verdict {
        if self.rejects {
            Verdict::Reject(CircuitOpen.into())
        } else {
            Verdict::Pause(pause)
        }
    }
}

impl AdmissionGate for CircuitBreaker {
    fn admit(&self, now: Instant) -> Verdict {
        let mut circuit = lock(&self.circuit);
        match circuit.phase {
            Phase::Closed { .. } => {}
            Phase::Open { until } if now < until => {
                return self.pause_or_reject(Suspend::until(until));
            }
            Phase::Open { .. } => circuit.phase = Phase::OnTrial,
            Phase::OnTrial => {
                return self.pause_or_reject(Suspend::notified(&self.trial_ended, self.cooldown));
            }
        }
        Verdict::Admit(Ticket(circuit.openings))
    }

    fn observe(&self, ticket: Ticket, report: &AttemptReport) {
        let mut circuit = lock(&self.circuit);
        if ticket.0 != circuit.openings {
            return;
        }
        let before = circuit.phase;
        circuit.phase = match (before, report.outcome) {
            (_, AttemptOutcome::Succeeded) => Phase::Closed { failures: 0 },
            (Phase::OnTrial, AttemptOutcome::Aborted) => Phase::Open {
                until: Instant::ORIGIN,
            },
            (_, AttemptOutcome::Aborted) => before,
            (Phase::Closed { failures }, _) if failures + 1 < self.threshold => Phase::Closed {
                failures: failures + 1,
            },
            (_, AttemptOutcome::Failed) => {
                circuit.openings += 1;
                Phase::Open {
                    until: report.ended + self.cooldown,
                }
            }
        };
        drop(circuit);
        if matches!(before, Phase::OnTrial) {
            self.trial_ended.notify();
        }
    }
}
