//! Turns a machine's effects into actions under the lock, and performs them outside it.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;

use smallvec::SmallVec;

use super::{Callback, Locked, Node, Payload, delivery, keeper, nesting};
use crate::driver::catch::{catch, discard};
use crate::driver::log;
use crate::driver::runtime::Task;
use crate::driver::unit::{Cell, Link, Work, encode_reason};
use crate::machines::reports::{Event, Failure};
use crate::machines::{Effect, Leftover};
use crate::values::{BoxError, Instant, StopKind};

pub(super) type Actions = SmallVec<[Action; 4]>;

pub(super) enum Action {
    Spawn(Task),
    Wake(Waker),
    /// Passes a change on to what else waits on a unit, and to the owners nested in it.
    Notify(Arc<Cell>),
    Discard(Leftover),
    /// Drops a unit that was never launched.
    Dismiss(Pin<Box<dyn Work>>),
    Log(Box<Event>),
    Changed,
    StartKeeper,
    Deliver(Callback),
    Drain(Vec<Arc<Node>>),
    Progress(Arc<Cell>),
    Unlink(Arc<Link>, Option<BoxError>),
}

impl Node {
    pub(super) fn collect(
        self: &Arc<Self>,
        locked: &mut Locked,
        now: Instant,
        actions: &mut Actions,
    ) {
        if locked.machine.roster().is_draining() {
            // Contexts must see the drain before any unit is woken by the cancel that follows it.
            self.publish_drain(locked, actions);
        }
        while let Some(effect) = locked.machine.poll_effect(now) {
            self.translate(effect, locked, now, actions);
        }
        if locked.machine.roster().is_draining() {
            self.publish_drain(locked, actions);
            self.publish_end(locked, actions);
        }
        let state = locked.machine.state();
        if std::mem::replace(&mut locked.announced_state, state) != state {
            actions.push(Action::Changed);
        }
        locked
            .keeper
            .ensure_due_by(locked.machine.next_deadline(), actions);
    }

    #[inline]
    fn translate(
        self: &Arc<Self>,
        effect: Effect<Payload>,
        locked: &mut Locked,
        now: Instant,
        actions: &mut Actions,
    ) {
        let roster = locked.machine.roster_mut();
        match effect {
            Effect::Launch(id) => {
                let Some((name, payload)) = roster.payload_mut(id) else {
                    return;
                };
                let Payload::Unlaunched(work) = std::mem::take(payload) else {
                    return;
                };
                let cell = Arc::new(Cell::new(self.clone(), id, name.clone()));
                *payload = Payload::Launched(Some(cell.clone()));
                actions.push(Action::Spawn(work.launch(cell)));
            }
            Effect::Signal(id, order) => {
                if let Some(cell) = roster
                    .payload_mut(id)
                    .and_then(|(_, payload)| payload.cell())
                {
                    let (task, has_others) = cell.command(order);
                    actions.extend(task.map(Action::Wake));
                    actions.extend(has_others.then(|| Action::Notify(cell.clone())));
                }
                if order.abort {
                    actions.extend(locked.progress_for_parent(now).map(Action::Progress));
                }
            }
            Effect::Ended {
                payload: Payload::Unlaunched(work),
                ..
            } => {
                locked.dismissing += 1;
                actions.push(Action::Dismiss(work));
            }
            Effect::Ended {
                payload: Payload::Launched(cell),
                kind,
            } => {
                // The unit's task is the caller, and holds the cell too, so nothing is freed here.
                actions.extend(cell.filter(|cell| cell.settle(kind)).map(Action::Notify));
                actions.extend(locked.progress_for_parent(now).map(Action::Progress));
            }
            Effect::Abandoned(id) => {
                let cell = roster
                    .payload_mut(id)
                    .and_then(|(_, payload)| payload.cell());
                actions.extend(
                    cell.filter(|cell| cell.settle(StopKind::Abandoned))
                        .cloned()
                        .map(Action::Notify),
                );
            }
            Effect::Failed(failure) => queue_failure(failure, locked, actions),
            Effect::Event(event) => actions.push(Action::Log(Box::new(event))),
            Effect::Discard(leftover) => actions.push(Action::Discard(leftover)),
        }
    }

    #[inline]
    fn publish_drain(&self, locked: &Locked, actions: &mut Actions) {
        if !self.is_draining() {
            self.draining.store(true, Ordering::Release);
            actions.push(Action::Drain(
                locked.nested.iter().map(|(_, node)| node.clone()).collect(),
            ));
        }
        let mass_cancel = locked.machine.roster().mass_cancel();
        if mass_cancel != self.mass_cancel() {
            self.mass_cancel
                .store(encode_reason(mass_cancel), Ordering::Release);
        }
    }

    #[inline]
    fn publish_end(&self, locked: &mut Locked, actions: &mut Actions) {
        if !locked.machine.has_ended() || locked.dismissing > 0 || locked.done {
            return;
        }
        locked.done = true;
        locked.keeper.dismiss(actions);
        let callback = locked
            .delivery
            .as_mut()
            .and_then(delivery::Delivery::take_idle_callback);
        actions.extend(callback.map(Leftover::other).map(Action::Discard));
        actions.extend(
            locked
                .parent
                .take()
                .map(|parent| parent.unlink(&locked.machine)),
        );
        actions.push(Action::Changed);
    }

    pub(super) fn perform(self: &Arc<Self>, actions: &mut Actions) {
        let mut dismissed = 0;
        for action in actions.drain(..) {
            match action {
                Action::Spawn(task) => self.runtime.spawn_task(task),
                Action::Wake(waker) => waker.wake(),
                Action::Notify(cell) => cell.notify_others(),
                Action::Discard(leftover) => discard(leftover),
                Action::Dismiss(work) => {
                    discard(work);
                    dismissed += 1;
                }
                // Logging calls the `Display` of a user's error.
                Action::Log(event) => drop(catch(move || log::event(&event))),
                Action::Changed => drop(self.changed.notify(usize::MAX)),
                Action::StartKeeper => keeper::spawn(self),
                Action::Deliver(callback) => delivery::spawn(self, callback),
                Action::Drain(nested) => nesting::drain(self, nested),
                Action::Progress(cell) => nesting::pass_progress_up(cell),
                Action::Unlink(link, error) => error
                    .into_iter()
                    .for_each(|error| link.cell().cleanup_failed(error)),
            }
        }
        if dismissed > 0 {
            self.update(|locked, _| locked.dismissing -= dismissed);
        }
    }
}

fn queue_failure(failure: Failure, locked: &mut Locked, actions: &mut Actions) {
    if let Some(delivery) = &mut locked.delivery {
        actions.extend(delivery.push(failure.clone()).map(Action::Deliver));
    }
    let unwanted = match &mut locked.reports {
        Some(reports) => reports.push(failure).err(),
        None => Some(failure),
    };
    actions.push(unwanted.map_or(Action::Changed, |failure| {
        Action::Discard(Leftover::other(failure))
    }));
}
