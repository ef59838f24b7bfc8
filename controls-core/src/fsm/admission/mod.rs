//! Gates in front of a machine's outbound attempts.

mod attempt;
mod breaker;
mod gate;
mod limiter;

use std::fmt;
use std::sync::Arc;

use super::Settlement;
use crate::{BoxError, Runtime};
pub use attempt::Attempt;
pub use breaker::{BreakerState, CircuitBreaker, CircuitOpen};
use gate::Observer;
pub use gate::{AdmissionGate, AttemptOutcome, AttemptReport, Ticket, Verdict};
pub use limiter::RateLimiter;

/// A list of gates and observers. They admit in the order they were added, and observe in reverse.
///
/// An attempt is admitted by all or by none: when a gate pauses or rejects, the gates before it get
/// their permits back at once. Clones share the gates.
///
/// ```
/// use controls_core::fsm::{Admission, AttemptOutcome, CircuitBreaker, RateLimiter};
/// use controls_core::{BoxError, Runtime};
/// use std::time::Duration;
///
/// # async fn send() -> Result<(), BoxError> { Ok(()) }
/// async fn send_once(runtime: &Runtime) -> Result<(), BoxError> {
///     let admission = Admission::new(runtime)
///         .gate(CircuitBreaker::new(5, Duration::from_secs(30))?)
///         .gate(RateLimiter::new(100, Duration::from_secs(1))?);
///     let attempt = admission.admit().await?;
///     let sent = send().await;
///     attempt.settle(AttemptOutcome::of(&sent)).await?;
///     sent
/// }
/// ```
#[derive(Clone)]
pub struct Admission(Arc<Inner>);

#[derive(Clone)]
struct Inner {
    runtime: Runtime,
    gates: Vec<Arc<dyn AdmissionGate>>,
    settlements: Vec<Settlement>,
}

impl Admission {
    /// Admits everything, until gates are added. They are told the time of `runtime`.
    pub fn new(runtime: &Runtime) -> Self {
        Self(Arc::new(Inner {
            runtime: runtime.clone(),
            gates: Vec::new(),
            settlements: Vec::new(),
        }))
    }

    /// Adds a gate after those already there.
    #[must_use]
    pub fn gate(mut self, gate: impl AdmissionGate) -> Self {
        Arc::make_mut(&mut self.0).gates.push(Arc::new(gate));
        self
    }

    /// Adds an observer, which sees the end of each admitted attempt and must not block.
    #[must_use]
    pub fn observer(self, observer: impl Fn(&AttemptReport) + Send + Sync + 'static) -> Self {
        self.gate(Observer(observer))
    }

    /// Makes [`Attempt::settle`] wait for a publisher's writes, those made by observers included.
    #[must_use]
    pub fn settling(mut self, settlement: Settlement) -> Self {
        Arc::make_mut(&mut self.0).settlements.push(settlement);
        self
    }

    /// Asks the gates once. The first that does not admit gives the verdict.
    pub fn try_admit(&self) -> Verdict<Attempt> {
        Attempt::request(self)
    }

    /// Asks the gates, waiting out each pause and asking again. No permit is held during a pause, so
    /// this is cancel safe. Waiting callers are served in no particular order.
    ///
    /// # Errors
    ///
    /// The reason of a gate that rejected.
    pub async fn admit(&self) -> Result<Attempt, BoxError> {
        loop {
            let pause = match self.try_admit() {
                Verdict::Admit(attempt) => return Ok(attempt),
                Verdict::Pause(pause) => pause,
                Verdict::Reject(reason) => return Err(reason),
            };
            pause.wait(&self.0.runtime).await;
        }
    }
}

impl fmt::Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admission")
            .field("gates", &self.0.gates.len())
            .finish_non_exhaustive()
    }
}
