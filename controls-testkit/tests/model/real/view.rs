//! Reads the library's answers back in the terms of a case.

use super::Real;
use crate::case::{Tag, Unit};
use crate::journal::Fact;
use crate::search::{Verdict, ensure};
use controls_core::*;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// What a call returned at once.
#[derive(Debug)]
pub(crate) enum Reply {
    Done,
    Refused(Error),
    /// The unit whose context asked for the shutdown.
    AskedBy(Tag),
    Failures(Vec<Tag>),
    Ready(bool),
}

/// What the owner says of itself.
#[derive(Debug, PartialEq)]
pub(crate) struct View {
    pub(crate) state: State,
    pub(crate) units: Vec<UnitView>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct UnitView {
    pub(crate) tag: Tag,
    pub(crate) state: ChildState,
    pub(crate) restarts: u32,
    pub(crate) panics: u32,
    pub(crate) next_retry: Option<Duration>,
}

#[derive(Clone, Default)]
pub(super) struct Tags(Arc<Mutex<BTreeMap<UnitId, Tag>>>);

impl Tags {
    pub(super) fn insert(&self, id: UnitId, tag: Tag) {
        self.0.lock().unwrap().insert(id, tag);
    }

    pub(super) fn of(&self, id: UnitId) -> Tag {
        self.0.lock().unwrap()[&id]
    }

    pub(super) fn id(&self, tag: Tag) -> Option<UnitId> {
        self.0
            .lock()
            .unwrap()
            .iter()
            .find(|entry| *entry.1 == tag)
            .map(|entry| *entry.0)
    }

    pub(super) fn late(&self, stops: &[UnitStop]) -> Vec<Tag> {
        let late = stops.iter().filter(|stop| stop.kind != StopKind::Clean);
        let mut tags: Vec<_> = late.map(|stop| self.of(stop.id)).collect();
        tags.sort_unstable();
        tags
    }
}

impl Real {
    pub(crate) fn view(&self) -> View {
        let view = |status: ChildStatus| UnitView {
            tag: self.tags.of(status.id),
            state: status.state,
            restarts: status.restarts,
            panics: status.panics,
            next_retry: status.next_retry.map(|at| at - Instant::ORIGIN),
        };
        let tree = self.monitor.tree();
        View {
            state: self.monitor.state(),
            units: tree.branches()[0].units.iter().map(view).collect(),
        }
    }

    /// The reports agree with each other at any moment.
    pub(super) fn audit(&self) -> Verdict {
        for branch in self.monitor.tree().branches() {
            for (state, count) in branch.counts.iter() {
                let listed = branch
                    .units
                    .iter()
                    .filter(|unit| unit.state == state)
                    .count();
                ensure!(
                    listed == count,
                    "{count} units are counted as {state}, and {listed} listed"
                );
            }
        }
        for unit in self
            .view()
            .units
            .iter()
            .filter(|unit| unit.state == ChildState::Failed)
        {
            self.journal.note(Fact::SeenFailed(unit.tag));
        }
        Ok(())
    }

    /// Checks that nothing is left, and gives the units that the owner accepted.
    pub(crate) fn finish(self) -> Result<Vec<Unit>, String> {
        let (state, tasks) = (self.monitor.state(), self.sim.live_tasks());
        ensure!(
            state == State::Stopped || self.owner.is_none() && state == State::New,
            "the owner ended up {state}"
        );
        ensure!(tasks == 0, "{tasks} tasks outlived the owner");
        self.shop.contexts.lock().unwrap().clear();
        Ok(self.accepted)
    }
}
