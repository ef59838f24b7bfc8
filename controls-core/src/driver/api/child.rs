//! The settings that only a child has.

use super::Child;
use crate::driver::owner::{Owner, UnitData};
use crate::machines::ChildSpec;
use crate::policy::Rules;

impl Child {
    /// Makes the settings final. This may run users' code, so it comes before the lock.
    pub(super) fn finalize(&mut self, owner: &Owner) {
        self.spec.set_threshold_probes();
        #[cfg(feature = "calendar")]
        owner.follow_wall_clock_for(&self.spec.rules);
        // These may hold what the closure captured, which must go when the child does.
        if let Some(probes) = self.spec.probes.take() {
            owner.runtime.discard(probes);
        }
    }

    /// Like [`into_spec`](Self::into_spec), and saves copying the rules.
    pub(super) fn with_spec<T>(self, call: impl FnOnce(ChildSpec<&Rules, UnitData>) -> T) -> T {
        let data = UnitData::Unspawned(self.spec.task.finish());
        call(ChildSpec::new(self.spec.name, &self.spec.rules, data).revision(self.revision))
    }

    pub(super) fn into_spec(self) -> ChildSpec<Rules, UnitData> {
        let data = UnitData::Unspawned(self.spec.task.finish());
        ChildSpec::new(self.spec.name, self.spec.rules, data).revision(self.revision)
    }

    /// Removes the child when it finishes or fails permanently, which frees its name. A
    /// failure is still delivered.
    pub fn detach_when_done(mut self) -> Self {
        self.spec.rules.detach_when_done = true;
        self
    }

    /// Stands for the child's configuration, as a version or a hash of it. The default is 0.
    /// [`reconcile`](crate::Supervisor::reconcile) replaces a child only if this differs.
    pub fn revision(mut self, revision: u64) -> Self {
        self.revision = revision;
        self
    }
}
