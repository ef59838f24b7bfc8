//! Matching the children to a wanted set, in steps of bounded size.
//!
//! Each reconcile is a numbered *pass*. It marks the children that it wants, and then sweeps away
//! those that lack its mark. A call that comes while passes are under way marks its child with the
//! latest pass's number, so that all of them leave it alone: the later wish wins.

use std::collections::{BTreeMap, BTreeSet};

use super::{Candidate, SupervisorMachine};
use crate::machines::effect::{Effect, Leftover};
use crate::machines::reports::{Reconciled, UnitStop};
use crate::machines::roster::{BATCH, Mark, Refused, Roster};
use crate::machines::unit::Unit;
use crate::values::{Error, Instant, Name, StopReason, UnitId};

/// One reconcile, from [`SupervisorMachine::begin_pass`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pass {
    number: u64,
    deadline: Instant,
}

#[derive(Debug, Default)]
pub(super) struct Passes {
    begun: u64,
    /// How many have been swept or given up.
    applied: u64,
    /// The child that was wanted last. Sets tend to come in attach order, which saves a lookup.
    last_wanted: Option<UnitId>,
    last_swept: Option<UnitId>,
    /// The names that were detached during passes, with the latest pass that must not add them.
    barred: BTreeMap<Name, u64>,
    tallies: BTreeMap<Pass, Tally>,
    /// The stops that each pass waits for.
    awaited: BTreeSet<(UnitId, Pass)>,
}

#[derive(Debug, Default)]
struct Tally {
    result: Reconciled,
    stopping: usize,
}

impl Passes {
    /// The mark for a child that is wished for now: none, unless a pass would undo the wish.
    #[inline]
    pub(super) fn overruled(&self) -> u64 {
        if self.applied < self.begun {
            self.begun
        } else {
            0
        }
    }

    /// Keeps the passes under way from adding `name`. False if there are none.
    #[inline]
    pub(super) fn bar(&mut self, name: &Name) -> bool {
        let under_way = self.applied < self.begun;
        if under_way {
            self.barred.insert(name.clone(), self.begun);
        }
        under_way
    }

    /// Keeps the sweep's place when `id` is removed.
    #[inline]
    pub(super) fn step_around<P: Default>(&mut self, id: UnitId, roster: &Roster<P>) {
        if self.last_swept == Some(id) {
            self.last_swept = roster.before(id);
        }
    }

    fn tally(&mut self, pass: Pass) -> &mut Tally {
        self.tallies.entry(pass).or_default()
    }
}

impl<P: Default> SupervisorMachine<P> {
    /// Begins a reconcile whose stops end by `deadline`.
    ///
    /// The driver checks that the set has no invalid or repeated name. It then calls
    /// [`want`](Self::want) for each child and [`sweep`](Self::sweep) until that is done, or else
    /// [`give_up`](Self::give_up). It takes passes one at a time, in the order in which they began.
    /// [`Effect::Reconciled`] brings the result.
    ///
    /// # Errors
    ///
    /// The supervisor has been stopped.
    pub fn begin_pass(&mut self, deadline: Instant) -> Result<Pass, Error> {
        self.ensure_open()?;
        self.passes.begun += 1;
        Ok(Pass {
            number: self.passes.begun,
            deadline,
        })
    }

    /// Attaches `child`, or replaces its namesake. The payload comes back if neither is needed.
    ///
    /// # Errors
    ///
    /// The supervisor has been stopped.
    pub fn want(
        &mut self,
        pass: Pass,
        child: Candidate<'_, P>,
        now: Instant,
    ) -> Result<Option<P>, Refused<P>> {
        if let Err(error) = self.ensure_open() {
            return Err(Refused {
                error,
                payload: child.payload,
            });
        }
        let name = child.name.clone();
        let expected = self.roster.after(self.passes.last_wanted);
        let old = expected
            .filter(|&id| self.roster.unit(id).is_some_and(|unit| unit.name == name))
            .or_else(|| self.roster.find(&name));
        let mark = old.map_or_else(Mark::default, |old| self.roster.mark(old));
        let is_overruled =
            mark.pass >= pass.number || self.passes.barred.get(&name) >= Some(&pass.number);
        let is_leaving = old.is_some_and(|old| self.is_leaving(old));
        self.passes.last_wanted = old;

        match old {
            _ if is_overruled => {}
            None => {
                self.admit(child, pass.number, now)?;
                self.passes.tally(pass).result.added.push(name);
                return Ok(None);
            }
            Some(old) if is_leaving || mark.revision != child.revision => {
                let was_detached = is_leaving && !self.successors.contains_key(&old);
                self.succeed(old, child, pass.number, pass.deadline, now);
                self.await_stop(old, pass);
                let tally = self.passes.tally(pass);
                tally.result.unclean.extend(self.unclean.get(&old).cloned());
                let list = if was_detached {
                    &mut tally.result.added
                } else {
                    &mut tally.result.replaced
                };
                list.push(name);
                return Ok(None);
            }
            Some(old) => self.roster.set_mark(
                old,
                Mark {
                    pass: pass.number,
                    ..mark
                },
            ),
        }
        self.passes.tally(pass).result.unchanged.push(name);
        Ok(Some(child.payload))
    }

    /// Detaches a batch of the children that the pass did not want. True once there are no more.
    ///
    /// # Errors
    ///
    /// The supervisor has been stopped.
    pub fn sweep(&mut self, pass: Pass, now: Instant) -> Result<bool, Error> {
        self.ensure_open()?;
        for _ in 0..BATCH {
            let Some(id) = self.roster.after(self.passes.last_swept) else {
                self.end_applying();
                self.finish_if_done(pass);
                return Ok(true);
            };
            self.passes.last_swept = Some(id);
            if self.roster.mark(id).pass < pass.number {
                self.sweep_away(id, pass, now);
            }
        }
        Ok(false)
    }

    fn sweep_away(&mut self, id: UnitId, pass: Pass, now: Instant) {
        if self.call_off_successor(id) || !self.is_leaving(id) {
            let tally = self.passes.tally(pass);
            tally
                .result
                .removed
                .extend(self.roster.unit(id).map(|unit| unit.name.clone()));
            tally.result.unclean.extend(self.unclean.get(&id).cloned());
        }
        self.dismiss(id, StopReason::Detach, pass.deadline, now);
        self.await_stop(id, pass);
    }

    /// Ends a pass that was refused, or cut short by a stop. `error` is its result.
    pub fn give_up(&mut self, pass: Pass, error: Error) {
        self.end_applying();
        self.roster
            .push_effect(Effect::Reconciled(Box::new((pass, Err(error)))));
        if let Some(tally) = self.passes.tallies.remove(&pass) {
            self.roster
                .push_effect(Effect::Discard(Leftover::other(tally)));
        }
    }

    fn end_applying(&mut self) {
        let passes = &mut self.passes;
        passes.applied += 1;
        (passes.last_wanted, passes.last_swept) = (None, None);
        if passes.applied == passes.begun {
            passes.barred.clear();
        }
    }

    fn is_leaving(&self, id: UnitId) -> bool {
        self.roster.unit(id).is_some_and(Unit::is_dismissed)
    }

    fn await_stop(&mut self, id: UnitId, pass: Pass) {
        let is_stopping = self.roster.unit(id).is_some_and(|unit| !unit.is_settled());
        if is_stopping && self.passes.awaited.insert((id, pass)) {
            self.passes.tally(pass).stopping += 1;
        }
    }

    /// Tells the passes that wait for this stop.
    #[inline]
    pub(super) fn count_settled(&mut self, stop: &UnitStop) {
        if self.passes.awaited.is_empty() {
            return;
        }
        let first = (
            stop.id,
            Pass {
                number: 0,
                deadline: Instant::ORIGIN,
            },
        );
        while let Some(&(_, pass)) = self
            .passes
            .awaited
            .range(first..)
            .next()
            .filter(|(id, _)| *id == stop.id)
        {
            self.passes.awaited.remove(&(stop.id, pass));
            if let Some(tally) = self.passes.tallies.get_mut(&pass) {
                tally.stopping -= 1;
                tally
                    .result
                    .unclean
                    .extend((!stop.is_clean()).then(|| stop.clone()));
                self.finish_if_done(pass);
            }
        }
    }

    fn finish_if_done(&mut self, pass: Pass) {
        if pass.number <= self.passes.applied && self.passes.tally(pass).stopping == 0 {
            let tally = self.passes.tallies.remove(&pass).unwrap_or_default();
            self.roster
                .push_effect(Effect::Reconciled(Box::new((pass, Ok(tally.result)))));
        }
    }
}
