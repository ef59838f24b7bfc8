//! A unit's runs: starting one, judging its end, and restarting.

use super::{Fate, Next, Permit, Phase, RunEnd, Step, Unit};
use crate::machines::effect::{Effect, Leftover, Notice, Verbosity};
use crate::machines::reports::{EventKind, Failure};
use crate::policy::{Asked, ReadyOn, Role, Verdict, classify};
use crate::values::{BoxError, Instant, SharedError};

impl Unit {
    /// The owner's word to run.
    #[inline]
    pub(in crate::machines) fn start<P>(&mut self, step: &mut Step<'_, P>) {
        if self.phase != Phase::Pending {
            if self.permit == Permit::Asked {
                self.permit = Permit::Granted;
                self.signal(step);
            }
            return;
        }
        // A child saves its task a turn at the lock, unless the time of each start matters. The
        // shutdown may begin before a service's task is polled, and then it must not start.
        let has_begun = self.rules.role == Role::Child && !step.outbox.gated;
        step.effect(Effect::Launch {
            id: step.id,
            has_begun,
        });
        if has_begun {
            self.begin_run(step);
        } else {
            (self.phase, self.permit) = (Phase::Waiting, Permit::Granted);
        }
    }

    #[inline]
    pub(in crate::machines) fn next<P>(&mut self, step: &mut Step<'_, P>) -> Next {
        match self.phase {
            Phase::Stopping | Phase::Aborted | Phase::Abandoned => Next::Stop,
            Phase::Ending if step.now < self.report_due() => Next::Sleep(self.report_due()),
            Phase::Ending | Phase::Gone => Next::Release,
            Phase::Pending | Phase::Running | Phase::Resting => Next::Wait,
            Phase::Waiting | Phase::Backoff if step.outbox.closed || self.held().is_some() => {
                Next::Wait
            }
            Phase::Backoff if step.now < self.deadline => Next::Sleep(self.deadline),
            Phase::Waiting | Phase::Backoff
                if step.outbox.gated && self.permit != Permit::Granted =>
            {
                if std::mem::replace(&mut self.permit, Permit::Asked) == Permit::Unasked {
                    step.notify(Notice::WantsStart(step.id));
                }
                Next::Wait
            }
            Phase::Waiting | Phase::Backoff => {
                self.begin_run(step);
                Next::Run
            }
        }
    }

    /// Makes the next run due now, if the unit is in a backoff.
    pub(in crate::machines) fn end_backoff<P>(&mut self, step: &mut Step<'_, P>) {
        if self.backs_off(Instant::NEVER, step.now) {
            self.deadline = step.now;
            self.signal(step);
        }
    }

    #[inline]
    fn begin_run<P>(&mut self, step: &mut Step<'_, P>) {
        self.enter(Phase::Running, step.now);
        if std::mem::replace(&mut self.has_run, true) {
            self.begin_again(step);
        }
        self.permit = Permit::Unasked;
        self.ready = self.rules.role == Role::Child && self.rules.ready_on == ReadyOn::Run;

        self.trace(step, || EventKind::Started {
            attempt: self.restarts().saturating_add(1),
            ready: self.ready,
        });
    }

    #[inline]
    pub(in crate::machines) fn run_ended<P>(&mut self, end: RunEnd, step: &mut Step<'_, P>) {
        let (panicked, (asked, verdict)) = (end.has_panicked(), self.verdict(&end, step));
        let error = || end.error.unwrap_or_else(|| "exited unexpectedly".into());
        if panicked && verdict != Verdict::StopError && self.has_counted_failure() {
            return self.add_late_panic(error(), step);
        }
        if panicked {
            self.count_panic();
        }
        self.credit_good_run(step.now);
        match verdict {
            Verdict::Finished if asked == Asked::Cancelled => {}
            Verdict::Finished => self.end_for_good(Fate::Finished, step.now),
            Verdict::StopError => self.keep_stop_error(error(), panicked, step),
            Verdict::Repeat => {
                self.history().failures_in_a_row = 0;
                if !self.try_restart(step) {
                    self.set_last_error("finished with no restart left".into(), step);
                    self.fail_for_good(false, step.now);
                }
            }
            verdict @ (Verdict::Failure | Verdict::Terminal) => {
                self.record_failure(error(), panicked, step);
                if verdict == Verdict::Terminal || !self.try_restart(step) {
                    self.fail_for_good(panicked, step.now);
                }
            }
        }
    }

    #[inline]
    pub(super) fn verdict<P>(&self, end: &RunEnd, step: &Step<'_, P>) -> (Asked, Verdict) {
        // A clean end is not over until its subtasks are, so a cancel until then is in time.
        let asked = end
            .asked
            .filter(|_| !(end.is_ok() && end.awaited_subtasks && self.cancel.is_some()));
        let asked = asked.unwrap_or(match self.cancel {
            Some(_) => Asked::Cancelled,
            None if step.outbox.draining => Asked::Draining,
            None => Asked::Nothing,
        });
        (asked, classify(&self.rules, end.ending, asked))
    }

    pub(super) fn count_panic(&mut self) {
        let panics = &mut self.history().panics;
        *panics = panics.saturating_add(1);
    }

    /// Keeps `error` as the last one, and tells whoever listens.
    #[inline]
    pub(super) fn note_error<P>(
        &mut self,
        error: BoxError,
        step: &mut Step<'_, P>,
        kind: impl FnOnce(SharedError) -> EventKind,
    ) {
        let last = self.set_last_error(error, step);
        if let Some(error) = step.wants(Verbosity::Failures).then(|| last.clone()) {
            self.report(step, kind(error));
        }
    }

    /// Forgives past failures if the run that is now over was long enough.
    #[inline]
    pub(super) fn credit_good_run(&mut self, now: Instant) {
        let (Some(history), Some(policy)) = (&mut self.history, &self.rules.restart) else {
            return;
        };
        let was_up = (self.ready || self.rules.ready_on == ReadyOn::Run) && !history.awaits_nested;
        let counts = self.phase == Phase::Running && was_up;
        if counts && policy.is_good_run(now - self.since) {
            history.tracker.reset();
            history.failures_in_a_row = 0;
        }
    }

    #[inline]
    pub(super) fn record_failure<P>(
        &mut self,
        error: BoxError,
        panicked: bool,
        step: &mut Step<'_, P>,
    ) {
        self.note_error(error, step, |error| EventKind::RunFailed {
            error,
            panicked,
        });
        let history = self.history();
        history.failures_in_a_row = history.failures_in_a_row.saturating_add(1);
        history.awaits_recovery = true;
    }

    /// Spends a restart and begins its backoff. False if there is none to spend.
    #[inline]
    pub(super) fn try_restart<P>(&mut self, step: &mut Step<'_, P>) -> bool {
        let Some(policy) = self.rules.restart.as_ref().filter(|_| !step.outbox.closed) else {
            return false;
        };
        let tracker = &mut self.history.get_or_insert_default().tracker;
        let Some(delay) = tracker.next_delay(policy, step.now, || step.outbox.jitter.f64()) else {
            return false;
        };
        // A cancel that came just after the run's end decides what happens next.
        if self.cancel.is_none() {
            self.enter(Phase::Backoff, step.now);
            self.deadline = step.now + delay;
            self.inform(step, || EventKind::Restarting { delay });
        }
        true
    }

    /// Makes the last error terminal. The owner is told later, once the closure has been dropped.
    pub(super) fn fail_for_good(&mut self, panicked: bool, now: Instant) {
        if self.fate != Some(Fate::Failed) {
            let history = self.history();
            history.untold = history.last_error.clone().map(|error| (error, panicked));
            self.end_for_good(Fate::Failed, now);
        }
    }

    fn end_for_good(&mut self, fate: Fate, now: Instant) {
        if self.fate != Some(Fate::Failed) {
            self.fate = Some(fate);
        }
        if self.cancel.is_none() {
            self.enter(Phase::Ending, now);
        }
    }

    #[inline]
    pub(super) fn tell_of_failure<P>(&mut self, step: &mut Step<'_, P>) {
        let Some((error, panicked)) = self
            .history
            .as_mut()
            .and_then(|history| history.untold.take())
        else {
            return;
        };
        self.report(
            step,
            EventKind::Failed {
                error: error.clone(),
            },
        );
        let failure = Failure {
            id: step.id,
            name: self.name.clone(),
            error,
            restarts: self.restarts(),
            panicked,
        };
        step.notify(Notice::Failed {
            failure: Box::new(failure),
            fatal: panicked && self.rules.panic_is_fatal(),
        });
    }

    /// Counts a restart, and forgets what belonged to the last run so that the record stays bounded.
    #[inline]
    fn begin_again<P>(&mut self, step: &mut Step<'_, P>) {
        let history = self.history.get_or_insert_default();
        history.restarts = history.restarts.saturating_add(1);
        history.has_been_ready |= self.ready && !history.awaits_nested;
        (history.failed_probes, history.awaits_nested) = (0, false);
        (history.detail, history.jobs.turn) = (None, None);
        if !history.stop_errors.is_empty() {
            step.discard(Leftover::other(std::mem::take(&mut history.stop_errors)));
        }
        let gives_no_sign = self.rules.role == Role::Child
            && self.rules.ready_on == ReadyOn::Run
            && self.rules.period.is_none();
        history.alarm = match &self.rules.restart {
            Some(policy) if history.awaits_recovery && gives_no_sign => {
                policy.recovered_at(step.now)
            }
            _ => None,
        };
    }
}
