//! Attaching, detaching and replacing one child.

use std::sync::Arc;

use super::{Candidate, SupervisorMachine, Target};
use crate::machines::effect::Effect;
use crate::machines::roster::{BATCH, Mark, Refused};
use crate::policy::{Budget, Rules};
use crate::values::{Error, Instant, Name, StopKind, StopReason, UnitId};

/// A child that takes the place of its namesake once that is gone. It inherits that one's [`Mark`].
#[derive(Debug)]
pub(super) struct Successor<P> {
    name: Name,
    rules: Arc<Rules>,
    payload: P,
}

impl<P: Default> SupervisorMachine<P> {
    /// Adds a child, and launches it if the supervisor is running.
    ///
    /// # Errors
    ///
    /// The name or the rules are invalid, the name is in use, or the supervisor has been stopped.
    #[inline]
    pub fn attach(&mut self, child: Candidate<'_, P>, now: Instant) -> Result<UnitId, Refused<P>> {
        self.catch_up(&child.name, now);
        self.admit(child, self.passes.mark_of_later_call(), now)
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
            self.call_off_successor(id, deadline, now);
        }
        self.dismiss(id, StopReason::Detach, deadline, now);
        Ok(id)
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
        self.catch_up(&child.name, now);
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
        self.succeed(old, child, self.passes.mark_of_later_call(), deadline, now);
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
            name: child.name,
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
    pub(super) fn call_off_successor(
        &mut self,
        id: UnitId,
        deadline: Instant,
        now: Instant,
    ) -> bool {
        let Some(Successor {
            name,
            rules,
            payload,
        }) = self.successors.remove(&id)
        else {
            return false;
        };
        self.turn_away(Candidate::new(name, &rules, payload), deadline, now);
        true
    }

    /// Calls off a batch of the replacements that wait, because the supervisor is stopping.
    pub(super) fn call_off_successors(&mut self, now: Instant) {
        for id in self
            .successors
            .keys()
            .take(BATCH)
            .copied()
            .collect::<Vec<_>>()
        {
            self.call_off_successor(id, Instant::NEVER, now);
        }
    }

    /// Gets rid of a child that was accepted and will never run. One that must be stopped all the
    /// same gets a record for that, under a name that another child may have.
    pub(super) fn turn_away(&mut self, child: Candidate<'_, P>, deadline: Instant, now: Instant) {
        if !child.rules.stops_if_never_run {
            return self.give_back(child.payload);
        }
        let id = self
            .roster
            .add_unlisted(child.name, child.rules, child.payload, now);
        self.roster.set_mark(id, Mark::default());
        self.dismiss(id, StopReason::Detach, deadline, now);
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
        self.catch_up_with(id, now);
        self.step_around(id);
        let Some(Mark { revision, pass }) = self.roster.unit(id).map(|_| self.roster.mark(id))
        else {
            return;
        };
        self.roster.remove(id, now);
        if self.ensure_open().is_err() {
            self.call_off_successor(id, Instant::NEVER, now);
        } else if let Some(Successor {
            name,
            rules,
            payload,
        }) = self.successors.remove(&id)
        {
            let child = Candidate::new(name, &rules, payload).revision(revision);
            if let Err(refused) = self.admit(child, pass, now) {
                self.give_back(refused.payload);
            }
        }
    }
}
