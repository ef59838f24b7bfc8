//! A wanted set's way into a supervisor: checked whole, offered in batches, and then the sweep.

use std::hash::{BuildHasher, RandomState};
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::Child;
use crate::driver::node::{Feed, Node, Payload};
use crate::driver::unit::Work;
use crate::machines::{BATCH, Candidate, Pass};
use crate::policy::Rules;
use crate::support::catch::discard;
use crate::values::{Error, Name};

pub(super) struct WantedSet {
    children: std::vec::IntoIter<Wanted>,
    rules: Vec<Rules>,
    stage: Stage,
}

/// A child at a quarter of its size, since fresh memory is most of what a large set costs.
struct Wanted {
    name: Name,
    /// Its place in the set's list, which it shares with equal neighbours.
    rules: usize,
    revision: u64,
    work: Pin<Box<dyn Work>>,
}

enum Stage {
    /// The places of the children that have passed, by their names.
    Checking(HashTable<u32>, RandomState),
    Offering,
    Sweeping,
    /// The children that are left are being dropped.
    Refused(Error),
}

impl WantedSet {
    pub(super) fn new(children: impl Iterator<Item = Child>) -> Self {
        let mut rules = Vec::new();
        let children: Vec<_> = children
            .map(|child| Wanted::new(child, &mut rules))
            .collect();
        Self {
            stage: Stage::Checking(HashTable::with_capacity(children.len()), RandomState::new()),
            children: children.into_iter(),
            rules,
        }
    }

    fn offer(&mut self, node: &Arc<Node>, pass: Pass) -> Result<(), Error> {
        let mut unneeded = Vec::with_capacity(self.children.len().min(BATCH));
        let offered = node.update(|locked, now| {
            let machine = locked.machine.supervisor();
            self.children.by_ref().take(BATCH).try_for_each(|child| {
                let child = Candidate::new(
                    child.name,
                    &self.rules[child.rules],
                    Payload::Unlaunched(child.work),
                )
                .revision(child.revision);
                machine
                    .want(pass, child, now)
                    .map(|payload| unneeded.extend(payload))
            })
        });
        unneeded.into_iter().for_each(discard);
        offered.map_err(|refused| {
            discard(refused.payload);
            refused.error
        })
    }
}

impl Wanted {
    #[inline]
    fn new(mut child: Child, known: &mut Vec<Rules>) -> Self {
        child.seal();
        if known.last() != Some(&child.spec.rules) {
            known.push(child.spec.rules);
        }
        Self {
            name: child.spec.name,
            rules: known.len() - 1,
            revision: child.revision,
            work: child.spec.work,
        }
    }
}

/// Checks the next batch of children, and adds them to `passed`.
fn check(
    children: &[Wanted],
    rules: &[Rules],
    passed: &mut HashTable<u32>,
    hasher: &RandomState,
) -> Result<(), Error> {
    let name_at = |&place: &u32| &children[place as usize].name;
    for (place, child) in (passed.len() as u32..)
        .zip(&children[passed.len()..])
        .take(BATCH)
    {
        let name = &child.name;
        rules[child.rules].validate(name)?;
        match passed.entry(
            hasher.hash_one(name),
            |other| name_at(other) == name,
            |other| hasher.hash_one(name_at(other)),
        ) {
            Entry::Vacant(vacancy) => vacancy.insert(place),
            Entry::Occupied(_) => return Err(Error::RepeatedName { name: name.clone() }),
        };
    }
    Ok(())
}

impl Feed for WantedSet {
    fn step(&mut self, node: &Arc<Node>, pass: Pass) -> Poll<Result<(), Error>> {
        let left = self.children.len();
        let next = match &mut self.stage {
            Stage::Checking(passed, hasher) => {
                check(self.children.as_slice(), &self.rules, passed, hasher)
                    .map(|()| (passed.len() == left).then_some(Stage::Offering))
            }
            Stage::Offering => self
                .offer(node, pass)
                .map(|()| (left <= BATCH).then_some(Stage::Sweeping)),
            Stage::Sweeping => {
                match node.update(|locked, now| locked.machine.supervisor().sweep(pass, now)) {
                    Ok(true) => return Poll::Ready(Ok(())),
                    swept => swept.map(|_| None),
                }
            }
            Stage::Refused(error) if left == 0 => return Poll::Ready(Err(error.clone())),
            Stage::Refused(_) => {
                self.children.by_ref().take(BATCH).for_each(discard);
                Ok(None)
            }
        };
        if let Some(next) = next.unwrap_or_else(|error| Some(Stage::Refused(error))) {
            self.stage = next;
        }
        Poll::Pending
    }
}
