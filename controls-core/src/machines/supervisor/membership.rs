//! Attaching, detaching and replacing one child.

use alloc::sync::Arc;
use core::time::Duration;

use super::marks::Mark;
use super::{ChildSpec, SupervisorMachine, Target};
use crate::machines::output::{Output, ReconcileId};
use crate::machines::unit_set::Rejected;
use crate::policy::{Budget, Rules};
use crate::values::{Error, Instant, Name, StopKind, StopReason, UnitId, run_batch};

/// A child that takes the place of the child of the same name once that is gone. It inherits that one's [`Mark`].
#[derive(Debug)]
pub(super) struct Replacement<D> {
    name: Name,
    rules: Arc<Rules>,
    data: D,
}

impl<D: Default> SupervisorMachine<D> {
    /// Adds a child, and spawns it if the supervisor is running.
    ///
    /// # Errors
    ///
    /// The name or the rules are invalid, the name is in use, or the supervisor has been stopped.
    pub fn attach(
        &mut self,
        child: ChildSpec<&Rules, D>,
        now: Instant,
    ) -> Result<UnitId, Rejected<D>> {
        self.catch_up(&child.name, now);
        self.add(child, self.reconciles.current_id(), now)
    }

    pub(super) fn add(
        &mut self,
        child: ChildSpec<&Rules, D>,
        reconcile: ReconcileId,
        now: Instant,
    ) -> Result<UnitId, Rejected<D>> {
        let id = self.insert(child, reconcile, now)?;
        self.start_or_enqueue(id, now);
        Ok(id)
    }

    fn insert(
        &mut self,
        child: ChildSpec<&Rules, D>,
        reconcile: ReconcileId,
        now: Instant,
    ) -> Result<UnitId, Rejected<D>> {
        let ChildSpec {
            name,
            rules,
            revision,
            data,
        } = child;
        if let Err(error) = self.ensure_open() {
            return Err(Rejected { error, data });
        }
        let id = self.units.add(name, rules, data, now)?;
        self.marks.set(
            id,
            Mark {
                revision,
                reconcile,
            },
        );
        Ok(id)
    }

    /// Stops a child by `deadline` and then removes it. A detach by name also cancels a
    /// replacement that waits. Returns the child.
    ///
    /// # Errors
    ///
    /// There is no such child.
    pub fn detach(
        &mut self,
        target: &Target,
        deadline: Instant,
        now: Instant,
    ) -> Result<UnitId, Error> {
        let id = self.resolve(target, now)?;
        if let Target::Name(_) = target {
            self.cancel_replacement(id, deadline, now);
        }
        self.stop_and_remove(id, StopReason::Detach, deadline, now);
        self.handle_notifications(now);
        Ok(id)
    }

    /// Stops the child with the same name by `deadline`, and adds `child` once that is gone. Returns the
    /// old child, if there is one.
    ///
    /// # Errors
    ///
    /// The name or the rules are invalid, or the supervisor has been stopped.
    pub fn replace(
        &mut self,
        child: ChildSpec<&Rules, D>,
        deadline: Instant,
        now: Instant,
    ) -> Result<Option<UnitId>, Rejected<D>> {
        self.catch_up(&child.name, now);
        let Some(old) = self.units.find(&child.name) else {
            return self.attach(child, now).map(|_| None);
        };
        if let Err(error) = self
            .ensure_open()
            .and_then(|()| child.rules.validate(&child.name))
        {
            return Err(Rejected {
                error,
                data: child.data,
            });
        }
        self.begin_replacement(old, child, self.reconciles.current_id(), deadline, now);
        self.handle_notifications(now);
        Ok(Some(old))
    }

    pub(super) fn begin_replacement(
        &mut self,
        old: UnitId,
        child: ChildSpec<&Rules, D>,
        reconcile: ReconcileId,
        deadline: Instant,
        now: Instant,
    ) {
        let replacement = Replacement {
            name: child.name,
            rules: self.units.intern(child.rules),
            data: child.data,
        };
        if let Some(superseded) = self.replacements.insert(old, replacement) {
            self.return_data(superseded.data);
        }
        self.marks.set(
            old,
            Mark {
                revision: child.revision,
                reconcile,
            },
        );
        self.stop_and_remove(old, StopReason::Replace, deadline, now);
    }

    /// Returns whether there was one.
    pub(super) fn cancel_replacement(
        &mut self,
        id: UnitId,
        deadline: Instant,
        now: Instant,
    ) -> bool {
        let Some(Replacement { name, rules, data }) = self.replacements.remove(&id) else {
            return false;
        };
        self.drop_unstarted(ChildSpec::new(name, &*rules, data), deadline, now);
        true
    }

    /// Cancels a batch of the replacements that wait, because the supervisor is stopping.
    pub(super) fn cancel_replacements(&mut self, now: Instant) {
        run_batch(|| {
            let first = self.replacements.keys().next().copied();
            first.is_some_and(|id| self.cancel_replacement(id, Instant::NEVER, now))
        });
    }

    /// Drops a child that was accepted and will never run. If its stop hook must run all the same, it
    /// is added for that, though it cannot be found by its name, which another child may have.
    pub(super) fn drop_unstarted(
        &mut self,
        child: ChildSpec<&Rules, D>,
        deadline: Instant,
        now: Instant,
    ) {
        if !child.rules.stops_if_never_run {
            return self.return_data(child.data);
        }
        let id = self
            .units
            .add_unindexed(child.name, child.rules, child.data, now);
        self.marks.set(id, Mark::default());
        self.stop_and_remove(id, StopReason::Detach, deadline, now);
    }

    pub(super) fn return_data(&mut self, data: D) {
        self.units.push_output(Output::Exited {
            data,
            kind: StopKind::Clean,
        });
    }

    pub(super) fn stop_and_remove(
        &mut self,
        id: UnitId,
        reason: StopReason,
        deadline: Instant,
        now: Instant,
    ) {
        self.leave_start_queue(id);
        if self
            .units
            .stop_for_removal(id, reason, Budget::until(deadline), now)
        {
            self.remove(id, now);
        }
    }

    /// Removes a child that has exited, and lets its replacement in.
    pub(super) fn remove(&mut self, id: UnitId, now: Instant) {
        self.catch_up_with(id, now);
        self.keep_sweep_position(id);
        let Some(Mark {
            revision,
            reconcile,
        }) = self.units.get(id).map(|_| self.marks.get(id))
        else {
            return;
        };
        let was_paused = self.units.get(id).is_some_and(|unit| unit.is_paused());
        self.units.remove(id, now);
        self.marks.truncate(self.units.slots());
        if self.ensure_open().is_err() {
            self.cancel_replacement(id, Instant::NEVER, now);
        } else if let Some(Replacement { name, rules, data }) = self.replacements.remove(&id) {
            let child = ChildSpec::new(name, &*rules, data).revision(revision);
            match self.insert(child, reconcile, now) {
                Ok(new) => {
                    // A new revision must not undo what an operator has done.
                    if was_paused && !rules.runs_only_once() {
                        self.units.pause(new, Duration::ZERO, now);
                    }
                    self.start_or_enqueue(new, now);
                }
                Err(rejected) => self.return_data(rejected.data),
            }
        }
    }
}
