//! Reading a whole tree, one owner's lock at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Node;
use crate::machines::reports::{Branch, Tree};
use crate::values::Path;

impl Node {
    /// This owner and each one beneath it, parents first.
    pub(in crate::driver) fn branches(
        self: &Arc<Self>,
    ) -> impl Iterator<Item = (Arc<Node>, Branch)> + use<> {
        let mut remaining = VecDeque::from([(self.clone(), None)]);
        (0..).map_while(move |here| {
            let (node, parent) = remaining.pop_front()?;
            let at = node.runtime.now();
            let locked = node.lock();
            remaining.extend(
                locked
                    .nested
                    .iter()
                    .map(|(_, nested)| (nested.node.clone(), Some((here, nested.id)))),
            );
            let roster = locked.machine.roster();
            let branch = Branch {
                path: node.path(),
                kind: locked.machine.kind(),
                state: locked.machine.state(),
                at,
                counts: roster.counts(),
                troubled: roster.troubled(),
                units: roster.health(),
                parent,
            };
            drop(locked);
            Some((node, branch))
        })
    }

    pub(in crate::driver) fn tree(self: &Arc<Self>) -> Tree {
        Tree {
            branches: self.branches().map(|(_, branch)| branch).collect(),
        }
    }

    pub(in crate::driver) fn units_being_polled(self: &Arc<Self>) -> Vec<Path> {
        let mut busy = Vec::new();
        for (node, branch) in self.branches() {
            for unit in branch.units {
                let mut locked = node.lock();
                let cell = locked
                    .machine
                    .roster_mut()
                    .payload_mut(unit.id)
                    .and_then(|(_, payload)| payload.cell());
                if cell.is_some_and(|cell| cell.being_polled.load(Ordering::Relaxed)) {
                    busy.push(branch.path.join(unit.name));
                }
            }
        }
        busy
    }
}
