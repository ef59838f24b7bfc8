//! Matching the children to a wanted set, in batches.
//!
//! Each reconcile is a numbered *pass*. It marks the children that it wants, and then sweeps away
//! those that lack its mark. A call about one name first *catches up*: it does at once what the pass
//! would do with that name. So the call finds what it would if the whole set were in place.

use std::collections::{BTreeMap, BTreeSet};

use super::wanted::{Change, WantedSet};
use super::{Candidate, SupervisorMachine};
use crate::machines::effect::{Effect, Leftover};
use crate::machines::reports::{Reconciled, UnitStop};
use crate::machines::roster::{BATCH, Mark};
use crate::machines::unit::Unit;
use crate::values::{Error, Instant, Name, State, StopReason, UnitId};

/// One call of [`SupervisorMachine::reconcile`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pass(u64);

#[derive(Debug, Default)]
pub(super) struct Passes<P> {
    begun: u64,
    applying: Option<Box<Applying<P>>>,
    /// Sets that have been applied or given up, whose payloads are being given back.
    spent: Vec<WantedSet<P>>,
    results: BTreeMap<Pass, PartialResult>,
    /// The stops that each pass waits for.
    awaited: BTreeSet<(UnitId, Pass)>,
}

#[derive(Debug)]
struct Applying<P> {
    pass: Pass,
    deadline: Instant,
    set: WantedSet<P>,
    /// The place of the first child of the set that is not listed in the result yet.
    next: usize,
    /// The child that was wanted last. Sets tend to come in attach order, which saves a lookup.
    last_wanted: Option<UnitId>,
    last_swept: Option<UnitId>,
    /// The children that were removed by catching up, until the sweep lists them in their order.
    removed_early: BTreeMap<UnitId, Name>,
    unused: Vec<P>,
    result: Reconciled,
}

#[derive(Debug, Default)]
struct PartialResult {
    /// Set once the pass has been applied.
    changes: Option<Reconciled>,
    unclean: Vec<UnitStop>,
    stopping: usize,
}

impl<P> Passes<P> {
    /// The mark for a child that a later call wants, so that the pass under way leaves it alone.
    #[inline]
    pub(super) fn mark_of_later_call(&self) -> u64 {
        self.applying.as_ref().map_or(0, |applying| applying.pass.0)
    }

    #[inline]
    pub(super) fn has_work(&self) -> bool {
        self.applying.is_some() || !self.spent.is_empty()
    }
}

impl<P: Default> SupervisorMachine<P> {
    /// Begins to make the children match `set`, with stops that end by `deadline`.
    /// [`tick`](crate::machines::Owner::tick) does the work, and [`Effect::Reconciled`] brings the result.
    ///
    /// What is left of an earlier set is dropped.
    ///
    /// # Errors
    ///
    /// The supervisor has been stopped. The set comes back.
    pub fn reconcile(
        &mut self,
        set: WantedSet<P>,
        deadline: Instant,
    ) -> Result<Pass, (Error, Box<WantedSet<P>>)> {
        if let Err(error) = self.ensure_open() {
            return Err((error, Box::new(set)));
        }
        if let Some(mut superseded) = self.passes.applying.take() {
            superseded.result.superseded = true;
            self.end_pass(*superseded);
        }
        self.passes.begun += 1;
        let pass = Pass(self.passes.begun);
        self.passes.results.insert(pass, PartialResult::default());
        self.passes.applying = Some(Box::new(Applying {
            pass,
            deadline,
            set,
            next: 0,
            last_wanted: None,
            last_swept: None,
            removed_early: BTreeMap::new(),
            unused: Vec::new(),
            result: Reconciled::default(),
        }));
        Ok(pass)
    }

    /// Whether a wanted set is not yet wholly in place.
    #[inline]
    pub fn is_reconciling(&self) -> bool {
        self.passes.applying.is_some()
    }

    /// Does now what the reconcile under way, if there is one, is to do with this name. Each call
    /// that takes a name does so by itself, but [`Roster::status`](crate::machines::Roster::status) cannot.
    #[inline]
    pub fn catch_up(&mut self, name: &str, now: Instant) {
        let Some(mut applying) = self.passes.applying.take() else {
            return;
        };
        match (applying.set.place_of(name), self.roster.find(name)) {
            (Some(place), _) => _ = self.apply(&mut applying, place, now),
            (None, Some(id)) => {
                if let Some(name) = self.sweep_away(&mut applying, id, now) {
                    applying.removed_early.insert(id, name);
                }
            }
            (None, None) => {}
        }
        self.passes.applying = Some(applying);
    }

    #[inline]
    pub(super) fn catch_up_with(&mut self, id: UnitId, now: Instant) {
        if self.is_reconciling() {
            let name = self.roster.unit(id).map(|unit| unit.name.clone());
            self.catch_up(&name.unwrap_or_default(), now);
        }
    }

    /// Keeps the sweep's place when `id` is about to be removed.
    #[inline]
    pub(super) fn step_around(&mut self, id: UnitId) {
        if let Some(applying) = self
            .passes
            .applying
            .as_mut()
            .filter(|applying| applying.last_swept == Some(id))
        {
            applying.last_swept = self.roster.before(id);
        }
    }

    pub(super) fn reconcile_batch(&mut self, now: Instant) {
        self.give_back_spent(now);
        let Some(mut applying) = self.passes.applying.take() else {
            return;
        };
        let is_done = (0..BATCH).any(|_| !self.step(&mut applying, now));
        if is_done {
            self.end_pass(*applying);
        } else {
            self.roster
                .push_effect(Effect::Unused(std::mem::take(&mut applying.unused)));
            self.passes.applying = Some(applying);
        }
    }

    /// Deals with one child of the set, or after those with one of the supervisor's. False at the end.
    #[inline]
    fn step(&mut self, applying: &mut Applying<P>, now: Instant) -> bool {
        if applying.next < applying.set.children.len() {
            let list = match self.apply(applying, applying.next, now) {
                Change::Added => &mut applying.result.added,
                Change::Replaced => &mut applying.result.replaced,
                Change::Unchanged => &mut applying.result.unchanged,
            };
            list.push(applying.set.children[applying.next].name.clone());
            applying.next += 1;
            return true;
        }
        let Some(id) = self.roster.after(applying.last_swept) else {
            return false;
        };
        while let Some(earlier) = applying
            .removed_early
            .first_entry()
            .filter(|early| *early.key() <= id)
        {
            applying.result.removed.push(earlier.remove());
        }
        applying.last_swept = Some(id);
        let removed = self.sweep_away(applying, id, now);
        applying.result.removed.extend(removed);
        true
    }

    /// Attaches the set's child at `place`, or replaces its namesake, unless that has been done.
    #[inline]
    fn apply(&mut self, applying: &mut Applying<P>, place: usize, now: Instant) -> Change {
        let (pass, wanted) = (applying.pass, &mut applying.set.children[place]);
        if let Some(change) = wanted.change {
            return change;
        }
        let is_namesake = |unit: &Unit| unit.name == wanted.name && !unit.leaving;
        let old = (self.roster.after(applying.last_wanted))
            .filter(|&id| self.roster.unit(id).is_some_and(is_namesake))
            .or_else(|| self.roster.find(&wanted.name));
        applying.last_wanted = old;

        let (revision, payload) = (wanted.revision, std::mem::take(&mut wanted.payload));
        let rules = &applying.set.rules[wanted.rules as usize];
        let candidate = |payload| Candidate::new(&wanted.name, rules, payload).revision(revision);
        let change = match old {
            None => {
                let refused = self.admit(candidate(payload), pass.0, now).err();
                applying
                    .unused
                    .extend(refused.map(|refused| refused.payload));
                Change::Added
            }
            Some(old) if self.is_leaving(old) || self.roster.mark(old).revision != revision => {
                let was_detached = self.is_leaving(old) && !self.successors.contains_key(&old);
                self.succeed(old, candidate(payload), pass.0, applying.deadline, now);
                self.await_stop(old, pass, true);
                if was_detached {
                    Change::Added
                } else {
                    Change::Replaced
                }
            }
            Some(old) => {
                self.roster.set_mark(
                    old,
                    Mark {
                        revision,
                        pass: pass.0,
                    },
                );
                applying.unused.push(payload);
                Change::Unchanged
            }
        };
        *wanted.change.insert(change)
    }

    /// Detaches a child unless the pass has marked it. Returns its name if that is news.
    #[inline]
    fn sweep_away(&mut self, applying: &mut Applying<P>, id: UnitId, now: Instant) -> Option<Name> {
        let (pass, mark) = (applying.pass, self.roster.mark(id));
        if mark.pass >= pass.0 {
            return None;
        }
        self.roster.set_mark(
            id,
            Mark {
                pass: pass.0,
                ..mark
            },
        );
        let is_news = self.call_off_successor(id, applying.deadline, now) || !self.is_leaving(id);
        let (name, before) = (self.roster.unit(id)?.name.clone(), self.roster.before(id));
        self.dismiss(id, StopReason::Detach, applying.deadline, now);
        if applying.last_swept == Some(id) && self.roster.unit(id).is_none() {
            applying.last_swept = before;
        }
        self.await_stop(id, pass, is_news);
        is_news.then_some(name)
    }

    fn end_pass(&mut self, applying: Applying<P>) {
        let Applying {
            pass,
            mut set,
            next,
            mut result,
            removed_early,
            unused,
            ..
        } = applying;
        self.roster.push_effect(Effect::Unused(unused));
        result.removed.extend(removed_early.into_values());
        if next == set.children.len() {
            // Each payload has been taken, so this runs no user's code.
            set.children.clear();
        }
        self.passes
            .spent
            .extend((!set.children.is_empty()).then_some(set));
        self.passes.results.entry(pass).or_default().changes = Some(result);
        self.finish_if_done(pass);
    }

    /// Gives up the pass under way, because the supervisor is stopping.
    pub(super) fn give_up_pass(&mut self) {
        if let Some(applying) = self.passes.applying.take() {
            let Applying {
                pass, set, unused, ..
            } = *applying;
            self.passes.spent.push(set);
            self.roster.push_effect(Effect::Unused(unused));
            self.roster
                .push_effect(Effect::Reconciled(Box::new((pass, Err(Error::Stopped)))));
            let result = self.passes.results.remove(&pass);
            self.roster
                .push_effect(Effect::Discard(Leftover::other(result)));
        }
    }

    fn give_back_spent(&mut self, now: Instant) {
        let Some(mut set) = self.passes.spent.pop() else {
            return;
        };
        let batch = set
            .children
            .split_off(set.children.len().saturating_sub(BATCH));
        let mut unused = Vec::new();
        for child in batch.into_iter().filter(|child| child.change.is_none()) {
            let rules = &set.rules[child.rules as usize];
            // A later set may hold the same component, so only a stop may stop it.
            if rules.stops_if_never_run && self.state >= State::Stopping {
                self.turn_away(
                    Candidate::new(child.name, rules, child.payload),
                    Instant::NEVER,
                    now,
                );
            } else {
                unused.push(child.payload);
            }
        }
        self.roster.push_effect(Effect::Unused(unused));
        self.passes
            .spent
            .extend((!set.children.is_empty()).then_some(set));
    }

    fn is_leaving(&self, id: UnitId) -> bool {
        self.roster.unit(id).is_some_and(Unit::is_dismissed) || self.successors.contains_key(&id)
    }

    /// A child that had been abandoned before is not waited for, and is listed only if `is_news`.
    fn await_stop(&mut self, id: UnitId, pass: Pass, is_news: bool) {
        let result = self.passes.results.entry(pass).or_default();
        if let Some(stop) = self.unclean.get(&id) {
            result.unclean.extend(is_news.then(|| stop.clone()));
        } else if self.roster.unit(id).is_some() {
            result.stopping += usize::from(self.passes.awaited.insert((id, pass)));
        }
    }

    /// Tells the passes that wait for this stop.
    #[inline]
    pub(super) fn count_settled(&mut self, stop: &UnitStop) {
        let waiting = (stop.id, Pass(0))..=(stop.id, Pass(u64::MAX));
        while let Some(&(_, pass)) = self.passes.awaited.range(waiting.clone()).next() {
            self.passes.awaited.remove(&(stop.id, pass));
            if let Some(result) = self.passes.results.get_mut(&pass) {
                result.stopping -= 1;
                result
                    .unclean
                    .extend((!stop.is_clean()).then(|| stop.clone()));
                self.finish_if_done(pass);
            }
        }
    }

    fn finish_if_done(&mut self, pass: Pass) {
        let is_done = |result: &PartialResult| result.changes.is_some() && result.stopping == 0;
        if self.passes.results.get(&pass).is_some_and(is_done) {
            let PartialResult {
                changes, unclean, ..
            } = self.passes.results.remove(&pass).unwrap_or_default();
            let result = Reconciled {
                unclean,
                ..changes.unwrap_or_default()
            };
            self.roster
                .push_effect(Effect::Reconciled(Box::new((pass, Ok(result)))));
        }
    }
}
