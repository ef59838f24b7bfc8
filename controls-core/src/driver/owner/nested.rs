//! The links between an owner, its parent and the owners that run as its units.
//!
//! The drain, the cancel, the deadline and the abort go down. Trouble, progress and the end come up.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, PoisonError, Weak};
use std::time::Duration;

use super::effects::Effects;
use super::{Link, Locked, Owner, UnitRef, subscribe};
use crate::driver::cell::LinkKind;
use crate::machines::reports::Cause;
use crate::machines::{Action, Input};
use crate::values::{
    BoxError, ChildState, Error, Instant, Name, OwnerKind, Path, State, StopReason, UnitId,
    permanent,
};

#[derive(Default)]
pub(in crate::driver) struct Nesting {
    parent: Option<Arc<ParentLink>>,
    /// The `run` future is gone, so only the link can tell the parent of an unclean end.
    pub(in crate::driver) is_run_dropped: bool,
    /// By the unit that each runs as, and then in the order in which they came.
    owners: BTreeMap<(UnitId, u64), NestedOwner>,
    /// Kept from the owner's end until its own abandoned units have exited.
    own_guard: Option<Arc<AbandonGuard>>,
    subtree_guard: Weak<AbandonGuard>,
}

pub(in crate::driver) struct NestedOwner {
    pub(in crate::driver) owner: Arc<Owner>,
    unit_name: Name,
}

/// A nested owner's link to the run that it belongs to, and its entry in that unit's owner.
struct ParentLink {
    link: Link,
    serial: u64,
}

impl Drop for ParentLink {
    fn drop(&mut self) {
        let unit = &self.link.unit;
        let entry = unit
            .owner
            .lock()
            .nesting
            .owners
            .remove(&(unit.cell.id, self.serial));
        if entry.is_some_and(|nested| nested.owner.has_trouble()) {
            report_trouble(unit);
        }
    }
}

/// Lives for as long as anything that was abandoned in or beneath one owner does. It holds the run
/// above that owner, so that two runs never overlap.
#[derive(Default)]
struct AbandonGuard(OnceLock<Box<dyn Send + Sync>>);

impl Nesting {
    /// The unit that this owner runs as.
    pub(in crate::driver) fn parent_unit(&self) -> Option<&Arc<UnitRef>> {
        self.parent.as_ref().map(|parent| &parent.link.unit)
    }

    pub(in crate::driver) fn owners(&self) -> impl Iterator<Item = (UnitId, &NestedOwner)> {
        self.owners.iter().map(|(&(id, _), nested)| (id, nested))
    }

    /// The nested owners, cloned so that they can be used once the lock is released.
    pub(super) fn cloned_owners(&self) -> impl Iterator<Item = Arc<Owner>> + '_ {
        self.owners.values().map(|nested| nested.owner.clone())
    }

    /// The owners that run beneath one unit.
    pub(in crate::driver) fn beneath(&self, id: UnitId) -> impl Iterator<Item = &Arc<Owner>> {
        self.owners
            .range((id, 0)..=(id, u64::MAX))
            .map(|(_, nested)| &nested.owner)
    }

    fn abandon_guard(&mut self) -> Arc<AbandonGuard> {
        let abandoned = self.subtree_guard.upgrade().unwrap_or_default();
        self.subtree_guard = Arc::downgrade(&abandoned);
        abandoned
    }
}

/// `owner` itself, and then each of its ancestors.
pub(in crate::driver) fn ancestors(owner: &Arc<Owner>) -> impl Iterator<Item = Arc<Owner>> {
    std::iter::successors(Some(owner.clone()), |owner| {
        Some(owner.lock().nesting.parent_unit()?.owner.clone())
    })
}

/// Puts `owner` beneath the run that `link` belongs to.
pub(in crate::driver) fn link_to_parent(owner: &Arc<Owner>, link: Link) -> Result<(), BoxError> {
    static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);
    let link = Arc::new(ParentLink {
        link,
        serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed),
    });
    let mut locked = owner.lock();
    if locked.machine.state() >= State::Stopping {
        return Err(permanent(Error::Stopped));
    } else if locked.nesting.parent.is_some() {
        return Err(permanent(
            "this supervisor or controller already runs as another unit",
        ));
    }
    locked.nesting.parent = Some(link.clone());
    drop(locked);

    let unit = &link.link.unit;
    let mut parent = unit.owner.lock();
    let entry = NestedOwner {
        owner: owner.clone(),
        unit_name: unit.cell.name.clone(),
    };
    parent
        .nesting
        .owners
        .insert((unit.cell.id, link.serial), entry);
    let (subscribers, is_beneath_supervisor) =
        (parent.subscribers.clone(), has_supervisor(&parent));
    drop(parent);

    move_to(owner, unit.path(), is_beneath_supervisor);
    subscribe(owner, subscribers.as_slice());
    if unit.owner.is_draining() {
        drain(&unit.owner, vec![owner.clone()]);
    }
    if owner.has_trouble() {
        report_trouble(unit);
    }
    stop_nested(unit);
    Ok(())
}

/// Whether this owner, or one above it, is a supervisor.
fn has_supervisor(locked: &Locked) -> bool {
    locked.log.is_beneath_supervisor || locked.machine.kind() == OwnerKind::Supervisor
}

/// Gives an owner its new path, and those beneath it theirs.
fn move_to(root: &Arc<Owner>, path: Path, is_beneath_supervisor: bool) {
    let mut remaining = vec![(root.clone(), path, is_beneath_supervisor)];
    while let Some((owner, path, is_beneath_supervisor)) = remaining.pop() {
        let mut locked = owner.lock();
        locked.log.is_beneath_supervisor = is_beneath_supervisor;
        let place = |nested: &NestedOwner| {
            (
                nested.owner.clone(),
                path.join(&nested.unit_name),
                has_supervisor(&locked),
            )
        };
        remaining.extend(locked.nesting.owners.values().map(place));
        *owner.path.write().unwrap_or_else(PoisonError::into_inner) = path;
    }
}

/// For an owner that is torn down.
pub(super) fn unlink_from_parent(locked: &mut Locked, effects: &mut Effects) {
    let Some(parent) = locked.nesting.parent.take() else {
        return;
    };
    let error = locked
        .nesting
        .is_run_dropped
        .then(|| locked.machine.result().err())
        .flatten();
    if has_abandoned_units(locked) {
        locked.nesting.own_guard = Some(locked.nesting.abandon_guard());
    }
    let abandoned = locked.nesting.subtree_guard.upgrade();
    effects.call(move |_| {
        error
            .into_iter()
            .for_each(|error| parent.link.unit.cleanup_failed(error));
        abandoned
            .into_iter()
            .for_each(|abandoned| abandoned.hold(&parent.link));
    });
}

fn has_abandoned_units(locked: &Locked) -> bool {
    locked.machine.units().counts().of(ChildState::Abandoned) > 0
}

pub(super) fn release_abandoned(locked: &mut Locked, effects: &mut Effects) {
    if locked.nesting.own_guard.is_some() && !has_abandoned_units(locked) {
        effects.discard(locked.nesting.own_guard.take());
    }
}

impl AbandonGuard {
    /// Holds the run that `link` belongs to. An owner that is stopping starts no further run, and
    /// its report names the stuck unit already, so it only passes the hold on to its own parent.
    fn hold(&self, link: &Link) {
        let mut parent = link.unit.owner.lock();
        let is_stopping = parent.machine.state() >= State::Stopping && !parent.is_torn_down;
        let above = is_stopping.then(|| parent.nesting.abandon_guard());
        drop(parent);
        self.0.get_or_init(|| match above {
            Some(above) => Box::new(above),
            None => Box::new(Link::new(
                &link.unit,
                link.scope,
                LinkKind::AbandonedBeneath,
            )),
        });
    }
}

/// Tells the machine whether an owner beneath `unit` has trouble. That is read under the lock, so
/// calls may overtake each other.
pub(super) fn report_trouble(unit: &UnitRef) {
    unit.owner.update(|locked, now| {
        let has_trouble = locked
            .nesting
            .beneath(unit.cell.id)
            .any(|owner| owner.has_trouble());
        locked
            .machine
            .handle_input(unit.cell.id, Input::NestedTrouble(has_trouble), now);
    });
}

/// Passes the unit's stop on to the owners beneath it, if it is stopping or its run has ended.
pub(in crate::driver) fn stop_nested(unit: &UnitRef) {
    let (now, mut effects) = (unit.owner.runtime.now(), Effects::default());
    pass_stop_down(&unit.owner.lock(), unit.cell.id, now, &mut effects);
    effects.perform(&unit.owner);
}

pub(super) fn pass_stop_down(locked: &Locked, id: UnitId, now: Instant, effects: &mut Effects) {
    let units = locked.machine.units();
    let Some(command) = (!locked.nesting.owners.is_empty())
        .then(|| units.command(id))
        .flatten()
    else {
        return;
    };
    let cancel = command.cancel.or(locked.cancel_reason);
    let time_left = match (cancel, command.action) {
        _ if command.abort => Some(Duration::ZERO),
        (Some(_), _) => units.stop_deadline(id).map(|deadline| deadline - now),
        (None, Action::Run(_) | Action::Idle) => return,
        (None, _) => None,
    };
    for nested in locked.nesting.beneath(id) {
        let nested = nested.clone();
        effects.call(move |owner| {
            if command.abort {
                owner.handle_input(id, Input::NestedProgress);
            }
            follow_parent(&nested, cancel, time_left);
        });
    }
}

/// Aborts the owners beneath a unit that has exited uncleanly, as when the executor drops its task.
pub(super) fn abort_nested(locked: &Locked, unit: &UnitRef, effects: &mut Effects) {
    let cancel = unit.cancel();
    for nested in locked.nesting.beneath(unit.cell.id) {
        let nested = nested.clone();
        effects.call(move |_| follow_parent(&nested, cancel, Some(Duration::ZERO)));
    }
}

/// Begins the stop of a nested owner. Its timer task does the rest, which keeps the stack flat.
///
/// `time_left` is a length and not a time, since the parent may have another clock.
pub(in crate::driver) fn follow_parent(
    owner: &Arc<Owner>,
    cancel: Option<StopReason>,
    time_left: Option<Duration>,
) {
    let reason = cancel
        .filter(|&reason| reason != StopReason::Ended)
        .unwrap_or(StopReason::Shutdown);
    owner.update(|locked, now| {
        locked.stop(Cause::Parent, reason, time_left.map(|left| now + left), now)
    });
}

/// Passes the drain of `root` on to its descendants, and wakes all that waits for it.
pub(super) fn drain(root: &Arc<Owner>, mut descendants: Vec<Arc<Owner>>) {
    let mut to_wake = VecDeque::from([root.clone()]);
    while let Some(owner) = descendants.pop() {
        let mut locked = owner.lock();
        if !owner.is_draining.swap(true, Ordering::AcqRel) {
            locked.machine.units_mut().begin_draining();
            descendants.extend(locked.nesting.cloned_owners());
            drop(locked);
            to_wake.push_back(owner);
        }
    }
    root.runtime.run_in_batches("a drain", move || {
        let Some(owner) = to_wake.front() else {
            return false;
        };
        if owner.drain_began.notify_additional(1) == 0 {
            to_wake.pop_front();
        }
        true
    });
}
