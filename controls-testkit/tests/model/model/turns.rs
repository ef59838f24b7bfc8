//! The limit on starts: whose turn it is, and when.

use super::Model;
use super::unit::Life;
use crate::case::{NEVER, Tag};
use crate::journal::{Entry, Fact};
use crate::real::View;
use std::time::Duration;

/// The rules give no order to children that are attached, or get in line, at the same instant. The
/// library's choice is taken for those, and for nothing else.
#[derive(Default)]
pub(super) struct Ties {
    listed: Vec<Tag>,
    begun: Vec<Tag>,
}

impl Ties {
    pub(super) fn place_of(&self, tag: Tag) -> Option<usize> {
        self.listed.iter().position(|other| *other == tag)
    }

    /// The place of the unit's next run among all that began.
    fn place_of_next_run(&self, life: &Life) -> usize {
        let mut own = (0..self.begun.len()).filter(|i| self.begun[*i] == life.unit.tag);
        own.nth(life.runs as usize).unwrap_or(usize::MAX)
    }
}

impl Model {
    /// Takes what the library did up to the end of the call that is about to be predicted.
    pub(crate) fn take_ties_from(&mut self, view: &View, journal: &[Entry]) {
        let begun = journal.iter().filter_map(|entry| match entry.1 {
            Fact::RunBegan(tag) => Some(tag),
            _ => None,
        });
        self.ties = Ties {
            listed: view.units.iter().map(|unit| unit.tag).collect(),
            begun: begun.collect(),
        };
    }

    /// The earliest time at which another run may begin.
    pub(super) fn next_turn(&self) -> Duration {
        let Some((limit, period)) = self.settings.start_limit else {
            return NEVER;
        };
        let oldest = self.starts.iter().nth_back(limit as usize - 1);
        oldest.map_or(Duration::ZERO, |at| at.saturating_add(period))
    }

    /// Whether a run began.
    pub(super) fn grant_turn(&mut self) -> bool {
        if self.next_turn() > self.world.now {
            return false;
        }
        let line = self.lives.iter_mut().filter(|life| life.in_line.is_some());
        let Some(first) = line.min_by_key(|life| (life.in_line, self.ties.place_of_next_run(life)))
        else {
            return false;
        };
        first.launch(&mut self.world);
        self.starts.push(self.world.now);
        true
    }
}
