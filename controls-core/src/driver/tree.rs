//! Reading a whole tree, one owner's lock at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::owner::{Owner, UnitData};
use crate::machines::reports::{Branch, Health};
use crate::values::{OwnerKind, Path};

/// `root` and each owner beneath it, parents first. The units are listed only for the kinds of owner
/// that `lists_units` accepts, since that takes time for each.
pub(super) fn branches(
    root: &Arc<Owner>,
    lists_units: fn(OwnerKind) -> bool,
) -> impl Iterator<Item = (Arc<Owner>, Branch)> + use<> {
    let mut remaining = VecDeque::from([(root.clone(), None)]);
    (0..).map_while(move |index| {
        let (owner, parent) = remaining.pop_front()?;
        let at = owner.runtime.now();
        let locked = owner.lock();
        remaining.extend(
            locked
                .nesting
                .owners()
                .map(|(id, nested)| (nested.owner.clone(), Some((index, id)))),
        );
        let (kind, units) = (locked.machine.kind(), locked.machine.units());
        let branch = Branch {
            path: owner.path(),
            kind,
            state: locked.machine.state(),
            at,
            counts: units.counts(),
            troubled: units.troubled(),
            units: if lists_units(kind) {
                units.health()
            } else {
                Health::default()
            },
            parent,
        };
        drop(locked);
        Some((owner, branch))
    })
}

/// How many owners deep the tree is beneath `root`.
pub(super) fn height(root: &Arc<Owner>) -> usize {
    let deepest = branches(root, |_| false)
        .map(|(_, branch)| branch.path.depth())
        .max();
    deepest.unwrap_or(0).saturating_sub(root.path().depth())
}

pub(super) fn units_being_polled(root: &Arc<Owner>) -> Vec<Path> {
    let mut busy = Vec::new();
    for (owner, branch) in branches(root, |_| false) {
        let locked = owner.lock();
        let units = locked
            .machine
            .units()
            .all_data()
            .filter_map(UnitData::spawned);
        let polled = units.filter(|unit| unit.cell.is_being_polled.load(Ordering::Relaxed));
        busy.extend(polled.map(|unit| branch.path.join(&unit.cell.name)));
    }
    busy
}
