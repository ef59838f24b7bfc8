//! A wanted set's way into a supervisor: checked whole, offered in batches, and then the sweep.

use std::collections::HashSet;
use std::sync::Arc;
use std::task::Poll;

use super::Child;
use crate::driver::catch::discard;
use crate::driver::node::{Feed, Node};
use crate::machines::{BATCH, Pass};
use crate::values::{Error, Name};

pub(super) struct WantedSet {
    children: std::vec::IntoIter<Child>,
    stage: Stage,
}

enum Stage {
    /// The names so far.
    Checking(HashSet<Name>),
    Offering,
    Sweeping,
    /// The children that are left are being dropped.
    Refused(Error),
}

impl WantedSet {
    pub(super) fn new(children: Vec<Child>) -> Self {
        Self {
            stage: Stage::Checking(HashSet::with_capacity(children.len())),
            children: children.into_iter(),
        }
    }

    fn offer(&mut self, node: &Arc<Node>, pass: Pass) -> Result<(), Error> {
        let mut unneeded = Vec::with_capacity(self.children.len().min(BATCH));
        let offered = node.update(|locked, now| {
            let machine = locked.machine.supervisor();
            self.children.by_ref().take(BATCH).try_for_each(|child| {
                child
                    .offer(|child| machine.want(pass, child, now))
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

fn check(child: &mut Child, seen: &mut HashSet<Name>) -> Result<(), Error> {
    let name = &child.spec.name;
    child.spec.rules.validate(name)?;
    if !seen.insert(name.clone()) {
        return Err(Error::RepeatedName { name: name.clone() });
    }
    child.seal();
    Ok(())
}

impl Feed for WantedSet {
    fn step(&mut self, node: &Arc<Node>, pass: Pass) -> Poll<Result<(), Error>> {
        let left = self.children.len();
        let next = match &mut self.stage {
            Stage::Checking(seen) => {
                let mut batch = self.children.as_mut_slice()[seen.len()..]
                    .iter_mut()
                    .take(BATCH);
                let checked = batch.try_for_each(|child| check(child, seen));
                checked.map(|()| (seen.len() == left).then_some(Stage::Offering))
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
