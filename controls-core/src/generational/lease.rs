use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::GenerationalError;
use super::error::describe;
use super::generation::{Generation, State};
use crate::BoxError;

/// A borrow of one generation's resource, which delays its release. It may be held across an await.
///
/// It gives only a reference, and that cannot outlive it:
///
/// ```compile_fail,E0515
/// fn keep(names: &controls_core::Generational<String>) -> &str {
///     let lease = names.lease().unwrap();
///     &lease
/// }
/// ```
#[must_use = "the resource is borrowed only until this is dropped"]
pub struct Lease<R> {
    // Dropped before the ticket, so the keeper has the last reference once all leases are back.
    pub(super) resource: Arc<R>,
    ticket: Ticket<R>,
}

struct Ticket<R>(Arc<Generation<R>>);

impl<R> Lease<R> {
    pub(super) fn new(generation: Arc<Generation<R>>) -> Result<Self, GenerationalError> {
        Ok(Self {
            resource: generation.lend()?,
            ticket: Ticket(generation),
        })
    }

    /// The number of the generation, from 1.
    pub fn generation(&self) -> u64 {
        self.ticket.0.number
    }

    /// Resolves when a release is waiting for this lease to be dropped. It is cancel safe.
    pub async fn recalled(&self) {
        self.ticket.0.until(State::is_retired).await;
    }

    /// Reports the resource as broken. It is released, and its service's run fails with `error`.
    ///
    /// This has no effect once the generation is being released, so it never harms a later one.
    pub fn fail(self, error: impl Into<BoxError>) {
        let error = error.into();
        let text = describe(&*error);
        self.ticket.0.retire_unasked(Some(error));
        self.ticket
            .0
            .warn("a borrower found a resource broken", text, true);
    }
}

impl<R> Deref for Lease<R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.resource
    }
}

impl<R> Drop for Ticket<R> {
    fn drop(&mut self) {
        self.0.take_back();
    }
}

impl<R> fmt::Debug for Lease<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease")
            .field("generation", &self.generation())
            .finish_non_exhaustive()
    }
}
