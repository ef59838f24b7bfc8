use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;
use core::time::Duration;

use super::{ChildStatus, Counts, Health};
use crate::values::{Instant, OwnerKind, Path, State, UnitId};

/// A snapshot of an owner and of every owner beneath it.
///
/// Each branch is from one moment, and
/// different branches from moments close together.
///
/// ```
/// fn print_units(app: &controls_core::Controller) {
///     for unit in app.tree().iter() {
///         println!("{} is {}", unit.owner.join(&unit.status.name), unit.status.state);
///     }
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Tree {
    pub(crate) branches: Vec<Branch>,
}

/// One supervisor or controller in a [`Tree`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Branch {
    /// Where it is.
    pub path: Path,
    /// What it is.
    pub kind: OwnerKind,
    /// Where it is in its life.
    pub state: State,
    /// When this branch was read, on its owner's clock.
    pub at: Instant,
    /// How many of its units are in each state.
    pub counts: Counts,
    /// How many of its units are [in trouble](ChildStatus::in_trouble).
    pub troubled: usize,
    /// Its units.
    pub units: Health,
    /// The index of its parent's branch, and the unit there that it runs as.
    pub parent: Option<(usize, UnitId)>,
}

/// One unit in a [`Tree`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TreeUnit {
    /// Where its owner is.
    pub owner: Path,
    /// Its status.
    pub status: ChildStatus,
    /// How long it has been in that state.
    pub time_in_state: Duration,
    /// How long until its backoff ends, if it is in one.
    pub retry_in: Option<Duration>,
}

impl Tree {
    /// When the root was read.
    pub fn at(&self) -> Instant {
        self.branches[0].at
    }

    /// The owners: the root first, and each parent before its children.
    pub fn branches(&self) -> &[Branch] {
        &self.branches
    }

    /// How many units of the whole tree are in each state.
    pub fn counts(&self) -> Counts {
        self.branches.iter().map(|branch| branch.counts).sum()
    }

    /// Every unit, each followed by those beneath it.
    pub fn iter(&self) -> impl Iterator<Item = TreeUnit> {
        let mut beneath = BTreeMap::<_, Vec<usize>>::new();
        for (index, branch) in self.branches.iter().enumerate().rev() {
            beneath.entry(branch.parent).or_default().push(index);
        }
        let mut stack = vec![(0, self.branches[0].units.iter())];
        core::iter::from_fn(move || {
            loop {
                let (index, units) = stack.last_mut()?;
                let (index, Some(status)) = (*index, units.next()) else {
                    stack.pop();
                    continue;
                };
                let nested = beneath.get(&Some((index, status.id))).into_iter().flatten();
                stack.extend(nested.map(|&index| (index, self.branches[index].units.iter())));
                let Branch { path, at, .. } = &self.branches[index];
                return Some(TreeUnit {
                    owner: path.clone(),
                    time_in_state: *at - status.since,
                    retry_in: status.next_retry.map(|retry| retry - *at),
                    status,
                });
            }
        })
    }
}
