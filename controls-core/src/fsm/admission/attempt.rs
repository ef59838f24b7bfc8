//! One admitted attempt, which returns its gates' permits when it ends.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

use tinyvec::TinyVec;

use super::{Admission, AttemptOutcome, AttemptReport, Ticket, Verdict};
use crate::Instant;
use crate::fsm::PublishError;

/// Permission to try once, from every gate of an [`Admission`].
///
/// Dropping it reports it as [`Aborted`](AttemptOutcome::Aborted), and waits for nothing.
#[derive(Debug)]
#[must_use = "an attempt that is not settled is reported as aborted"]
pub struct Attempt {
    admission: Admission,
    /// One from each gate that has admitted, in order.
    tickets: TinyVec<[Ticket; 4]>,
    started: Instant,
    /// What the gates are told when this is dropped. `None` until all have admitted.
    outcome: Option<AttemptOutcome>,
}

impl Attempt {
    pub(super) fn request(admission: &Admission) -> Verdict<Self> {
        let mut attempt = Self {
            admission: admission.clone(),
            tickets: TinyVec::new(),
            started: admission.0.runtime.now(),
            outcome: None,
        };
        for gate in &admission.0.gates {
            match gate.admit(attempt.started) {
                Verdict::Admit(ticket) => attempt.tickets.push(ticket),
                Verdict::Pause(suspend) => return Verdict::Pause(suspend),
                Verdict::Reject(reason) => return Verdict::Reject(reason),
            }
        }
        attempt.outcome = Some(AttemptOutcome::Aborted);
        Verdict::Admit(attempt)
    }

    /// Reports `outcome` to the gates and observers, last first. The future then waits for the writes
    /// of each publisher that the admission is [`settling`](Admission::settling).
    ///
    /// The report is made in this call, so dropping the future gives up only the wait.
    ///
    /// # Errors
    ///
    /// The first error of those publishers, taken in the order they were added.
    pub fn settle(
        mut self,
        outcome: AttemptOutcome,
    ) -> impl Future<Output = Result<(), PublishError>> + Send + use<> {
        let admission = self.admission.clone();
        self.outcome = Some(outcome);
        drop(self);
        async move {
            let mut result = Ok(());
            for settlement in &admission.0.settlements {
                result = result.and(settlement.settled().await);
            }
            result
        }
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        let ended = self.admission.0.runtime.now();
        let report = self.outcome.map(|outcome| AttemptReport {
            outcome,
            started: self.started,
            ended,
        });
        // A panic is resumed only after the loop, so that every gate gets its permit back.
        let mut first_panic = None;
        for (gate, &ticket) in self.admission.0.gates.iter().zip(&self.tickets).rev() {
            let result = catch_unwind(AssertUnwindSafe(|| match &report {
                Some(report) => gate.observe(ticket, report),
                None => gate.withdraw(ticket, ended),
            }));
            match result {
                Err(panic) if first_panic.is_some() || thread::panicking() => {
                    self.admission.0.runtime.discard(panic)
                }
                Err(panic) => first_panic = Some(panic),
                Ok(()) => {}
            }
        }
        if let Some(panic) = first_panic {
            resume_unwind(panic);
        }
    }
}
