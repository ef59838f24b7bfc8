//! Frees the records of a large owner in the background, so that the last handle is quick to drop.

use std::task::Poll;

use super::{Machine, Node};
use crate::machines::{BATCH, SupervisorMachine, SupervisorSettings};

/// This many take about a millisecond.
const FREED_IN_PLACE: usize = 16 * BATCH;

impl Drop for Node {
    fn drop(&mut self) {
        let machine = &mut self.locked.0.get_mut().machine;
        if machine.roster().counts().total() <= FREED_IN_PLACE {
            return;
        }
        let empty = SupervisorMachine::new(0, &SupervisorSettings::default());
        let mut machine = std::mem::replace(machine, Machine::Supervisor(empty));
        let runtime = self.runtime.clone();
        self.runtime.spawn_chore("an owner's records", move || {
            let records = machine.roster_mut().take_records();
            if records.is_empty() {
                return Poll::Ready(());
            }
            records
                .into_iter()
                .for_each(|record| runtime.discard(record));
            Poll::Pending
        });
    }
}
