//! Tells a whole tree that its shutdown has begun.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;

use super::Node;
use crate::machines::BATCH;

/// Announces the drain of `root`, and passes it on to all its descendants.
pub(super) fn drain(root: &Arc<Node>, mut descendants: Vec<Arc<Node>>) {
    let mut unannounced = VecDeque::from([root.clone()]);
    while let Some(node) = descendants.pop() {
        let mut locked = node.lock();
        if !node.draining.swap(true, Ordering::AcqRel) {
            locked.machine.roster_mut().begin_draining();
            descendants.extend(locked.nested.iter().map(|(_, nested)| nested.node.clone()));
            drop(locked);
            unannounced.push_back(node);
        }
    }
    root.runtime
        .begin_chore("a drain", move || announce_drain(&mut unannounced));
}

/// Wakes one batch of what waits for the drain of these owners.
fn announce_drain(owners: &mut VecDeque<Arc<Node>>) -> Poll<()> {
    let mut credit = BATCH;
    while let Some(node) = owners.front() {
        let woken = node.drain_began.notify_additional(credit);
        if woken == credit {
            return Poll::Pending;
        }
        owners.pop_front();
        credit -= woken + 1;
    }
    Poll::Ready(())
}
