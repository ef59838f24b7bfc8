//! A periodic unit's run: one job after another on a beat, all under the run's one context.

use std::task::{self, Poll};
use std::time::Duration;

use super::life::{Run, Turn};
use crate::driver::catch::catch;
use crate::driver::runtime::Alarm;
use crate::policy::{ReadyOn, Role, next_turn};
use crate::values::{Instant, RunResult};

/// When a periodic unit's jobs are due.
pub(super) struct Beat {
    period: Duration,
    /// The turn of the job under way, or else the next turn.
    due: Instant,
    pub(super) alarm: Alarm,
}

impl Beat {
    pub(super) fn new(period: Duration) -> Self {
        Self {
            period,
            due: Instant::NEVER,
            alarm: Alarm::default(),
        }
    }
}

impl Turn<'_> {
    fn beat(&mut self) -> &mut Beat {
        let beat = self.body.as_mut().beat();
        beat.expect("only a unit with a beat is marked as periodic")
    }

    /// Starts at most one job in a poll, so that jobs which overrun cannot hog the thread.
    pub(super) fn poll_jobs(&mut self, cx: &mut task::Context<'_>) {
        let is_first_poll = self.progress.run == Run::Due;
        if is_first_poll {
            self.owe_hooks();
            self.beat().due = self.cell.node.runtime.now();
            self.progress.run = Run::BetweenJobs;
        }
        let is_new_job = self.progress.run == Run::BetweenJobs;
        if !is_new_job || self.poll_next_turn(cx) {
            self.progress.run = Run::UnderWay;
            match self.poll_body(is_new_job, cx) {
                Ok(Poll::Pending) => {}
                Ok(Poll::Ready(result)) => self.finish_job(result, cx),
                Err(panic) => self.finish_run(Err(panic)),
            }
        }
        if is_first_poll && self.progress.run != Run::Over && self.progress.role == Role::Service {
            self.became_ready(ReadyOn::Run);
        }
    }

    /// Whether a job is due. A cancel ends the run instead.
    fn poll_next_turn(&mut self, cx: &mut task::Context<'_>) -> bool {
        if self.cell.cancel().is_some() {
            self.finish_run(Ok(Ok(())));
            return false;
        }
        let clock = self.cell.node.runtime.clock();
        let Beat { due, alarm, .. } = self.beat();
        alarm.poll_until(clock, *due, cx).is_ready()
    }

    fn finish_job(&mut self, result: RunResult, cx: &mut task::Context<'_>) {
        self.end = result.is_err().then(|| self.judge(Ok(result)));
        // As a stop error, this panic would be kept once for each job of a run that never ends.
        if let Err(panic) = catch(|| self.body.as_mut().drop_run()) {
            self.add_panic(panic);
        }
        let cell = self.cell;
        self.end = self.end.take().and_then(|end| {
            cell.node
                .report(|roster, now| roster.job_failed(cell.id, end, now))
        });
        if self.end.is_some() {
            self.progress.run = Run::Over;
            return;
        }
        let beat = self.beat();
        beat.due = next_turn(beat.due, beat.period, cell.node.runtime.now());
        self.progress.run = Run::BetweenJobs;
        if self.poll_next_turn(cx) {
            cx.waker().wake_by_ref();
        }
    }
}
