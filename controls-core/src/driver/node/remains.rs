//! What a stopped owner has abandoned still holds the run above it, so that two runs never overlap.

use std::sync::{Arc, OnceLock, Weak};

use super::Locked;
use super::actions::{Action, Actions};
use crate::driver::unit::Link;
use crate::machines::Leftover;
use crate::values::{ChildState, State};

/// Lives for as long as anything that was abandoned in or beneath one owner does.
#[derive(Default)]
pub(super) struct Remains(OnceLock<Box<dyn Send + Sync>>);

/// An owner's references to its [`Remains`].
#[derive(Default)]
pub(super) struct Abandoned {
    /// Kept from the owner's end until its own abandoned units have returned.
    own: Option<Arc<Remains>>,
    any: Weak<Remains>,
}

impl Abandoned {
    fn remains(&mut self) -> Arc<Remains> {
        let remains = self.any.upgrade().unwrap_or_default();
        self.any = Arc::downgrade(&remains);
        remains
    }
}

impl Locked {
    fn has_abandoned_units(&self) -> bool {
        self.machine.roster().counts().of(ChildState::Abandoned) > 0
    }

    /// What an owner that has just stopped leaves behind, if anything.
    pub(super) fn remains(&mut self) -> Option<Arc<Remains>> {
        if self.has_abandoned_units() {
            self.abandoned.own = Some(self.abandoned.remains());
        }
        self.abandoned.any.upgrade()
    }

    #[inline]
    pub(super) fn release_remains(&mut self, actions: &mut Actions) {
        if self.abandoned.own.is_some() && !self.has_abandoned_units() {
            actions.push(Action::Discard(Leftover::other(self.abandoned.own.take())));
        }
    }
}

impl Remains {
    /// Holds the run that `link` belongs to. An owner that is stopping starts no further run, and
    /// its report names the stuck unit already, so it only passes the hold on to its own parent.
    pub(super) fn hold(&self, link: &Link) {
        let mut parent = link.cell().node.lock();
        let above = (parent.machine.state() >= State::Stopping && !parent.done)
            .then(|| parent.abandoned.remains());
        drop(parent);
        self.0.get_or_init(|| match above {
            Some(above) => Box::new(above),
            None => Box::new(link.for_abandoned()),
        });
    }
}
