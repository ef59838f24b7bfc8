//! When a unit next needs its task or its owner's attention. The deadline of a stop is separate.

use super::{Env, Phase, Unit};
use crate::machines::command::{Action, Request};
use crate::policy::ReadyOn;
use crate::values::Instant;

impl Unit {
    /// When the unit next needs [`handle_timeout`](Self::handle_timeout).
    pub(in crate::machines) fn timer(&self) -> Instant {
        self.read(|cold| cold.timer).unwrap_or(Instant::NEVER)
    }

    pub(in crate::machines) fn handle_timeout<D: Default>(&mut self, env: &mut Env<'_, D>) {
        if self.links_deadline() <= env.now {
            self.abandon_links(env);
        }
        if self.phase == Phase::Running {
            self.check_job_overdue(env);
            let has_lasted = self
                .cold()
                .recovers_at
                .take_if(|at| *at <= env.now)
                .is_some();
            if has_lasted && self.is_ready() {
                self.recover(env);
            }
            self.check_time_limit(env);
        }
    }

    /// Follows every change. It requests a poll if the task has work that is due, and sets the timer.
    #[inline(always)]
    pub(in crate::machines) fn schedule<D>(&mut self, env: &Env<'_, D>) {
        let work_due = self.work_due(env);
        let is_due = work_due <= env.now;
        self.command.request = match self.command.request {
            request @ Some(Request::Heartbeat | Request::Probe)
                if self.next_probe_due(env) <= env.now =>
            {
                request
            }
            _ => is_due.then_some(Request::Poll),
        };
        // Only a unit with cold state has anything that is due later.
        let Some(cold) = &self.cold else { return };
        let alarm = match self.phase {
            Phase::Running => self
                .job_timer(env.now)
                .min(self.run_deadline())
                .min(cold.recovers_at.unwrap_or(Instant::NEVER)),
            _ => self.links_deadline(),
        };
        self.cold().timer = if is_due { alarm } else { alarm.min(work_due) }.finite();
    }

    /// From when [`Unit::on_polled`] would have something to do.
    #[inline(always)]
    fn work_due<D>(&self, env: &Env<'_, D>) -> Instant {
        let is_cancelled = self.command.cancel.is_some();
        let awaits_first_poll = !self.ready && self.rules.ready_on == ReadyOn::Run;
        match self.command.action {
            Action::Run(_) if awaits_first_poll && !is_cancelled => Instant::ORIGIN,
            Action::Run(_) => self.next_probe_due(env),
            Action::Idle | Action::Wait if is_cancelled => Instant::ORIGIN,
            Action::Idle => self.next_job_due().min(self.next_probe_due(env)),
            Action::Wait => self.next_run_due(env),
            Action::CloseContext if self.phase == Phase::Ended => self.failure_report_due(),
            _ => Instant::NEVER,
        }
    }
}
