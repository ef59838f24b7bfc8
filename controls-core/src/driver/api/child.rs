//! The settings that only a child has.

use super::Child;
use super::units::Spec;

impl Child {
    #[inline]
    pub(super) fn from_spec(spec: Spec) -> Self {
        Self { spec, revision: 0 }
    }

    /// Removes the child's record when it finishes or fails for good, which frees its name. A
    /// failure is still delivered.
    pub fn detach_when_done(mut self) -> Self {
        self.spec.rules.detach_when_done = true;
        self
    }

    /// Stands for the child's configuration, as a version or a hash of it. A reconcile replaces a
    /// child only if this differs. The default is 0.
    #[inline]
    pub fn revision(mut self, revision: u64) -> Self {
        self.revision = revision;
        self
    }
}
