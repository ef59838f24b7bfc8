//! What `replace` and `reconcile` do.

use super::unit::Life;
use super::{Model, Refusals, flaws, refusals};
use crate::case::{Tag, Unit, Wait};
use crate::journal::{Changes, Fact};
use std::collections::BTreeSet;

/// A `reconcile` whose caller awaits the result.
#[derive(Default)]
pub(super) struct Reconciling {
    changes: Changes,
    leaving: BTreeSet<Tag>,
    left: BTreeSet<Tag>,
}

impl Reconciling {
    pub(super) fn saw_end(&mut self, life: &Life) {
        let tag = life.unit.tag;
        if self.leaving.remove(&tag) {
            self.left.insert(tag);
            self.changes.late.extend(life.aborted.then_some(tag));
        }
    }
}

impl Model {
    pub(super) fn replace(&mut self, unit: &Unit, wait: Wait) -> Refusals {
        let refusals = self.flaws_of_set(std::slice::from_ref(unit));
        if !refusals.is_empty() {
            return refusals;
        }
        if let Some(index) = self.named(unit.name) {
            let old = &mut self.lives[index];
            old.detach(wait.budget, &mut self.world);
            old.successor = Some(unit.clone());
            old.waiters += usize::from(wait.awaited);
        } else {
            self.attach(unit.clone());
            if wait.awaited {
                self.world.note(Fact::Attached(unit.tag));
            }
        }
        refusals
    }

    pub(super) fn reconcile(&mut self, wanted: &[Unit], wait: Wait) -> Refusals {
        let refusals = self.flaws_of_set(wanted);
        if !refusals.is_empty() {
            return refusals;
        }
        let mut call = Reconciling::default();
        let changes = &mut call.changes;
        for old in &mut self.lives {
            let name = old.unit.name.to_owned();
            let wish = wanted.iter().find(|unit| unit.name == name);
            let only_leaving = old.leaving() && old.successor.is_none();
            match wish {
                Some(_) if only_leaving => changes.added.push(name),
                Some(wish) if !old.leaving() && wish.revision() == old.unit.revision() => {
                    changes.unchanged.push(name);
                    continue;
                }
                Some(_) => changes.replaced.push(name),
                None if only_leaving => {}
                None => changes.removed.push(name),
            }
            old.detach(wait.budget, &mut self.world);
            old.successor = wish.cloned();
            call.leaving.insert(old.unit.tag);
        }
        for unit in wanted {
            if self.named(unit.name).is_none() {
                changes.added.push(unit.name.to_owned());
                self.attach(unit.clone());
            }
        }
        self.reconciling.extend(wait.awaited.then_some(call));
        refusals
    }

    pub(super) fn finish_reconciling(&mut self) {
        let (done, waiting) = std::mem::take(&mut self.reconciling)
            .into_iter()
            .partition(|call| call.leaving.is_empty());
        self.reconciling = waiting;
        for call in done {
            self.world
                .note(Fact::Reconciled(call.changes.sorted(), call.left));
        }
    }

    fn flaws_of_set(&self, units: &[Unit]) -> Refusals {
        let names: BTreeSet<_> = units.iter().map(|unit| unit.name).collect();
        let mut refusals = refusals([
            (self.world.draining, "Stopped"),
            (names.len() < units.len(), "RepeatedName"),
        ]);
        refusals.extend(units.iter().flat_map(flaws));
        refusals
    }
}
