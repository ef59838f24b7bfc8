use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::GenerationalError;
use super::error::copy_for_log;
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
    // Declared before `guard` so that it is dropped first. The generation's task then holds the last
    // reference when the count reaches zero.
    pub(super) resource: Arc<R>,
    guard: CountGuard<R>,
}

/// Decrements the generation's lease count when dropped.
struct CountGuard<R>(Arc<Generation<R>>);

impl<R> Lease<R> {
    pub(super) fn new(generation: Arc<Generation<R>>) -> Result<Self, GenerationalError> {
        Ok(Self {
            resource: generation.add_lease()?,
            guard: CountGuard(generation),
        })
    }

    /// The number of the generation, from 1.
    pub fn generation(&self) -> u64 {
        self.guard.0.number
    }

    /// Resolves when a release is waiting for this lease to be dropped. It is cancel safe.
    pub async fn recalled(&self) {
        self.guard.0.wait_for(State::is_closed).await;
    }

    /// Reports the resource as broken. It is released, and its service's run fails with `error`.
    ///
    /// This has no effect once the generation is being released, so it never harms a later one.
    pub fn fail(self, error: impl Into<BoxError>) {
        let error = error.into();
        let text = copy_for_log(&*error);
        if !self.guard.0.is_closed() {
            self.guard.0.note_error(&*error);
        }
        self.guard.0.close_with_lease_timeout(Some(error));
        self.guard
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

impl<R> Drop for CountGuard<R> {
    fn drop(&mut self) {
        self.0.remove_lease();
    }
}

impl<R> fmt::Debug for Lease<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lease")
            .field("generation", &self.generation())
            .finish_non_exhaustive()
    }
}
