//! Attaching, detaching and replacing one child.

use std::sync::Arc;

use super::{Candidate, SupervisorMachine, Target};
use crate::machines::effect::Effect;
use crate::machines::roster::{Mark, Refused};
use crate::policy::{Budget, Rules};
use crate::values::{Error, Instant, StopKind, StopReason, UnitId};

/// A child that takes the place of its namesake once that is gone. It inherits that one's [`Mark`].
#[derive(Debug)]
pub(super) struct Successor<P> {
    rules: Arc<Rules>,
    pub(super) payload: P,
}

impl<P: Default> SupervisorMachine<P> {
    /// Adds a child, and launches it if the supervisor is running.
    ///
    /// # Errors
    ///
    /// The name or the rules are invalid, the name is in use, or the supervisor has been stopped.
    #[inline]
    pub fn attach(&mut self, child: Candidate<'_, P>, now: Instant) -> Result<UnitId, Refused<P>> {
        self.admit(child, self.passes.overruled(), now)
    }

    #[inline]
    pub(super) fn admit(
        &mut self,
        child: Candidate<'_, P>,
        pass: u64,
        now: Instant,
    ) -> Result<UnitId, Refused<P>> {
        let Candidate {
            name,
            rules,
            revision,
            payload,
        } = child;
        if let Err(error) = self.ensure_open() {
            return Err(Refused { error, payload });
        }
        let id = self.roster.add(name, rules, payload, now)?;
        self.roster.set_mark(id, Mark { revision, pass });
        self.start_in_turn(id, now);
        Ok(id)
    }

    /// Stops a child by `deadline` and then removes it. A detach by name also calls off a
    /// replacement that waits. Returns the child, unless only a reconcile under way may have had it.
    ///
    /// # Errors
    ///
    /// There is no such child.
    pub fn detach(
        &mut self,
        target: &Target,
        deadline: Instant,
        now: Instant,
    ) -> Result<Option<UnitId>, Error> {
        let found = self.resolve(target);
        if let Target::Name(name) = target {
            if self.passes.bar(name) && found.is_err() {
                return Ok(None);
            }
            if let Ok(id) = found {
                self.call_off_successor(id);
            }
        }
        let id = found?;
        self.dismiss(id, StopReason::Detach, deadline, now);
        Ok(Some(id))
    }

    /// Stops the namesake of `child` by `deadline`, and adds `child` once that is gone. Returns the
    /// namesake, if there is one.
    ///
    /// # Errors
    ///
    /// The name or the rules are invalid, or the supervisor has been stopped.
    pub fn replace(
        &mut self,
        child: Candidate<'_, P>,
        deadline: Instant,
        now: Instant,
    ) -> Result<Option<UnitId>, Refused<P>> {
        let Some(old) = self.roster.find(&child.name) else {
            return self.attach(child, now).map(|_| None);
        };
        if let Err(error) = self
            .ensure_open()
            .and_then(|()| child.rules.validate(&child.name))
        {
            return Err(Refused {
                error,
                payload: child.payload,
            });
        }
        self.succeed(old, child, self.passes.overruled(), deadline, now);
        Ok(Some(old))
    }

    pub(super) fn succeed(
        &mut self,
        old: UnitId,
        child: Candidate<'_, P>,
        pass: u64,
        deadline: Instant,
        now: Instant,
    ) {
        let successor = Successor {
            rules: self.roster.share(child.rules),
            payload: child.payload,
        };
        if let Some(overtaken) = self.successors.insert(old, successor) {
            self.give_back(overtaken.payload);
        }
        self.roster.set_mark(
            old,
            Mark {
                revision: child.revision,
                pass,
            },
        );
        self.dismiss(old, StopReason::Replace, deadline, now);
    }

    /// Returns whether there was one.
    pub(super) fn call_off_successor(&mut self, id: UnitId) -> bool {
        let successor = self.successors.remove(&id);
        successor
            .map(|successor| self.give_back(successor.payload))
            .is_some()
    }

    pub(super) fn give_back(&mut self, payload: P) {
        self.roster.push_effect(Effect::Ended {
            payload,
            kind: StopKind::Clean,
        });
    }

    pub(super) fn dismiss(
        &mut self,
        id: UnitId,
        reason: StopReason,
        deadline: Instant,
        now: Instant,
    ) {
        self.leave_line(id);
        if self
            .roster
            .dismiss(id, reason, Budget::until(deadline), now)
        {
            self.remove(id, now);
        }
    }

    /// Removes the record of a child that is gone, and lets its successor in.
    pub(super) fn remove(&mut self, id: UnitId, now: Instant) {
        self.passes.step_around(id, &self.roster);
        let Mark { revision, pass } = self.roster.mark(id);
        let name = self.roster.remove(id, now);
        if let Some((name, Successor { rules, payload })) = name.zip(self.successors.remove(&id)) {
            let child = Candidate::new(name, &rules, payload).revision(revision);
            if let Err(stopped) = self.admit(child, pass, now) {
                self.give_back(stopped.payload);
            }
        }
    }
}
