//! Begins a supervisor's reconciles, and keeps their answers for their callers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::actions::{Action, Actions};
use super::{Node, Payload};
use crate::machines::reports::Reconciled;
use crate::machines::{Leftover, Owner, Pass, WantedSet};
use crate::values::Error;

/// How many batches the caller applies, which is enough for a set of 10,000 that takes the place of
/// 10,000 others. The keeper applies the rest.
const BATCHES_OF_THE_CALLER: usize = if cfg!(controls_tiny_batches) { 1 } else { 128 };

type Answer = Result<Reconciled, Error>;

/// One entry for each [`Ticket`].
#[derive(Default)]
pub(super) struct Reconciles(BTreeMap<Pass, Option<Answer>>);

impl Reconciles {
    pub(super) fn answer(&mut self, pass: Pass, answer: Answer, actions: &mut Actions) {
        match self.0.get_mut(&pass) {
            Some(slot) => (*slot, actions.changed) = (Some(answer), true),
            None => actions.push(Action::Discard(Leftover::other(answer))),
        }
    }
}

impl Node {
    pub(in crate::driver) fn reconcile(
        self: &Arc<Self>,
        set: WantedSet<Payload>,
        budget: Duration,
    ) -> Result<Ticket, Error> {
        let begun = self.update(|locked, now| {
            let machine = locked.machine.supervisor();
            let pass = machine.reconcile(set, now + budget)?;
            machine.tick(now);
            locked.reconciles.0.insert(pass, None);
            Ok((pass, machine.is_reconciling()))
        });
        let (pass, mut has_more) = begun.map_err(|(error, set): (Error, Box<WantedSet<_>>)| {
            set.into_payloads()
                .for_each(|payload| self.runtime.discard(payload));
            error
        })?;
        for _ in 1..BATCHES_OF_THE_CALLER {
            has_more = has_more
                && self.update(|locked, now| {
                    let machine = locked.machine.supervisor();
                    machine.tick(now);
                    machine.is_reconciling()
                });
        }
        Ok(Ticket {
            node: self.clone(),
            pass,
        })
    }
}

/// The right to one reconcile's answer.
pub(in crate::driver) struct Ticket {
    node: Arc<Node>,
    pass: Pass,
}

impl Ticket {
    pub(in crate::driver) async fn answer(self) -> Answer {
        self.node
            .wait_for(|locked| locked.reconciles.0.get_mut(&self.pass)?.take())
            .await
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let unread = self.node.lock().reconciles.0.remove(&self.pass);
        self.node.runtime.discard(unread);
    }
}
