//! An owner that runs as a unit of another.
//!
//! The drain, the deadline and the abort go down its link, and its trouble and its end come back up.

use std::sync::Arc;
use std::time::Duration;

use super::actions::Action;
use super::drain::drain;
use super::{Locked, Machine, Node};
use crate::driver::unit::{Cell, Context, Link};
use crate::machines::Owner;
use crate::machines::reports::Cause;
use crate::values::{Error, Instant, Name, Path, RunResult, State, StopReason, UnitId, permanent};

/// How much longer than a nested owner its ancestors wait, so that the stuck unit is the one named.
const HEAD_START: Duration = Duration::from_millis(20);

pub(super) struct Parent {
    pub(super) link: Arc<Link>,
    /// The `run` future is gone, so only the link can tell the parent of an unclean end.
    unheard: bool,
    next_progress: Instant,
}

/// An owner that runs as one of this owner's units.
pub(super) struct Nested {
    pub(super) node: Arc<Node>,
    pub(super) id: UnitId,
    pub(super) name: Name,
}

impl Parent {
    pub(super) fn unlink(self, locked: &mut Locked) -> Action {
        let error = self
            .unheard
            .then(|| locked.machine.result().err())
            .flatten();
        Action::Unlink(self.link, error, locked.remains())
    }
}

impl Locked {
    /// The unit that must hear that things beneath it are moving, unless it heard so a moment ago.
    #[inline]
    pub(super) fn progress_for_parent(&mut self, now: Instant) -> Option<Arc<Cell>> {
        let parent = self
            .parent
            .as_mut()
            .filter(|parent| parent.next_progress <= now)?;
        self.machine.roster().is_draining().then(|| {
            parent.next_progress = now + HEAD_START / 2;
            parent.link.cell().clone()
        })
    }
}

pub(super) fn pass_progress_up(cell: Arc<Cell>) {
    let mut next = Some(cell);
    while let Some(cell) = next {
        next = cell.node.update(|locked, now| {
            locked
                .machine
                .roster_mut()
                .made_progress(cell.id, now + HEAD_START);
            locked.progress_for_parent(now)
        });
    }
}

impl Node {
    /// This node, and then each of its ancestors.
    pub(super) fn lineage(self: &Arc<Self>) -> impl Iterator<Item = Arc<Node>> {
        std::iter::successors(Some(self.clone()), |node| {
            Some(node.lock().parent.as_ref()?.link.cell().node.clone())
        })
    }

    pub(in crate::driver) fn root(self: &Arc<Self>) -> Arc<Node> {
        self.lineage().last().unwrap_or_else(|| self.clone())
    }

    /// Runs this owner as the run that `cx` belongs to, and returns how it ended.
    pub(in crate::driver) async fn run_beneath(self: &Arc<Self>, cx: &Context) -> RunResult {
        let _nesting = self.nest(cx)?;
        if self.stop_when_pointless() && self.startup().is_none() {
            cx.report(|roster, now| roster.await_nested(cx.cell().id, now));
        }
        // If a stop came first, the wait below reports on it.
        match (!cx.is_cancelled()).then(|| self.start()) {
            None | Some(Err(Error::Stopped)) => {}
            Some(Err(invalid)) => return Err(permanent(invalid)),
            Some(Ok(())) => {
                let is_starting = |node: &Arc<Node>| node.startup().is_none();
                if self.ready().await.is_ok() && !cx.cell().nested().iter().any(is_starting) {
                    cx.ready();
                }
            }
        }
        self.wait_for(|locked| locked.done.then(|| locked.machine.result()))
            .await
    }

    /// The stop hook of a unit that runs this owner. Only one that never ran has anything to do.
    pub(in crate::driver) async fn stop_if_never_run(self: &Arc<Self>, cx: &Context) -> RunResult {
        let is_free =
            |locked: &Locked| locked.parent.is_none() && locked.machine.state() < State::Stopping;
        if cx.attempt() > 0 || !is_free(&self.lock()) {
            return Ok(());
        }
        self.run_beneath(cx).await
    }

    fn startup(&self) -> Option<Result<(), Error>> {
        self.lock().machine.startup()
    }

    /// Has a controller give up when waiting is pointless. False for an owner that waits for nothing.
    fn stop_when_pointless(self: &Arc<Self>) -> bool {
        self.update(|locked, _| match &mut locked.machine {
            Machine::Controller(machine) if machine.roster().counts().total() > 0 => {
                machine.stop_when_pointless();
                true
            }
            _ => false,
        })
    }

    /// How many owners deep the tree is beneath this one.
    fn height(self: &Arc<Self>) -> usize {
        let deepest = self.branches().map(|(_, branch)| branch.path.depth()).max();
        deepest.unwrap_or(0).saturating_sub(self.path().depth())
    }

    fn nest<'a>(
        self: &'a Arc<Self>,
        cx: &'a Context,
    ) -> Result<Nesting<'a>, crate::values::BoxError> {
        let parent = &cx.cell().node;
        // An owner that has not started has no descendants, so the walk is seldom needed.
        let has_started = self.lock().machine.state() != State::New;
        if has_started
            && parent
                .lineage()
                .any(|ancestor| Arc::ptr_eq(&ancestor, self))
        {
            return Err(permanent(
                "a supervisor or controller cannot run beneath itself",
            ));
        }
        let height = if has_started { self.height() } else { 0 };
        if parent.path().depth() + 1 + height > Path::MAX_DEPTH {
            self.shut_down(Cause::Parent);
            return Err(permanent(Error::TooDeep));
        }
        let link = Arc::new(
            cx.link_nested_owner()
                .ok_or_else(|| permanent("the run that this context belongs to has ended"))?,
        );
        self.update(|locked, _| match &mut locked.parent {
            _ if locked.machine.state() >= State::Stopping => Err(permanent(Error::Stopped)),
            Some(_) => Err(permanent(
                "this supervisor or controller already runs as another unit",
            )),
            vacant => {
                *vacant = Some(Parent {
                    link: link.clone(),
                    unheard: false,
                    next_progress: Instant::ORIGIN,
                });
                Ok(())
            }
        })?;

        let (id, name) = (cx.cell().id, &cx.cell().name);
        let mut locked = parent.lock();
        let key = locked.nested.insert(Nested {
            node: self.clone(),
            id,
            name: name.clone(),
        });
        let audience = locked.audience.clone();
        let place = locked.place_beneath(&parent.path(), name);
        drop(locked);
        self.add_listeners(audience.listeners(), Some(place));
        link.adopt(self.clone(), key);
        if parent.is_draining() {
            drain(parent, vec![self.clone()]);
        }
        if self.has_trouble() {
            cx.cell().update_trouble_beneath();
        }
        cx.cell().steer_nested();
        Ok(Nesting {
            node: self,
            cell: cx.cell(),
        })
    }

    /// Gives the owners beneath an aborted unit their head start.
    pub(in crate::driver) fn expect_progress(self: &Arc<Self>, id: UnitId) {
        self.report(|roster, now| roster.made_progress(id, now + HEAD_START));
    }

    pub(in crate::driver) fn forget_nested(&self, key: usize) {
        let node = self.lock().nested.remove(key);
        drop(node);
    }

    /// Follows the parent's cancel. The keeper does the rest, which keeps the stack flat.
    ///
    /// `time_left` is a length and not a time, since the parent may have another clock.
    pub(in crate::driver) fn follow_parent(
        self: &Arc<Self>,
        reason: StopReason,
        time_left: Option<Duration>,
    ) {
        let reason = if reason == StopReason::Ended {
            StopReason::Shutdown
        } else {
            reason
        };
        self.update(|locked, now| {
            locked
                .machine
                .stop(Cause::Parent, reason, time_left.map(|left| now + left), now)
        });
    }
}

/// Stops a nested owner whose `run` future is dropped early.
struct Nesting<'a> {
    node: &'a Arc<Node>,
    cell: &'a Arc<Cell>,
}

impl Drop for Nesting<'_> {
    fn drop(&mut self) {
        let still_linked = self
            .node
            .lock()
            .parent
            .as_mut()
            .map(|parent| parent.unheard = true)
            .is_some();
        if still_linked {
            // The parent's deadline, if there is one by now, goes before the owner's own time-out.
            self.cell.steer_nested();
            self.node.follow_parent(StopReason::Shutdown, None);
        }
    }
}
