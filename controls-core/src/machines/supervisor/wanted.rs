//! The children that a reconcile is to leave a supervisor with.

use alloc::borrow::Borrow;
use alloc::vec::Vec;
use core::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::ChildSpec;
use crate::machines::unit_set::{NameHasher, Rejected};
use crate::policy::Rules;
use crate::values::{Error, Name};

/// Valid children with distinct names, for [`reconcile`](super::SupervisorMachine::reconcile).
///
/// It needs no machine, so a driver can build a large one outside its lock.
#[derive(Debug)]
pub struct WantedSet<D> {
    pub(super) children: Vec<Wanted<D>>,
    /// Neighbours with equal rules share one entry, since fresh memory is most of what a set costs.
    pub(super) rules: Vec<Rules>,
    /// Indexes into `children`, by name.
    index: HashTable<u32>,
    hasher: NameHasher,
}

#[derive(Debug)]
pub(super) struct Wanted<D> {
    pub(super) name: Name,
    pub(super) rules: u32,
    pub(super) revision: u64,
    pub(super) data: D,
    /// What was done with it, once it has been applied and its data taken.
    pub(super) change: Option<Change>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Change {
    Added,
    Replaced,
    Unchanged,
}

impl<D> WantedSet<D> {
    /// Checks the children, and collects them.
    ///
    /// # Errors
    ///
    /// A name or its rules are invalid, or a name is repeated. The data of the children up to that
    /// one comes back.
    pub fn new(
        children: impl IntoIterator<Item = ChildSpec<impl Borrow<Rules>, D>>,
    ) -> Result<Self, Rejected<Vec<D>>> {
        let children = children.into_iter();
        let mut set = Self {
            children: Vec::with_capacity(children.size_hint().0),
            rules: Vec::new(),
            index: HashTable::with_capacity(children.size_hint().0),
            hasher: NameHasher::default(),
        };
        for child in children {
            if let Err(Rejected { error, data }) = set.push(child) {
                let mut rejected = set.reject(error);
                rejected.data.push(data);
                return Err(rejected);
            }
        }
        Ok(set)
    }

    fn push(&mut self, child: ChildSpec<impl Borrow<Rules>, D>) -> Result<(), Rejected<D>> {
        let ChildSpec {
            name,
            rules,
            revision,
            data,
        } = child;
        let rules = rules.borrow();
        if let Err(error) = rules.validate(&name) {
            return Err(Rejected { error, data });
        }
        let name_at = |&index: &u32| self.children[index as usize].name.as_str();
        let entry = self.index.entry(
            self.hasher.hash_one(name.as_str()),
            |other| name_at(other) == name,
            |other| self.hasher.hash_one(name_at(other)),
        );
        let Entry::Vacant(vacancy) = entry else {
            return Err(Rejected {
                error: Error::RepeatedName { name },
                data,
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
            data,
            change: None,
        });
        Ok(())
    }

    pub(super) fn reject(self, error: Error) -> Rejected<Vec<D>> {
        let data = self.children.into_iter().map(|child| child.data).collect();
        Rejected { error, data }
    }

    pub(super) fn index_of(&self, name: &str) -> Option<usize> {
        let is_named = |&index: &u32| self.children[index as usize].name == name;
        Some(*self.index.find(self.hasher.hash_one(name), is_named)? as usize)
    }
}
