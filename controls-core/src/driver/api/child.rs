//! The settings that only a child has.

use super::Child;
use super::units::Spec;
use crate::driver::node::Payload;
use crate::driver::runtime::Runtime;
use crate::machines::Candidate;

impl Child {
    #[inline]
    pub(super) fn from_spec(spec: Spec) -> Self {
        Self { spec, revision: 0 }
    }

    /// Makes the settings final. This may run users' code, so it comes before the lock.
    #[inline]
    pub(super) fn seal(&mut self, runtime: &Runtime) {
        self.spec.arm_health_threshold();
        // These may hold what the closure captured, which must go when the child does.
        if let Some(probes) = self.spec.probes.take() {
            runtime.discard(probes);
        }
    }

    /// Hands a sealed child to the machine.
    #[inline]
    pub(super) fn offer<T>(self, to: impl FnOnce(Candidate<'_, Payload>) -> T) -> T {
        let payload = Payload::Unlaunched(self.spec.work);
        to(Candidate::new(self.spec.name, &self.spec.rules, payload).revision(self.revision))
    }

    /// Removes the child's record when it finishes or fails for good, which frees its name. A
    /// failure is still delivered.
    pub fn detach_when_done(mut self) -> Self {
        self.spec.rules.detach_when_done = true;
        self
    }

    /// Stands for the child's configuration, as a version or a hash of it. The default is 0.
    /// [`reconcile`](crate::Supervisor::reconcile) replaces a child only if this differs.
    #[inline]
    pub fn revision(mut self, revision: u64) -> Self {
        self.revision = revision;
        self
    }
}
