//! Starting an owner: by itself, or as the run of another owner's unit.

use std::sync::Arc;

use super::health::spawn_periodic_checks;
use super::owner::{
    Machine, Owner, UnitRef, ancestors, follow_parent, link_to_parent, stop_nested,
};
use super::task::Context;
use super::tree;
use crate::machines::reports::Cause;
use crate::machines::{Input, OwnerMachine};
use crate::values::{BoxError, Error, Path, RunResult, State, permanent};

pub(super) fn start(owner: &Arc<Owner>) -> Result<(), Error> {
    owner.update(|locked, now| locked.machine.start(now))?;
    spawn_periodic_checks(owner);
    Ok(())
}

/// Runs `owner` as the run that `cx` belongs to, and returns how it ended.
pub(super) async fn run_nested(owner: &Arc<Owner>, cx: &Context) -> RunResult {
    let _stop_on_drop = nest(owner, cx)?;
    if stop_when_pointless(owner) && is_starting(owner) {
        cx.send(Input::NestedStarting);
    }
    // If a stop came first, the wait below reports on it.
    match (!cx.is_cancelled()).then(|| start(owner)) {
        None | Some(Err(Error::Stopped)) => {}
        Some(Err(invalid)) => return Err(permanent(invalid)),
        Some(Ok(())) => {
            if owner.ready().await.is_ok() && !is_any_starting_beneath(cx.unit()) {
                cx.ready();
            }
        }
    }
    owner
        .wait_for(|locked| locked.is_torn_down.then(|| locked.machine.result()))
        .await
}

/// The stop hook of a unit that runs `owner`. Only one that never ran has anything to do.
pub(super) async fn stop_if_never_run(owner: &Arc<Owner>, cx: &Context) -> RunResult {
    let is_free = {
        let locked = owner.lock();
        locked.nesting.parent_unit().is_none() && locked.machine.state() < State::Stopping
    };
    if cx.attempt() == 0 && is_free {
        run_nested(owner, cx).await
    } else {
        Ok(())
    }
}

fn is_starting(owner: &Arc<Owner>) -> bool {
    owner.lock().machine.startup().is_none()
}

fn is_any_starting_beneath(unit: &UnitRef) -> bool {
    let nested: Vec<_> = unit
        .owner
        .lock()
        .nesting
        .beneath(unit.cell.id)
        .cloned()
        .collect();
    nested.iter().any(is_starting)
}

/// Has a controller give up when waiting is pointless. False for an owner that waits for nothing.
fn stop_when_pointless(owner: &Arc<Owner>) -> bool {
    owner.update(|locked, now| match &mut locked.machine {
        Machine::Controller(machine) if machine.units().counts().total() > 0 => {
            machine.stop_when_pointless(now);
            true
        }
        _ => false,
    })
}

fn nest<'a>(owner: &'a Arc<Owner>, cx: &'a Context) -> Result<StopOnDrop<'a>, BoxError> {
    let parent = &cx.unit().owner;
    // An owner that has not started has no descendants, so the walks are seldom needed.
    let has_started = owner.lock().machine.state() != State::New;
    if has_started && ancestors(parent).any(|ancestor| Arc::ptr_eq(&ancestor, owner)) {
        return Err(permanent(
            "a supervisor or controller cannot run beneath itself",
        ));
    }
    let height = if has_started { tree::height(owner) } else { 0 };
    if parent.path().depth() + 1 + height > Path::MAX_DEPTH {
        owner.shut_down(Cause::Parent);
        return Err(permanent(Error::TooDeep));
    }
    let link = cx
        .link_nested_owner()
        .ok_or_else(|| permanent("the run that this context belongs to has ended"))?;
    link_to_parent(owner, link)?;
    Ok(StopOnDrop {
        owner,
        unit: cx.unit(),
    })
}

/// Stops a nested owner whose `run` future is dropped early.
struct StopOnDrop<'a> {
    owner: &'a Arc<Owner>,
    unit: &'a UnitRef,
}

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        let mut locked = self.owner.lock();
        if locked.nesting.parent_unit().is_some() {
            locked.nesting.is_run_dropped = true;
            drop(locked);
            // The parent's deadline, if there is one by now, goes before the owner's own time-out.
            stop_nested(self.unit);
            follow_parent(self.owner, None, None);
        }
    }
}
