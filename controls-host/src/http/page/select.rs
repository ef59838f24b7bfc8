//! Picks the few hundred units that the page shows, from a tree of any size.

use std::collections::HashMap;

use controls_core::report::Branch;
use controls_core::{ChildState, ChildStatus, Tree, UnitId};
use futures_lite::future::yield_now;

/// The most rows in the list of trouble, and in that of a search.
const LIST_ROWS: usize = 100;
/// The most rows in the outline: in all, for the root, and for each nested owner.
const OUTLINE_ROWS: usize = 300;
const ROOT_ROWS: usize = 100;
const NESTED_ROWS: usize = 10;
/// This is small, since an executor may poll a yielding task dozens of times before it checks its
/// sockets.
const STEPS_PER_YIELD: usize = 128;

/// The first of the units that belong in a list, each with its owner.
#[derive(Default)]
pub(super) struct List<'a> {
    pub(super) rows: Vec<(&'a Branch, ChildStatus)>,
    pub(super) total: usize,
}

/// The part of the tree that the page shows. Branches are identified by their index.
#[derive(Default)]
pub(super) struct Outline {
    pub(super) units: HashMap<usize, Vec<ChildStatus>>,
    /// The branches that run inside each unit that is shown.
    pub(super) beneath: HashMap<(usize, UnitId), Vec<usize>>,
}

/// Yields at short intervals, so that a large tree does not hold the executor's thread.
#[derive(Default)]
struct Yielder(usize);

impl Yielder {
    async fn step(&mut self) {
        self.0 += 1;
        if self.0.is_multiple_of(STEPS_PER_YIELD) {
            yield_now().await;
        }
    }
}

/// The units in trouble, those that will not recover first. Healthy branches are not walked.
pub(super) async fn troubled(tree: &Tree) -> List<'_> {
    let (mut list, mut yielder) = (List::default(), Yielder::default());
    // `None` stands for the units that may still recover.
    for state in [Some(ChildState::Abandoned), Some(ChildState::Failed), None] {
        for branch in tree.branches() {
            yielder.step().await;
            let terminal =
                branch.counts.of(ChildState::Abandoned) + branch.counts.of(ChildState::Failed);
            let count = state.map_or(branch.troubled.saturating_sub(terminal), |state| {
                branch.counts.of(state)
            });
            list.total += count;
            let full = LIST_ROWS.min(list.rows.len() + count);
            for unit in &branch.units {
                if list.rows.len() == full {
                    break;
                }
                let is_terminal = matches!(unit.state, ChildState::Abandoned | ChildState::Failed);
                if unit.in_trouble && is_terminal.then_some(unit.state) == state {
                    list.rows.push((branch, unit));
                }
                yielder.step().await;
            }
        }
    }
    list
}

/// The units whose `owner/name` contains `search` in any letter case, whole matches first.
pub(super) async fn named<'a>(tree: &'a Tree, search: &str) -> List<'a> {
    let (mut list, mut yielder) = (List::default(), Yielder::default());
    if search.is_empty() {
        return list;
    }
    let (mut wanted, mut full_name) = (String::new(), String::new());
    push_lowercase(&mut wanted, search);
    let mut partial = Vec::new();
    for branch in tree.branches() {
        yielder.step().await;
        full_name.clear();
        for name in branch.path.names() {
            push_lowercase(&mut full_name, &name);
            full_name.push('/');
        }
        let owner_end = full_name.len();
        for unit in &branch.units {
            yielder.step().await;
            full_name.truncate(owner_end);
            push_lowercase(&mut full_name, &unit.name);
            if full_name.contains(&wanted) {
                list.total += 1;
                let is_whole = full_name == wanted || full_name[owner_end..] == wanted;
                let rows = if is_whole {
                    &mut list.rows
                } else {
                    &mut partial
                };
                if rows.len() < LIST_ROWS {
                    rows.push((branch, unit));
                }
            }
        }
    }
    list.rows.append(&mut partial);
    list.rows.truncate(LIST_ROWS);
    list
}

fn push_lowercase(to: &mut String, text: &str) {
    if text.is_ascii() {
        let start = to.len();
        to.push_str(text);
        to[start..].make_ascii_lowercase();
    } else {
        to.extend(text.chars().flat_map(char::to_lowercase));
    }
}

/// The first units of the root, and of each owner that runs inside a unit that is shown.
pub(super) async fn outline(tree: &Tree) -> Outline {
    let (mut outline, mut yielder) = (Outline::default(), Yielder::default());
    let mut room = OUTLINE_ROWS;
    for (index, branch) in tree.branches().iter().enumerate() {
        yielder.step().await;
        let limit = match branch.parent.map(|unit| outline.beneath.get_mut(&unit)) {
            None => ROOT_ROWS,
            Some(Some(siblings)) if siblings.len() < NESTED_ROWS => {
                siblings.push(index);
                NESTED_ROWS
            }
            Some(_) => continue,
        };
        let units: Vec<_> = branch.units.iter().take(limit.min(room)).collect();
        room -= units.len();
        let shown = units.iter().map(|unit| ((index, unit.id), Vec::new()));
        outline.beneath.extend(shown);
        outline.units.insert(index, units);
    }
    outline
}
