//! What a driver reports about a unit's task.

use super::Roster;
use crate::machines::effect::Leftover;
use crate::machines::unit::{Next, Phase, RunEnd, Unit};
use crate::policy::{Budget, ReadyOn};
use crate::values::{BoxError, Instant, Name, RunResult, UnitId};

impl<P: Default> Roster<P> {
    /// Asks what a task with no run under way does next. [`Next::Run`] counts as that run's start.
    pub fn next(&mut self, id: UnitId, now: Instant) -> Next {
        self.change(id, now, Unit::next).unwrap_or(Next::Release)
    }

    /// The current run has given this sign. It is ready if that is the one that its rules wait for.
    pub fn became_ready(&mut self, id: UnitId, sign: ReadyOn, now: Instant) {
        self.change(id, now, |unit, step| unit.became_ready(sign, step));
    }

    /// The current run says what it is doing.
    pub fn set_detail(&mut self, id: UnitId, text: Name, now: Instant) {
        self.change(id, now, |unit, step| unit.set_detail(text, step));
    }

    /// The status probe of a unit with a health threshold has answered.
    pub fn probed(&mut self, id: UnitId, answer: RunResult, now: Instant) {
        let budget = self.budget_without_caller();
        self.change(id, now, |unit, step| unit.probed(answer, budget, step));
    }

    /// The current run has ended, and everything in it has been dropped. The error that it
    /// displaces comes back, to be dropped where a user's destructor may safely run.
    #[inline]
    pub fn run_ended(&mut self, id: UnitId, end: RunEnd, now: Instant) -> (Next, Option<Leftover>) {
        let answer = self.change(id, now, |unit, step| {
            unit.run_ended(end, step);
            (unit.next(step), step.displaced.take())
        });
        answer.unwrap_or((Next::Release, None))
    }

    /// The run's future has ended, but a subtask, a thread or a stop hook of it has not.
    ///
    /// A failure is taken at once, and the driver drops the run's subtasks. A clean end comes back:
    /// the driver awaits the subtasks, and then gives it to [`run_ended`](Self::run_ended). In both
    /// cases it calls [`released`](Self::released) when nothing is left.
    pub fn run_returned(&mut self, id: UnitId, end: RunEnd, now: Instant) -> Option<RunEnd> {
        let budget = self.budget_without_caller();
        self.change(id, now, |unit, step| unit.run_returned(end, budget, step))?
    }

    /// The run's future and its hook have ended, and these subtasks and threads have not.
    pub fn held_by(&mut self, id: UnitId, holders: Option<Name>, now: Instant) {
        self.change(id, now, |unit, step| unit.held_by(holders, step));
    }

    /// Some of what holds the run has been abandoned by a nested owner, so waiting is pointless.
    pub fn abandon_holders(&mut self, id: UnitId, now: Instant) {
        self.change(id, now, Unit::abandon_holders);
    }

    /// Nothing is left of the run.
    pub fn released(&mut self, id: UnitId, now: Instant) {
        self.change(id, now, |unit, _| unit.released());
    }

    /// A controller that runs beneath the unit is starting. The unit is not ready until it gives
    /// [`ReadyOn::Notice`].
    pub fn await_nested(&mut self, id: UnitId, now: Instant) {
        self.change(id, now, |unit, _| unit.await_nested());
    }

    /// Says whether an owner that runs beneath the unit has trouble.
    pub fn set_trouble_beneath(&mut self, id: UnitId, has_trouble: bool, now: Instant) {
        self.change(id, now, |unit, _| unit.set_trouble_beneath(has_trouble));
    }

    /// A job of a periodic unit is about to begin.
    pub fn job_began(&mut self, id: UnitId, now: Instant) {
        self.change(id, now, Unit::job_began);
    }

    /// A job of a periodic unit has ended. Returns when the next is due.
    ///
    /// # Errors
    ///
    /// `end` comes back if the run is over too, for [`run_ended`](Self::run_ended).
    pub fn job_ended(&mut self, id: UnitId, end: RunEnd, now: Instant) -> Result<Instant, RunEnd> {
        self.change(id, now, |unit, step| unit.job_ended(end, step))
            .unwrap_or(Ok(Instant::NEVER))
    }

    /// A stop hook, a destructor or a nested owner failed.
    pub fn cleanup_failed(&mut self, id: UnitId, error: BoxError, now: Instant) {
        self.change(id, now, |unit, step| {
            unit.keep_stop_error(error, false, step)
        });
    }

    /// After [`Next::Release`]: the closure has been dropped, and a stop hook is owed. The hook runs
    /// when the unit is cancelled.
    pub fn awaits_hook(&mut self, id: UnitId, now: Instant) {
        let budget = self.budget_without_caller();
        self.change(id, now, |unit, step| unit.awaits_hook(budget, step));
    }

    /// After a cancel that is not for good: the run and the hook are over.
    pub fn wound_down(&mut self, id: UnitId, aborted: bool, now: Instant) -> Next {
        self.change(id, now, |unit, step| unit.wound_down(aborted, step));
        self.next(id, now)
    }

    /// The task is gone, with all that it held. `end` is a last run that has not been reported, and
    /// `aborted` says that something was dropped unfinished.
    #[inline]
    pub fn exited(&mut self, id: UnitId, end: Option<RunEnd>, aborted: bool, now: Instant) {
        self.change(id, now, |unit, step| {
            if let Some(end) = end {
                unit.run_ended(end, step);
            }
            unit.exited(aborted, step);
        });
    }

    /// Things beneath an aborted unit are still being dropped, so it is not stuck.
    pub fn made_progress(&mut self, id: UnitId, now: Instant) {
        let aborted = self.unit(id).filter(|unit| unit.phase == Phase::Aborted);
        if let Some(deadline) = aborted.and_then(Unit::stop_deadline) {
            self.aborts.sign_of_life(deadline, now);
        }
    }

    /// When a cancelled unit will be aborted.
    pub fn stop_deadline(&mut self, id: UnitId, now: Instant) -> Option<Instant> {
        self.change(id, now, |unit, _| unit.stop_deadline())?
    }

    /// The budget of a stop that nobody gave one for.
    pub fn budget_without_caller(&self) -> Budget {
        Budget::own_timeout_or(self.shutdown_timeout)
    }
}
