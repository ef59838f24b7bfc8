//! Those who wait for one unit.

use std::collections::BTreeMap;

use futures_channel::oneshot;

use super::effects::Effects;
use crate::driver::catch::catch;
use crate::machines::Milestone;
use crate::machines::reports::UnitError;
use crate::values::UnitId;

type Reply = Result<(), UnitError>;

pub(in crate::driver) enum Watcher {
    Caller(oneshot::Sender<Reply>),
    Callback(Box<dyn FnOnce(Reply) + Send>),
}

#[derive(Default)]
pub(in crate::driver) struct Watchers(BTreeMap<(UnitId, Milestone), Vec<Watcher>>);

impl Watchers {
    pub(in crate::driver) fn add_caller(
        &mut self,
        id: UnitId,
        milestone: Milestone,
    ) -> oneshot::Receiver<Reply> {
        let (sender, receiver) = oneshot::channel();
        self.add(id, milestone, Watcher::Caller(sender));
        receiver
    }

    pub(in crate::driver) fn add(&mut self, id: UnitId, milestone: Milestone, watcher: Watcher) {
        let watchers = self
            .0
            .entry((id, milestone))
            .or_insert_with(|| Vec::with_capacity(1));
        // A wait in a `select!` loop is dropped and made again each time round.
        if watchers.len() == watchers.capacity() {
            watchers.retain(
                |watcher| !matches!(watcher, Watcher::Caller(sender) if sender.is_canceled()),
            );
            watchers.reserve(watchers.len());
        }
        watchers.push(watcher);
    }

    pub(super) fn reply(
        &mut self,
        id: UnitId,
        milestone: Milestone,
        reply: Reply,
        effects: &mut Effects,
    ) {
        let watchers = self.0.remove(&(id, milestone)).unwrap_or_default();
        effects.call(move |owner| {
            for watcher in watchers {
                let told = catch(|| match watcher {
                    Watcher::Caller(sender) => drop(sender.send(reply.clone())),
                    Watcher::Callback(callback) => callback(reply.clone()),
                });
                if let Err(panic) = told {
                    owner
                        .runtime
                        .log_panic("a callback for a unit's end panicked", panic);
                }
            }
            owner.runtime.discard(reply);
        });
    }
}
