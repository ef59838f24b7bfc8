//! The children that a reconcile is to leave a supervisor with.

use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::Candidate;
use crate::machines::roster::Refused;
use crate::policy::Rules;
use crate::values::{Error, Name};

/// Valid children with distinct names, for [`reconcile`](super::SupervisorMachine::reconcile).
///
/// It needs no machine, so a driver can build a large one outside its lock.
#[derive(Debug)]
pub struct WantedSet<P> {
    pub(super) children: Vec<Wanted<P>>,
    /// Neighbours with equal rules share one entry, since fresh memory is most of what a set costs.
    pub(super) rules: Vec<Rules>,
    /// Places in `children`, by name.
    index: HashTable<u32>,
    hasher: RandomState,
}

#[derive(Debug)]
pub(super) struct Wanted<P> {
    pub(super) name: Name,
    pub(super) rules: u32,
    pub(super) revision: u64,
    pub(super) payload: P,
    /// What was done with it, once it has been applied and its payload taken.
    pub(super) change: Option<Change>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Change {
    Added,
    Replaced,
    Unchanged,
}

impl<P> WantedSet<P> {
    /// An empty set with room for this many children.
    pub fn with_capacity(children: usize) -> Self {
        Self {
            children: Vec::with_capacity(children),
            rules: Vec::new(),
            index: HashTable::with_capacity(children),
            hasher: RandomState::new(),
        }
    }

    /// Adds a child.
    ///
    /// # Errors
    ///
    /// Its name or its rules are invalid, or the set has its name already.
    #[inline]
    pub fn push(&mut self, child: Candidate<'_, P>) -> Result<(), Refused<P>> {
        let Candidate {
            name,
            rules,
            revision,
            payload,
        } = child;
        if let Err(error) = rules.validate(&name) {
            return Err(Refused { error, payload });
        }
        let name_at = |&place: &u32| self.children[place as usize].name.as_str();
        let entry = self.index.entry(
            self.hasher.hash_one(name.as_str()),
            |other| name_at(other) == name,
            |other| self.hasher.hash_one(name_at(other)),
        );
        let Entry::Vacant(vacancy) = entry else {
            return Err(Refused {
                error: Error::RepeatedName { name },
                payload,
            });
        };
        vacancy.insert(self.children.len() as u32);
        if self.rules.last() != Some(rules) {
            self.rules.push(rules.clone());
        }
        let rules = self.rules.len() as u32 - 1;
        self.children.push(Wanted {
            name,
            rules,
            revision,
            payload,
            change: None,
        });
        Ok(())
    }

    /// Takes the set apart, for a driver that must drop each payload with care.
    pub fn into_payloads(self) -> impl Iterator<Item = P> {
        self.children.into_iter().map(|child| child.payload)
    }

    pub(super) fn place_of(&self, name: &str) -> Option<usize> {
        let is_named = |&place: &u32| self.children[place as usize].name == name;
        Some(*self.index.find(self.hasher.hash_one(name), is_named)? as usize)
    }
}
