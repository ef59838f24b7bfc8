//! Turns a machine's effects into actions, under the lock.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::actions::{Action, Actions};
use super::{Locked, Node, Payload, delivery};
use crate::driver::log::{Entry, Notes};
use crate::driver::unit::{Cell, encode_reason};
use crate::machines::reports::{Event, EventKind, Failure};
use crate::machines::{Effect, Leftover};
use crate::values::{Instant, StopKind};

impl Node {
    #[inline]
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
        let has_trouble = locked.machine.has_trouble();
        if has_trouble != self.has_trouble() {
            self.has_trouble.store(has_trouble, Ordering::Release);
            let unit_above = locked
                .parent
                .as_ref()
                .map(|parent| parent.link.cell().clone());
            actions.push_some(unit_above.map(Action::UpdateTroubleBeneath));
        }
        let milestones = locked.machine.milestones();
        if locked.announced != milestones {
            self.log_milestones(locked.announced, locked, actions);
            locked.announced = milestones;
            actions.changed = true;
        }
        if locked.machine.roster().is_draining() {
            self.publish_drain(locked, actions);
            self.publish_end(locked, actions);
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
            Effect::Launch { id, has_begun } => {
                let Some((name, payload)) = roster.payload_mut(id) else {
                    return;
                };
                let Payload::Unlaunched(work) = std::mem::take(payload) else {
                    return;
                };
                let cell = Arc::new(Cell::new(self.clone(), id, name.clone()));
                *payload = Payload::Launched(Some(cell.clone()));
                actions.push(Action::Spawn(work.launch(cell, has_begun)));
            }
            Effect::Signal(id, order) => {
                if let Some(cell) = roster
                    .payload_mut(id)
                    .and_then(|(_, payload)| payload.cell())
                {
                    actions.wake(cell, cell.command(order));
                }
                if order.abort {
                    actions.push_some(locked.progress_for_parent(now).map(Action::Progress));
                }
            }
            Effect::Ended {
                payload: Payload::Unlaunched(work),
                ..
            } => {
                locked.dismiss(work, actions);
            }
            Effect::Ended {
                payload: Payload::Launched(cell),
                kind,
            } => {
                // The unit's task is the caller, and holds the cell too, so nothing is freed here.
                if let Some(cell) = cell {
                    actions.wake(&cell, cell.settle(kind));
                }
                actions.push_some(locked.progress_for_parent(now).map(Action::Progress));
            }
            Effect::Unused(payloads) if payloads.is_empty() => {}
            Effect::Unused(payloads) => {
                locked.dismissing += 1;
                actions.push(Action::DismissEach(payloads));
            }
            Effect::Abandoned(id) => {
                if let Some(cell) = roster
                    .payload_mut(id)
                    .and_then(|(_, payload)| payload.cell())
                {
                    actions.wake(cell, cell.settle(StopKind::Abandoned));
                }
                actions.push_some(locked.progress_for_parent(now).map(Action::Progress));
            }
            Effect::Failed(failure) => self.queue_failure(*failure, locked, now, actions),
            Effect::Reconciled(reply) => {
                let (pass, answer) = *reply;
                locked.reconciles.answer(pass, answer, actions);
            }
            Effect::Event(event) => self.emit(event, locked, actions),
            Effect::Discard(leftover) => actions.push(Action::Discard(leftover)),
        }
    }

    fn emit(&self, mut event: Box<Event>, locked: &mut Locked, actions: &mut Actions) {
        event.owner = self.path();
        self.log_event(&event, locked, actions);
        locked.audience.emit(event, actions);
    }

    fn queue_failure(
        &self,
        failure: Failure,
        locked: &mut Locked,
        now: Instant,
        actions: &mut Actions,
    ) {
        if let Some(delivery) = &mut locked.delivery {
            actions.push_some(delivery.push(failure.clone()).map(Action::Deliver));
        }
        let is_queued =
            (locked.reports.as_mut()).map(|reports| reports.push(failure.clone()).is_ok());
        actions.changed |= is_queued == Some(true);

        let is_received = is_queued == Some(true) && locked.receivers > 0;
        let is_heard = locked.delivery.is_some() || is_received;
        locked.unread_failures += usize::from(is_received && locked.delivery.is_none());
        let Failure {
            id, name, error, ..
        } = failure;
        let mut failed = Event::new(now, id, name.clone(), EventKind::Failed { error });
        failed.owner = self.path();
        actions.log(Entry::of(
            &failed,
            Notes {
                is_heard,
                ..Notes::default()
            },
        ));
        if is_queued == Some(false) {
            self.emit(
                Event::new(now, id, name, EventKind::ReportDropped),
                locked,
                actions,
            );
        }
    }

    #[inline]
    fn publish_drain(&self, locked: &Locked, actions: &mut Actions) {
        if !self.is_draining() {
            self.draining.store(true, Ordering::Release);
            actions.push(Action::Drain(
                locked
                    .nested
                    .iter()
                    .map(|(_, nested)| nested.node.clone())
                    .collect(),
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
        locked.release_remains(actions);
        if let Some(probes) = locked.probes.take() {
            locked.dismiss(probes, actions);
        }
        if locked.machine.has_ended() && !std::mem::replace(&mut locked.has_ended, true) {
            // The last events must be logged and observed before a waiter can end the process.
            self.log_outcome(locked, actions);
            self.log_unread_report(locked, actions);
            if locked.parent.is_none() {
                actions.push_last(Action::FlushLog);
            }
            locked.dismissing += 1;
            actions.push_last(Action::Dismiss(Leftover::other(())));
        }
        if !locked.has_ended || locked.dismissing > 0 || locked.done {
            return;
        }
        locked.done = true;
        locked.keeper.dismiss(actions);
        locked.audience.dismiss(actions);
        let callback = locked
            .delivery
            .as_mut()
            .and_then(delivery::Delivery::take_idle_callback);
        actions.push_some(callback.map(Leftover::other).map(Action::Discard));
        actions.push_some(locked.parent.take().map(|parent| parent.unlink(locked)));
        actions.changed = true;
    }
}

impl Locked {
    fn dismiss(&mut self, value: impl Send + 'static, actions: &mut Actions) {
        self.dismissing += 1;
        actions.push(Action::Dismiss(Leftover::other(value)));
    }
}
