//! Turns a machine's outputs into effects, under the lock.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::effects::Effects;
use super::{Locked, Owner, UnitData, UnitRef, logging, nested};
use crate::driver::cell::{ToWake, UnitCell};
use crate::machines::reports::{Event, EventKind, Failure};
use crate::machines::{Command, Input, Output};
use crate::values::{Instant, StopKind, UnitId};

pub(super) struct Dispatch<'a> {
    owner: &'a Arc<Owner>,
    locked: &'a mut Locked,
    effects: &'a mut Effects,
    now: Instant,
}

impl<'a> Dispatch<'a> {
    pub(super) fn new(
        owner: &'a Arc<Owner>,
        locked: &'a mut Locked,
        effects: &'a mut Effects,
        now: Instant,
    ) -> Self {
        Self {
            owner,
            locked,
            effects,
            now,
        }
    }

    /// Dispatches `first` and all further outputs. The task of `reporter` is the caller, so it is not woken.
    pub(super) fn all(mut self, mut first: Option<Output<UnitData>>, reporter: Option<UnitId>) {
        let is_draining = self.locked.machine.units().is_draining();
        if is_draining {
            // Contexts must see the drain before the cancel that follows it.
            self.publish_drain();
        }
        while let Some(output) = first.take().or_else(|| self.locked.machine.poll_output()) {
            self.output(output, reporter);
        }
        if is_draining {
            self.finish_stop();
        }
        self.locked
            .timer
            .wake_by(self.locked.machine.next_deadline(), self.effects);
    }

    fn output(&mut self, output: Output<UnitData>, reporter: Option<UnitId>) {
        match output {
            Output::Spawn(id, command) => self.spawn(id, command),
            Output::Command(id, command) => {
                if let Some(unit) = self.locked.unit(id) {
                    wake(
                        self.effects,
                        unit,
                        unit.cell.set_command(command, reporter != Some(id)),
                    );
                }
                nested::pass_stop_down(self.locked, id, self.now, self.effects);
            }
            Output::Exited {
                data: UnitData::Spawned(None),
                ..
            } => {}
            Output::Exited {
                data: UnitData::Spawned(Some(unit)),
                kind,
            } => {
                // The unit's task is the caller, and keeps the unit from being freed here.
                wake(self.effects, &unit, unit.cell.set_stop_kind(kind));
                if kind != StopKind::Clean {
                    nested::abort_nested(self.locked, &unit, self.effects);
                }
            }
            Output::Exited { data, .. } => self.drop_before_teardown([data]),
            Output::Unused(data) => self.drop_before_teardown(data),
            Output::Abandoned(id) => {
                if let Some(unit) = self.locked.unit(id) {
                    wake(
                        self.effects,
                        unit,
                        unit.cell.set_stop_kind(StopKind::Abandoned),
                    );
                }
            }
            Output::Failed(failure) => self.failed(*failure),
            Output::Reached(id, milestone, result) => {
                self.locked
                    .watchers
                    .reply(id, milestone, *result, self.effects)
            }
            Output::Event(event) => self.event(event),
            Output::StateChanged => self.state_changed(),
            Output::Progress => {
                if let Some(parent) = self.locked.nesting.parent_unit().cloned() {
                    self.effects
                        .call(move |_| parent.send(Input::NestedProgress));
                }
            }
            Output::Reconciled(id, result) => {
                self.locked.reconciles.reply(id, *result, self.effects)
            }
        }
    }

    fn spawn(&mut self, id: UnitId, command: Command) {
        let Some((name, data)) = self.locked.machine.units_mut().data_mut(id) else {
            return;
        };
        if let UnitData::Unspawned(task) = std::mem::take(data) {
            let cell = UnitCell::new(id, name.clone(), command);
            let unit = Arc::new(UnitRef {
                owner: self.owner.clone(),
                cell,
            });
            *data = UnitData::Spawned(Some(unit.clone()));
            self.effects.spawn(task.into_task(unit));
        }
    }

    fn event(&mut self, mut event: Box<Event>) {
        event.owner = self.owner.path();
        self.effects
            .log(logging::event(self.owner, self.locked, &event));
        self.locked.subscribers.publish(event, self.effects);
    }

    fn failed(&mut self, failure: Failure) {
        let delivery = self.locked.failures.deliver(&failure, self.effects);
        self.effects.log(Some(logging::failure(
            self.owner,
            &failure,
            delivery.has_reader,
        )));
        if delivery.queue_was_full {
            self.event(Event::new(
                self.now,
                failure.id,
                failure.name,
                EventKind::ReportDropped,
            ));
        }
    }

    fn state_changed(&mut self) {
        let has_trouble = self.locked.machine.has_trouble();
        if has_trouble != self.owner.has_trouble() {
            self.owner.has_trouble.store(has_trouble, Ordering::Release);
            if let Some(parent) = self.locked.nesting.parent_unit().cloned() {
                self.effects.call(move |_| nested::report_trouble(&parent));
            }
        }
        let milestones = self.locked.machine.milestones();
        let before = std::mem::replace(&mut self.locked.announced, milestones);
        if before != milestones {
            logging::milestones(self.owner, self.locked, before, self.effects);
            self.effects.changed = true;
        }
    }

    fn publish_drain(&mut self) {
        if !self.owner.is_draining() {
            self.owner.is_draining.store(true, Ordering::Release);
            let nested = self.locked.nesting.cloned_owners().collect();
            self.effects.call(move |owner| nested::drain(owner, nested));
        }
        if self.locked.cancel_reason != self.owner.cancel_reason.load() {
            self.owner.cancel_reason.store(self.locked.cancel_reason);
        }
    }

    /// Drops users' values outside the lock. The owner is not torn down until that has happened.
    fn drop_before_teardown(&mut self, values: impl IntoIterator + 'static) {
        self.locked.pending_drops += 1;
        self.effects.call(move |owner| {
            values
                .into_iter()
                .for_each(|value| owner.runtime.discard(value));
            owner.update(|locked, _| locked.pending_drops -= 1);
        });
    }

    /// Lets go of what a stopping owner no longer needs, and at last says that it is torn down.
    fn finish_stop(&mut self) {
        nested::release_abandoned(self.locked, self.effects);
        if let Some(probes) = self.locked.probes.take() {
            self.drop_before_teardown([probes]);
        }
        let (locked, effects) = (&mut *self.locked, &mut *self.effects);
        if locked.machine.has_stopped() && !std::mem::replace(&mut locked.is_stop_logged, true) {
            logging::stopped(self.owner, locked, effects);
            // The last events must be logged before a waiter can end the process.
            let is_root = locked.nesting.parent_unit().is_none();
            locked.pending_drops += 1;
            effects.call_last(move |owner| {
                if is_root {
                    owner.runtime.flush_log();
                }
                owner.update(|locked, _| locked.pending_drops -= 1);
            });
        }
        if locked.is_stop_logged && locked.pending_drops == 0 && !locked.is_torn_down {
            locked.is_torn_down = true;
            locked.timer.close(effects);
            locked.subscribers.close(effects);
            locked.failures.close(effects);
            nested::unlink_from_parent(locked, effects);
            effects.changed = true;
        }
    }
}

fn wake(effects: &mut Effects, unit: &Arc<UnitRef>, to_wake: ToWake) {
    effects.wake(to_wake.task);
    if to_wake.waiters {
        effects.wake_waiters(unit);
    }
}
