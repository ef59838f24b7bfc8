//! A periodic unit's run: one job after another on a beat, all under the run's one context.

use std::task;

use super::life::{Run, Turn};
use crate::driver::catch::catch;
use crate::driver::runtime::Alarm;
use crate::values::Instant;

/// The wait for a periodic unit's next job.
#[derive(Default)]
pub(super) struct Beat {
    due: Instant,
    pub(super) alarm: Alarm,
}

impl Turn<'_> {
    fn beat(&mut self) -> &mut Beat {
        let beat = self.body.as_mut().beat();
        beat.expect("only a unit with a beat is marked as periodic")
    }

    /// Whether a job is under way or is to start now.
    pub(super) fn has_job(&mut self, cx: &mut task::Context<'_>) -> bool {
        if self.progress.run == Run::Due {
            self.beat().due = Instant::ORIGIN;
            self.progress.run = Run::BetweenJobs;
        }
        if self.progress.run == Run::UnderWay {
            return true;
        }
        let is_due = self.poll_next_turn(cx);
        if is_due {
            self.cell
                .node
                .report(|roster, now| roster.job_began(self.cell.id, now));
        }
        is_due
    }

    /// Whether a job is due. A cancel ends the run instead.
    fn poll_next_turn(&mut self, cx: &mut task::Context<'_>) -> bool {
        if self.cell.cancel().is_some() {
            self.end = Some(self.ok_end());
            self.drop_run();
            return false;
        }
        let clock = self.cell.node.runtime.clock();
        let Beat { due, alarm } = self.beat();
        alarm.poll_until(clock, *due, cx).is_ready()
    }

    /// Takes the job's end back, unless it is the run's too. The next job waits for another poll even
    /// if it is due, so that jobs which overrun cannot hog the thread.
    pub(super) fn finish_job(&mut self, cx: &mut task::Context<'_>) {
        // As a stop error, this panic would be kept once for each job of a run that never ends.
        if let Err(panic) = catch(|| self.body.as_mut().drop_run()) {
            self.add_panic(panic);
        }
        let (cell, end) = (self.cell, self.end.take().unwrap_or_else(|| self.ok_end()));
        match cell
            .node
            .report(|roster, now| roster.job_ended(cell.id, end, now))
        {
            Ok(due) => (self.beat().due, self.progress.run) = (due, Run::BetweenJobs),
            Err(end) => return (self.end, self.progress.run) = (Some(end), Run::Returned),
        }
        if self.poll_next_turn(cx) {
            cell.node.runtime.clock().yield_now(cx.waker());
        }
    }
}
