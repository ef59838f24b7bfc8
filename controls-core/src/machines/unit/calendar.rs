//! A scheduled unit's turns, taken from the wall clock and put on the machine's own.

use alloc::boxed::Box;
use core::time::Duration;

use super::{Env, Unit};
use crate::machines::output::Verbosity;
use crate::machines::reports::EventKind;
use crate::policy::Turns;
use crate::values::{Instant, SharedError, StopReason, UserError};

const NO_WALL_CLOCK: &str = "a scheduled job needs the time of day, and this runtime's clock gives none: \
    its adapter must implement `Clock::wall_clock`";

/// The wait when the clock is past the last turn. With no timer, nobody would see it being corrected.
const PAST_THE_CALENDAR: Duration = Duration::from_secs(365 * 86_400);

fn wall_time<D>(env: &Env<'_, D>) -> Option<Duration> {
    Some(env.shared.wall_clock.as_ref()?.at(env.now))
}

/// The instant at which the wall clock reaches `due`, unless it jumps first.
fn instant_of(due: Option<Duration>, wall: Duration, now: Instant) -> Instant {
    now + due.map_or(PAST_THE_CALENDAR, |due| due.saturating_sub(wall))
}

impl Unit {
    /// Returns whether a job is to begin. The wall clock decides, since the timer may have been set
    /// before a jump.
    pub(super) fn take_scheduled_turn<D: Default>(
        &mut self,
        is_requested: bool,
        env: &mut Env<'_, D>,
    ) -> bool {
        let (Some(schedule), Some(wall)) = (&self.rules.schedule, wall_time(env)) else {
            self.force_failure(
                SharedError::new(UserError::new(NO_WALL_CLOCK)),
                StopReason::Ended,
                env,
            );
            return false;
        };
        let jobs = &mut self.cold.get_or_insert_default().jobs;
        let turns = jobs.turns.get_or_insert_with(|| {
            Box::new(Turns::new(schedule.clone(), wall, &mut env.shared.jitter))
        });
        let taken = turns.take(wall);
        let begins = taken.runs_job || is_requested;
        jobs.due = Some(instant_of(turns.due(), wall, env.now));
        if begins {
            jobs.check_at = instant_of(turns.second_due(), wall, env.now);
        }
        self.count_missed_turns(taken.missed, env);
        begins
    }

    pub(super) fn skip_scheduled_turns<D>(&mut self, env: &mut Env<'_, D>) {
        let missed = self.change_turns(env, Turns::skip).unwrap_or(0);
        self.count_missed_turns(missed, env);
    }

    pub(in crate::machines) fn follows_wall_clock(&self) -> bool {
        self.read(|cold| cold.jobs.turns.is_some())
    }

    pub(in crate::machines) fn on_wall_clock_jump<D>(&mut self, env: &mut Env<'_, D>) {
        self.change_turns(env, Turns::rewind);
    }

    /// Applies `change` to the turns, if there are any, and moves the next job to match.
    fn change_turns<D, T>(
        &mut self,
        env: &Env<'_, D>,
        change: fn(&mut Turns, Duration) -> T,
    ) -> Option<T> {
        let jobs = &mut self.cold.as_mut()?.jobs;
        let (turns, wall) = (jobs.turns.as_mut()?, wall_time(env)?);
        let result = change(turns, wall);
        jobs.due = jobs.due.map(|_| instant_of(turns.due(), wall, env.now));
        Some(result)
    }

    fn count_missed_turns<D>(&mut self, count: u32, env: &mut Env<'_, D>) {
        if count > 0 {
            let total = &mut self.cold().jobs.missed_turns;
            *total = total.saturating_add(count);
            env.emit_at(Verbosity::Failures, &self.name, || EventKind::TurnsMissed {
                count,
            });
        }
    }
}
