//! Matching the children to a wanted set, in batches.
//!
//! A reconcile marks the children that it wants, and then sweeps away those that lack its mark. A call
//! about one name first *catches up*: it does at once what the reconcile would do with that name. So
//! the call finds what it would if the whole set were in place.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use super::marks::Mark;
use super::wanted::{Change, WantedSet};
use super::{ChildSpec, SupervisorMachine};
use crate::machines::output::{Output, ReconcileId};
use crate::machines::reports::{Reconciled, UnitStop};
use crate::machines::unit::Unit;
use crate::machines::unit_set::Rejected;
use crate::values::{Error, Instant, Name, State, StopReason, UnitId, run_batch};

#[derive(Debug, Default)]
pub(super) struct Reconciles<D> {
    begun: u64,
    in_progress: Option<Box<InProgress<D>>>,
    /// Sets that have been applied or given up, whose data are being given back.
    sets_to_drop: Vec<WantedSet<D>>,
    results: BTreeMap<ReconcileId, PartialResult>,
    /// The stops that each reconcile waits for.
    awaited: BTreeSet<(UnitId, ReconcileId)>,
}

#[derive(Debug)]
struct InProgress<D> {
    reconcile: ReconcileId,
    deadline: Instant,
    set: WantedSet<D>,
    /// The index of the first child of the set that is not listed in the result yet.
    next: usize,
    /// The child that was wanted last. Sets tend to come in attach order, which saves a lookup.
    last_wanted: Option<UnitId>,
    last_swept: Option<UnitId>,
    /// The children that were removed by catching up, until the sweep lists them in their order.
    removed_early: BTreeMap<UnitId, Name>,
    unused: Vec<D>,
    result: Reconciled,
}

#[derive(Debug, Default)]
struct PartialResult {
    /// Set once the reconcile has been applied.
    changes: Option<Reconciled>,
    unclean: Vec<UnitStop>,
    stopping: usize,
}

impl<D> Reconciles<D> {
    /// The mark for a child that a later call wants, so that the reconcile under way leaves it alone.
    pub(super) fn current_id(&self) -> ReconcileId {
        self.in_progress
            .as_ref()
            .map_or_else(ReconcileId::default, |in_progress| in_progress.reconcile)
    }

    pub(super) fn has_work(&self) -> bool {
        self.in_progress.is_some() || !self.sets_to_drop.is_empty()
    }
}

impl<D: Default> SupervisorMachine<D> {
    /// Begins to make the children match `set`, with stops that end by `deadline`.
    /// [`handle_timeout`](crate::machines::OwnerMachine::handle_timeout) does the work, and [`Output::Reconciled`] brings the result.
    ///
    /// What is left of an earlier set is dropped.
    ///
    /// # Errors
    ///
    /// The supervisor has been stopped. The data of the set comes back.
    pub fn reconcile(
        &mut self,
        set: WantedSet<D>,
        deadline: Instant,
    ) -> Result<ReconcileId, Rejected<Vec<D>>> {
        if let Err(error) = self.ensure_open() {
            return Err(set.reject(error));
        }
        if let Some(mut superseded) = self.reconciles.in_progress.take() {
            superseded.result.superseded = true;
            self.end_reconcile(*superseded);
        }
        self.reconciles.begun += 1;
        let reconcile = ReconcileId(self.reconciles.begun);
        self.reconciles
            .results
            .insert(reconcile, PartialResult::default());
        self.reconciles.in_progress = Some(Box::new(InProgress {
            reconcile,
            deadline,
            set,
            next: 0,
            last_wanted: None,
            last_swept: None,
            removed_early: BTreeMap::new(),
            unused: Vec::new(),
            result: Reconciled::default(),
        }));
        Ok(reconcile)
    }

    /// Does now what the reconcile under way, if there is one, is to do with this name.
    pub(super) fn catch_up(&mut self, name: &str, now: Instant) {
        if self.reconciles.in_progress.is_some() {
            self.apply_early(name, now);
            self.handle_notifications(now);
        }
    }

    fn apply_early(&mut self, name: &str, now: Instant) {
        let Some(mut in_progress) = self.reconciles.in_progress.take() else {
            return;
        };
        match (in_progress.set.index_of(name), self.units.find(name)) {
            (Some(index), _) => _ = self.apply(&mut in_progress, index, now),
            (None, Some(id)) => {
                if let Some(name) = self.sweep_away(&mut in_progress, id, now) {
                    in_progress.removed_early.insert(id, name);
                }
            }
            (None, None) => {}
        }
        self.reconciles.in_progress = Some(in_progress);
    }

    pub(super) fn catch_up_with(&mut self, id: UnitId, now: Instant) {
        if self.reconciles.in_progress.is_some() {
            let name = self.units.get(id).map(|unit| unit.name.clone());
            self.apply_early(&name.unwrap_or_default(), now);
        }
    }

    /// Keeps the sweep's position when `id` is about to be removed.
    pub(super) fn keep_sweep_position(&mut self, id: UnitId) {
        if let Some(in_progress) = self
            .reconciles
            .in_progress
            .as_mut()
            .filter(|in_progress| in_progress.last_swept == Some(id))
        {
            in_progress.last_swept = self.units.before(id);
        }
    }

    pub(super) fn reconcile_batch(&mut self, now: Instant) {
        self.drop_finished_sets(now);
        let Some(mut in_progress) = self.reconciles.in_progress.take() else {
            return;
        };
        if !run_batch(|| self.step(&mut in_progress, now)) {
            self.end_reconcile(*in_progress);
        } else {
            self.return_unused(core::mem::take(&mut in_progress.unused));
            self.reconciles.in_progress = Some(in_progress);
        }
    }

    /// Deals with one child of the set, or after those with one of the supervisor's. False at the end.
    fn step(&mut self, in_progress: &mut InProgress<D>, now: Instant) -> bool {
        if in_progress.next < in_progress.set.children.len() {
            let list = match self.apply(in_progress, in_progress.next, now) {
                Change::Added => &mut in_progress.result.added,
                Change::Replaced => &mut in_progress.result.replaced,
                Change::Unchanged => &mut in_progress.result.unchanged,
            };
            list.push(in_progress.set.children[in_progress.next].name.clone());
            in_progress.next += 1;
            return true;
        }
        let Some(id) = self.units.after(in_progress.last_swept) else {
            return false;
        };
        while let Some(earlier) = in_progress
            .removed_early
            .first_entry()
            .filter(|early| *early.key() <= id)
        {
            in_progress.result.removed.push(earlier.remove());
        }
        in_progress.last_swept = Some(id);
        let removed = self.sweep_away(in_progress, id, now);
        in_progress.result.removed.extend(removed);
        true
    }

    /// Attaches the set's child at `index`, or replaces the child of the same name, unless that has been done.
    fn apply(&mut self, in_progress: &mut InProgress<D>, index: usize, now: Instant) -> Change {
        let (reconcile, wanted) = (in_progress.reconcile, &mut in_progress.set.children[index]);
        if let Some(change) = wanted.change {
            return change;
        }
        let has_same_name = |unit: &Unit| unit.name == wanted.name && !unit.remove_on_exit;
        let old = (self.units.after(in_progress.last_wanted))
            .filter(|&id| self.units.get(id).is_some_and(has_same_name))
            .or_else(|| self.units.find(&wanted.name));
        in_progress.last_wanted = old;

        let (revision, data) = (wanted.revision, core::mem::take(&mut wanted.data));
        let rules = &in_progress.set.rules[wanted.rules as usize];
        let candidate = |data| ChildSpec::new(&wanted.name, rules, data).revision(revision);
        let change = match old {
            None => {
                let rejected = self.add(candidate(data), reconcile, now).err();
                in_progress
                    .unused
                    .extend(rejected.map(|rejected| rejected.data));
                Change::Added
            }
            Some(old) if self.is_being_removed(old) || self.marks.get(old).revision != revision => {
                let was_detached =
                    self.is_being_removed(old) && !self.replacements.contains_key(&old);
                self.begin_replacement(old, candidate(data), reconcile, in_progress.deadline, now);
                self.await_stop(old, reconcile, true);
                if was_detached {
                    Change::Added
                } else {
                    Change::Replaced
                }
            }
            Some(old) => {
                self.marks.set(
                    old,
                    Mark {
                        revision,
                        reconcile,
                    },
                );
                in_progress.unused.push(data);
                Change::Unchanged
            }
        };
        *wanted.change.insert(change)
    }

    /// Detaches a child unless the reconcile has marked it. Returns its name unless it was detached already.
    fn sweep_away(
        &mut self,
        in_progress: &mut InProgress<D>,
        id: UnitId,
        now: Instant,
    ) -> Option<Name> {
        let (reconcile, mark) = (in_progress.reconcile, self.marks.get(id));
        if mark.reconcile >= reconcile {
            return None;
        }
        self.marks.set(id, Mark { reconcile, ..mark });
        let is_removed_now =
            self.cancel_replacement(id, in_progress.deadline, now) || !self.is_being_removed(id);
        let (name, before) = (self.units.get(id)?.name.clone(), self.units.before(id));
        self.stop_and_remove(id, StopReason::Detach, in_progress.deadline, now);
        if in_progress.last_swept == Some(id) && self.units.get(id).is_none() {
            in_progress.last_swept = before;
        }
        self.await_stop(id, reconcile, is_removed_now);
        is_removed_now.then_some(name)
    }

    fn end_reconcile(&mut self, in_progress: InProgress<D>) {
        let InProgress {
            reconcile,
            mut set,
            next,
            mut result,
            removed_early,
            unused,
            ..
        } = in_progress;
        self.return_unused(unused);
        result.removed.extend(removed_early.into_values());
        if next == set.children.len() {
            // Every child's data has been moved out, so this runs no user's destructor.
            set.children.clear();
        }
        self.reconciles
            .sets_to_drop
            .extend((!set.children.is_empty()).then_some(set));
        self.reconciles
            .results
            .entry(reconcile)
            .or_default()
            .changes = Some(result);
        self.finish_if_done(reconcile);
    }

    /// Gives up the reconcile under way, because the supervisor is stopping.
    pub(super) fn cancel_reconcile(&mut self) {
        if let Some(in_progress) = self.reconciles.in_progress.take() {
            let InProgress {
                reconcile,
                set,
                unused,
                ..
            } = *in_progress;
            self.reconciles.sets_to_drop.push(set);
            self.return_unused(unused);
            self.units
                .push_output(Output::Reconciled(reconcile, Box::new(Err(Error::Stopped))));
            self.reconciles.results.remove(&reconcile);
        }
    }

    fn drop_finished_sets(&mut self, now: Instant) {
        let Some(mut set) = self.reconciles.sets_to_drop.pop() else {
            return;
        };
        let mut unused = Vec::new();
        run_batch(|| {
            let Some(child) = set.children.pop() else {
                return false;
            };
            if child.change.is_some() {
                return true;
            }
            let rules = &set.rules[child.rules as usize];
            // A later set may hold the same component, so only a stop may stop it.
            if rules.stops_if_never_run && self.state >= State::Stopping {
                self.drop_unstarted(
                    ChildSpec::new(child.name, rules, child.data),
                    Instant::NEVER,
                    now,
                );
            } else {
                unused.push(child.data);
            }
            true
        });
        self.return_unused(unused);
        self.reconciles
            .sets_to_drop
            .extend((!set.children.is_empty()).then_some(set));
    }

    fn return_unused(&mut self, data: Vec<D>) {
        if !data.is_empty() {
            self.units.push_output(Output::Unused(data));
        }
    }

    fn is_being_removed(&self, id: UnitId) -> bool {
        self.units.get(id).is_some_and(Unit::is_detached) || self.replacements.contains_key(&id)
    }

    /// A child that had been abandoned before is not waited for, and is listed only if this reconcile removed it.
    fn await_stop(&mut self, id: UnitId, reconcile: ReconcileId, is_removed_now: bool) {
        let result = self.reconciles.results.entry(reconcile).or_default();
        if let Some(stop) = self.unclean.get(&id) {
            result.unclean.extend(is_removed_now.then(|| stop.clone()));
        } else if self.units.get(id).is_some() {
            result.stopping += usize::from(self.reconciles.awaited.insert((id, reconcile)));
        }
    }

    /// Tells the reconciles that wait for this stop.
    pub(super) fn on_child_stopped(&mut self, stop: &UnitStop) {
        let waiting = (stop.id, ReconcileId(0))..=(stop.id, ReconcileId(u64::MAX));
        while let Some(&(_, reconcile)) = self.reconciles.awaited.range(waiting.clone()).next() {
            self.reconciles.awaited.remove(&(stop.id, reconcile));
            if let Some(result) = self.reconciles.results.get_mut(&reconcile) {
                result.stopping -= 1;
                result
                    .unclean
                    .extend((!stop.is_clean()).then(|| stop.clone()));
                self.finish_if_done(reconcile);
            }
        }
    }

    fn finish_if_done(&mut self, reconcile: ReconcileId) {
        let is_done = |result: &PartialResult| result.changes.is_some() && result.stopping == 0;
        if self.reconciles.results.get(&reconcile).is_some_and(is_done) {
            let PartialResult {
                changes, unclean, ..
            } = self
                .reconciles
                .results
                .remove(&reconcile)
                .unwrap_or_default();
            let result = Reconciled {
                unclean,
                ..changes.unwrap_or_default()
            };
            self.units
                .push_output(Output::Reconciled(reconcile, Box::new(Ok(result))));
        }
    }
}
