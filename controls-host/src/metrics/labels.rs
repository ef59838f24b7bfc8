//! Which names become labels.
//!
//! A service's name is fixed by the program. A child's name, and every name beneath a child, can
//! come from data, and would create an unbounded number of series.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::sync::Mutex;

use controls_core::report::OwnerKind;
use controls_core::support::lock;
use controls_core::{Name, Path, Tree};
use metrics::Label;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Labels {
    /// The services from the root down to the unit, or to the first supervisor above it.
    service: String,
    is_child: bool,
    /// The rest of the path, if `Metrics::child_names` was called.
    child: Option<String>,
}

impl Labels {
    pub(super) fn to_vec(&self) -> Vec<Label> {
        let role = if self.is_child { "child" } else { "service" };
        let mut labels = vec![
            Label::new("service", self.service.clone()),
            Label::new("role", role),
        ];
        labels.extend(self.child.clone().map(|child| Label::new("child", child)));
        labels
    }

    pub(super) fn with(&self, key: &'static str, value: &'static str) -> Vec<Label> {
        let mut labels = self.to_vec();
        labels.push(Label::new(key, value));
        labels
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// The root of the metrics is itself nested, and this owner is one of its ancestors.
    AboveRoot,
    Within(OwnerKind),
}

pub(super) struct Labeller {
    child_names: bool,
    /// A cache of the owners that are not beneath a child, since an event does not say what kind
    /// its owner is.
    positions: Mutex<BTreeMap<Vec<Name>, Position>>,
}

impl Labeller {
    pub(super) fn new(child_names: bool) -> Self {
        Self {
            child_names,
            positions: Mutex::default(),
        }
    }

    /// `tree` is called only for an owner that has not been seen before.
    pub(super) fn of_unit<T: Borrow<Tree>>(
        &self,
        owner: &Path,
        name: &Name,
        tree: impl Fn() -> T,
    ) -> Labels {
        let mut names = owner.names();
        names.push(name.clone());
        self.of_names(names, tree)
    }

    pub(super) fn of_names<T: Borrow<Tree>>(
        &self,
        names: Vec<Name>,
        tree: impl Fn() -> T,
    ) -> Labels {
        let is = |depth: usize, position| self.position(&names[..depth], &tree) == Some(position);
        let root = (0..names.len())
            .take_while(|&depth| is(depth, Position::AboveRoot))
            .count();
        let services = (root..names.len())
            .take_while(|&depth| is(depth, Position::Within(OwnerKind::Controller)))
            .count();
        let (services, children) = names[root..].split_at(services);
        Labels {
            service: join(services),
            is_child: !children.is_empty(),
            child: self.child_names.then(|| join(children)),
        }
    }

    /// The labels that all of an owner's units have, if they have the same.
    pub(super) fn shared_by_units(&self, owner: &Path, tree: &Tree) -> Option<Labels> {
        if self.child_names {
            return None;
        }
        let any_unit = self.of_unit(owner, &Name::from(""), || tree);
        any_unit.is_child.then_some(any_unit)
    }

    fn position<T: Borrow<Tree>>(&self, owner: &[Name], tree: impl Fn() -> T) -> Option<Position> {
        let positions = || lock(&self.positions);
        if let Some(&known) = positions().get(owner) {
            return Some(known);
        }
        let tree = tree();
        let branches = tree.borrow().branches();
        let position = if owner.len() < branches.first()?.path.depth() {
            Position::AboveRoot
        } else {
            let is_at = |path: &Path| path.depth() == owner.len() && path.names() == owner;
            Position::Within(branches.iter().find(|branch| is_at(&branch.path))?.kind)
        };
        positions().insert(owner.to_vec(), position);
        Some(position)
    }
}

/// Joins names, escaped so that different paths stay different. The Prometheus exporter reads a
/// backslash as an escape, and would otherwise print two names as the same series.
fn join(names: &[Name]) -> String {
    let escape = |name: &Name| {
        (name.as_str().replace('%', "%25"))
            .replace('/', "%2F")
            .replace('\\', "%5C")
    };
    names.iter().map(escape).collect::<Vec<_>>().join("/")
}
