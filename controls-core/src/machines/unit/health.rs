//! Whether a running unit is well: its readiness, its heartbeat and its health threshold.

use alloc::format;

use super::{AfterStop, Env, Phase, Unit};
use crate::machines::command::{Action, Request};
use crate::machines::output::Verbosity;
use crate::machines::reports::EventKind;
use crate::policy::{ReadyOn, Role, next_turn};
use crate::values::{Instant, RunResult, SharedError, StopReason};

impl Unit {
    /// The run has given this sign. It is ready if that is the one that its rules ask for.
    pub(super) fn on_became_ready<D>(&mut self, sign: ReadyOn, env: &mut Env<'_, D>) {
        if self.phase != Phase::Running || self.is_ready() {
            return;
        }
        self.ready |= sign == self.rules.ready_on;
        if let Some(cold) = self.cold.as_mut().filter(|_| sign == ReadyOn::Notice) {
            cold.awaits_nested = false;
        }
        if !self.is_ready() {
            return;
        }
        if sign != ReadyOn::Run {
            self.since = env.now;
        }
        let level = match self.rules.role {
            Role::Service => Verbosity::Failures,
            Role::Child => Verbosity::All,
        };
        env.emit_at(level, &self.name, || EventKind::Ready);
        if let Some(cold) = &mut self.cold {
            (cold.failed_probes, cold.unready_stops) = (0, 0);
            // A periodic unit has recovered only when a job has succeeded.
            if !self.rules.is_periodic() {
                self.recover(env);
            }
        }
    }

    pub(super) fn recover<D>(&mut self, env: &mut Env<'_, D>) {
        if core::mem::take(&mut self.cold().awaits_recovery) {
            env.emit_at(Verbosity::Failures, &self.name, || EventKind::Recovered);
        }
    }

    /// The first run may take as long as it needs to become ready. A later one is watched from its
    /// start, or a reconnect that hangs would never be noticed.
    fn is_watched(&self) -> bool {
        self.phase == Phase::Running && (self.is_ready() || self.read(|cold| cold.has_been_ready))
    }

    /// The start of the run, and its becoming ready, each count as a heartbeat.
    pub(in crate::machines) fn check_heartbeat(
        &self,
        last_heartbeat: Instant,
        now: Instant,
    ) -> RunResult {
        let silence = now - last_heartbeat.max(self.since);
        match self.rules.heartbeat_timeout {
            Some(limit) if silence > limit && self.is_watched() => {
                Err(format!("no heartbeat for {silence:.1?}").into())
            }
            _ => Ok(()),
        }
    }

    /// Probing ends when the shutdown begins, since what a probe tests is closing then.
    pub(super) fn next_probe_due<D>(&self, env: &Env<'_, D>) -> Instant {
        if self.rules.health_threshold().is_none() {
            return Instant::NEVER;
        }
        let is_probed = self.phase == Phase::Running
            && matches!(self.command.action, Action::Run(_) | Action::Idle)
            && !env.shared.is_draining;
        // The first poll of a run sets the time.
        let due = self.read(|cold| cold.next_probe).unwrap_or(Instant::ORIGIN);
        if is_probed { due } else { Instant::NEVER }
    }

    /// The heartbeat is asked for first. If it is stale, a probe may block on whatever is stuck.
    pub(super) fn probe_if_due<D>(&mut self, env: &Env<'_, D>) {
        if self.next_probe_due(env) > env.now {
            return;
        }
        if self.cold().next_probe.is_none() || !self.is_watched() {
            self.schedule_next_probe(env.now);
        } else if self.rules.heartbeat_timeout.is_some() {
            self.command.request = Some(Request::Heartbeat);
        } else {
            self.command.request = Some(Request::Probe);
        }
    }

    pub(super) fn on_heartbeat<D: Default>(
        &mut self,
        last_heartbeat: Instant,
        env: &mut Env<'_, D>,
    ) {
        match self.check_heartbeat(last_heartbeat, env.now) {
            Ok(()) => self.command.request = Some(Request::Probe),
            Err(stale) => self.on_probed(Err(stale.into()), env),
        }
    }

    fn schedule_next_probe(&mut self, now: Instant) {
        if let Some((_, interval)) = self.rules.health_threshold() {
            let due = &mut self.cold().next_probe;
            *due = Some(next_turn(due.unwrap_or(now), interval, now));
        }
    }

    /// Counts the errors of the heartbeat and the probes, and stops the unit at too many in a row.
    pub(super) fn on_probed<D: Default>(
        &mut self,
        result: Result<(), SharedError>,
        env: &mut Env<'_, D>,
    ) {
        self.schedule_next_probe(env.now);
        let Err(error) = result else {
            return self.cold().failed_probes = 0;
        };
        let is_ready = self.is_ready();
        let Some((limit, _)) = self.rules.health_threshold().filter(|_| self.is_watched()) else {
            return;
        };
        let cold = self.cold();
        cold.failed_probes += 1;
        // A fixed limit would stop a start that is merely slow every time.
        let factor = if is_ready {
            1
        } else {
            2_u32.saturating_pow(cold.unready_stops)
        };
        if cold.failed_probes >= limit.saturating_mul(factor) {
            cold.unready_stops += u32::from(!is_ready);
            cold.last_error = Some(error);
            self.stop_with_default_budget(StopReason::Unhealthy, AfterStop::CountFailure, env);
            self.count_failure(false, env);
        }
    }
}
