//! A periodic unit's run: one job after another on a beat, all under the run's one context.

use std::task;
use std::time::Duration;

use super::life::{Run, Turn};
use crate::driver::runtime::Alarm;
use crate::policy::{Ending, next_turn};
use crate::support::catch::catch;
use crate::values::Instant;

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

    /// Whether a job is under way or is to start now.
    pub(super) fn has_job(&mut self, cx: &mut task::Context<'_>) -> bool {
        if self.progress.run == Run::Due {
            self.beat().due = self.cell.node.runtime.now();
            self.progress.run = Run::BetweenJobs;
        }
        self.progress.run == Run::UnderWay || self.poll_next_turn(cx)
    }

    /// Whether a job is due. A cancel ends the run instead.
    fn poll_next_turn(&mut self, cx: &mut task::Context<'_>) -> bool {
        if self.cell.cancel().is_some() {
            self.end = Some(self.ok_end());
            self.drop_run();
            return false;
        }
        let clock = self.cell.node.runtime.clock();
        let Beat { due, alarm, .. } = self.beat();
        alarm.poll_until(clock, *due, cx).is_ready()
    }

    /// Takes the job's end back, unless it is the run's too. The next job waits for another poll even
    /// if it is due, so that jobs which overrun cannot hog the thread.
    pub(super) fn finish_job(&mut self, cx: &mut task::Context<'_>) {
        // As a stop error, this panic would be kept once for each job of a run that never ends.
        if let Err(panic) = catch(|| self.body.as_mut().drop_run()) {
            self.add_panic(panic);
        }
        let cell = self.cell;
        let failure = self
            .end
            .take()
            .filter(|end| end.ending() != Ending::Returned);
        self.end = failure.and_then(|end| {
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
