//! One unit's place in its schedule: which turn is next, and which were taken or missed.
//!
//! A turn is a count of seconds since the Unix epoch, and `wall` is the time since then.

use alloc::vec::Vec;
use core::time::Duration;

use super::Schedule;

/// A turn that is later than this is missed.
const MAX_LATENESS: Duration = Duration::from_secs(60);
/// Each missed turn costs a search, and a clock can be set forward by decades.
const MAX_COUNTED: u32 = 1_000;
const MAX_SPANS: usize = 3;

#[derive(Debug)]
pub(crate) struct Turns {
    schedule: Schedule,
    next: Option<u64>,
    /// The random delay of each turn.
    delay: Duration,
    /// This gives a job that is made up at the start its delay too.
    not_before: Duration,
    /// Sorted spans, from a first turn to a last, that cover every turn that was taken. With only the
    /// latest turn, a job that ran while the clock was years ahead would block all later ones.
    taken: Vec<(u64, u64)>,
}

/// What came of a look at the schedule.
#[derive(Default)]
pub(crate) struct Taken {
    pub(crate) runs_job: bool,
    pub(crate) missed: u32,
}

impl Turns {
    pub(crate) fn new(schedule: Schedule, wall: Duration, random: &mut fastrand::Rng) -> Self {
        let max_delay = u64::try_from(schedule.0.max_delay.as_nanos()).unwrap_or(u64::MAX);
        let (delay, last_run) = (
            Duration::from_nanos(random.u64(0..=max_delay)),
            schedule.0.last_run,
        );
        let mut turns = Self {
            schedule,
            next: None,
            delay,
            not_before: wall.saturating_add(delay),
            taken: last_run.map(|last| (0, last)).into_iter().collect(),
        };
        turns.next = turns.first_after(last_run.unwrap_or(wall.as_secs()));
        turns
    }

    /// When the next turn's job is due.
    pub(crate) fn due(&self) -> Option<Duration> {
        self.next
            .map(|turn| self.delayed(turn).max(self.not_before))
    }

    /// When the turn after the next is due.
    pub(crate) fn second_due(&self) -> Option<Duration> {
        self.first_after(self.next?).map(|turn| self.delayed(turn))
    }

    /// Moves past the turns that are due. Only the latest of them can have a job.
    pub(crate) fn take(&mut self, wall: Duration) -> Taken {
        if self.due().is_none_or(|due| due > wall) {
            return Taken::default();
        }
        let (passed, latest) = self.pass(wall);
        let catches_up = self.schedule.0.last_run.is_some();
        match latest
            .filter(|&turn| catches_up || wall.saturating_sub(self.delayed(turn)) <= MAX_LATENESS)
        {
            Some(turn) => {
                self.record(turn);
                Taken {
                    runs_job: true,
                    missed: passed - 1,
                }
            }
            None => Taken {
                runs_job: false,
                missed: passed,
            },
        }
    }

    /// Skips the turns that were due before `wall`, and counts them.
    pub(crate) fn skip(&mut self, wall: Duration) -> u32 {
        self.pass(wall.saturating_sub(Duration::from_nanos(1))).0
    }

    /// Goes back to the turns that lie ahead again after the clock was set back, unless they were taken.
    pub(crate) fn rewind(&mut self, wall: Duration) {
        self.next = self
            .next
            .into_iter()
            .chain(self.first_after(wall.as_secs()))
            .min();
        self.not_before = self.not_before.min(wall.saturating_add(self.delay));
    }

    /// Moves past the turns that are due by `wall`. Returns their number and the latest.
    fn pass(&mut self, wall: Duration) -> (u32, Option<u64>) {
        let until = wall.saturating_sub(self.delay).as_secs();
        let too_late = until.saturating_sub(MAX_LATENESS.as_secs() + 1);
        let (mut passed, mut latest) = (0, None);
        while let Some(turn) = self.next.filter(|&turn| turn <= until) {
            (passed, latest) = (passed + 1, Some(turn));
            self.next = self.first_after(if passed < MAX_COUNTED {
                turn
            } else {
                turn.max(too_late)
            });
        }
        (passed, latest)
    }

    fn delayed(&self, turn: u64) -> Duration {
        Duration::from_secs(turn).saturating_add(self.delay)
    }

    /// The first turn after `time` that has not been taken.
    fn first_after(&self, mut time: u64) -> Option<u64> {
        loop {
            let turn = self.schedule.0.cron.next_after(time)?;
            match self
                .taken
                .iter()
                .find(|&&(first, last)| (first..=last).contains(&turn))
            {
                Some(&(_, last)) => time = last,
                None => return Some(turn),
            }
        }
    }

    /// Joins the two closest spans when there are too many, so that the gaps of large jumps remain.
    fn record(&mut self, turn: u64) {
        let spans = &mut self.taken;
        spans.insert(
            spans.partition_point(|&(first, _)| first < turn),
            (turn, turn),
        );
        let closest =
            (1..spans.len()).min_by_key(|&index| spans[index].0.saturating_sub(spans[index - 1].1));
        if let Some(index) = closest.filter(|_| spans.len() > MAX_SPANS) {
            spans[index - 1].1 = spans.remove(index).1;
        }
    }
}
