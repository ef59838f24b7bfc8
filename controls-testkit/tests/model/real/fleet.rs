//! Calls `replace` and `reconcile`.

use super::Real;
use crate::case::{Tag, Unit, Wait, find};
use crate::journal::{Changes, Fact};
use controls_core::{ChildState, Error, Name};
use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use std::collections::BTreeSet;

impl Real {
    pub(super) fn replace(&mut self, unit: &Unit, wait: Wait) -> Option<Result<(), Error>> {
        let supervisor = self.supervisor()?;
        let (old, new) = (self.tag_named(unit.name), unit.tag);
        let call = supervisor.replace(self.shop.child(unit), wait.budget);
        Some(unless_refused(call).map(|call| {
            self.overrule(|name| name == unit.name);
            self.tags.expect(unit);
            self.accepted.push(unit.clone());
            self.leaving.extend(old);
            old.into_iter().for_each(|old| self.due(old, wait.budget));
            if wait.awaited {
                self.note_when(call.map(move |result| match old {
                    Some(old) => Fact::DetachReturned(old, result.is_ok()),
                    None => result.map(|()| Fact::Attached(new)).unwrap(),
                }));
            }
        }))
    }

    pub(super) fn reconcile(&mut self, wanted: &[Unit], wait: Wait) -> Option<Result<(), Error>> {
        let supervisor = self.supervisor()?;
        let present: BTreeSet<_> = self.view().units.iter().map(|unit| unit.tag).collect();
        let kept: BTreeSet<_> = wanted
            .iter()
            .filter_map(|wish| self.kept_by(wish))
            .collect();
        let children = wanted.iter().map(|unit| self.shop.child(unit));
        let call = supervisor.reconcile(children, wait.budget);
        Some(unless_refused(call).map(|call| {
            self.overrule(|_| true);
            wanted.iter().for_each(|unit| self.tags.expect(unit));
            self.accepted.extend_from_slice(wanted);
            let (leaving, tags) = (&present - &kept, self.tags.clone());
            self.leaving.extend(&leaving);
            leaving.iter().for_each(|old| self.due(*old, wait.budget));
            if wait.awaited {
                self.note_when(call.map(move |result| {
                    let result = match result {
                        // With tiny batches, a stop can come before the last step.
                        Err(Error::Stopped) => {
                            return Fact::Reconciled(Changes::default(), BTreeSet::new());
                        }
                        result => result.expect("a set that was accepted has a result"),
                    };
                    let text = |names: &[Name]| names.iter().map(Name::to_string).collect();
                    let changes = Changes {
                        added: text(&result.added),
                        removed: text(&result.removed),
                        replaced: text(&result.replaced),
                        unchanged: text(&result.unchanged),
                        late: tags.late(&result.unclean),
                    };
                    Fact::Reconciled(changes.sorted(), leaving)
                }));
            }
        }))
    }

    /// The child that may stay because it is what `wish` asks for.
    fn kept_by(&self, wish: &Unit) -> Option<Tag> {
        let status = self.status(wish.name)?;
        let tag = self.tags.of(status.id);
        let old = self.accepted.iter().find(|unit| unit.tag == tag)?;
        let done = matches!(status.state, ChildState::Stopped | ChildState::Failed);
        let leaving = self.leaving.contains(&tag) || done && find!(old, DetachWhenDone);
        (old.revision() == wish.revision() && !leaving).then_some(tag)
    }

    /// Notes that whatever still waits for one of these names must never run.
    pub(super) fn overrule(&self, names: impl Fn(&str) -> bool) {
        for tag in self.tags.give_up(names) {
            self.journal.note(Fact::Overruled(tag));
        }
    }
}

/// A refusal comes at the first poll.
fn unless_refused<T: Send + 'static>(
    call: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<BoxFuture<'static, Result<T, Error>>, Error> {
    let mut call = call.boxed();
    match (&mut call).now_or_never() {
        None => Ok(call),
        Some(Err(error)) if !matches!(error, Error::DetachTimeout { .. }) => Err(error),
        Some(result) => Ok(ready(result).boxed()),
    }
}
