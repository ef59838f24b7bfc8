//! Reads the library's answers back in the terms of a case.

use super::Real;
use crate::case::{Tag, Unit};
use crate::journal::Fact;
use crate::search::{Verdict, ensure};
use controls_core::*;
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
    /// Whether it ended a backoff.
    Retried(bool),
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
    /// `None` once it is due: the unit then waits only for its turn.
    pub(crate) next_retry: Option<Duration>,
    pub(crate) in_trouble: bool,
}

impl Real {
    pub(crate) fn view(&self) -> View {
        let view = |status: ChildStatus| UnitView {
            tag: self.tags.of(status.id),
            state: status.state,
            restarts: status.restarts,
            panics: status.panics,
            next_retry: status
                .next_retry
                .map(|at| at - Instant::ORIGIN)
                .filter(|at| *at > self.sim.elapsed()),
            in_trouble: status.in_trouble,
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
        if let Some(supervisor) = self.supervisor() {
            let listed: Vec<_> = supervisor
                .troubled()
                .map(|status| self.tags.of(status.id))
                .collect();
            let units = self.view().units.into_iter();
            let marked: Vec<_> = units
                .filter(|unit| unit.in_trouble)
                .map(|unit| unit.tag)
                .collect();
            ensure!(
                listed == marked,
                "troubled() gave {listed:?}, but {marked:?} are in trouble"
            );
        }
        for unit in self.monitor.tree().branches()[0]
            .units
            .iter()
            .filter(|unit| unit.ready)
        {
            self.journal.note(Fact::SeenReady(self.tags.of(unit.id)));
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
