//! When a calendar job runs.

use alloc::sync::Arc;
use core::fmt;
use core::time::Duration;
use std::time::SystemTime;

use super::cron::{ScheduleError, ZonedCron};
use super::wall_clock::since_epoch;

/// The turns of a [scheduled](crate::Child::scheduled) job. It needs the feature `calendar`.
///
/// It is cheap to clone, and clones share their memory.
///
/// ```
/// use controls_core::Schedule;
/// use std::time::Duration;
///
/// let nightly = Schedule::cron("30 2 * * MON-FRI", "Europe/Berlin")?.random_delay(Duration::from_secs(300));
/// assert_eq!(nightly.to_string(), "30 2 * * MON-FRI in Europe/Berlin");
/// # Ok::<(), controls_core::ScheduleError>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Schedule(pub(super) Arc<Settings>);

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Settings {
    pub(super) cron: Arc<ZonedCron>,
    pub(super) max_delay: Duration,
    /// In seconds since the Unix epoch. `Some` if a missed turn is made up.
    pub(super) last_run: Option<u64>,
}

impl Schedule {
    /// The times that `expression` names, in the IANA time zone `zone`.
    ///
    /// The fields are the minute, the hour, the day of the month, the month and the day of the week.
    /// A sixth, in front, is the second. Nicknames such as `@daily` work too. The zone database is
    /// bundled, so no file is read.
    ///
    /// # Errors
    ///
    /// The expression cannot be read or matches no date, or the zone is unknown.
    pub fn cron(expression: impl AsRef<str>, zone: impl AsRef<str>) -> Result<Self, ScheduleError> {
        Ok(Self(Arc::new(Settings {
            cron: Arc::new(ZonedCron::parse(expression.as_ref(), zone.as_ref())?),
            max_delay: Duration::ZERO,
            last_run: None,
        })))
    }

    /// Delays the turns by up to `max`, to keep replicas apart. Each unit draws its delay once, so its
    /// jobs stay evenly spaced.
    #[must_use]
    pub fn random_delay(mut self, max: Duration) -> Self {
        Arc::make_mut(&mut self.0).max_delay = max;
        self
    }

    /// Makes up for missed turns with one job: at the start, if a turn has come since `last_run`, and
    /// after a suspend or a pause. No turn up to `last_run` is taken.
    ///
    /// Storing the time of each run is up to the job.
    #[must_use]
    pub fn catch_up(mut self, last_run: SystemTime) -> Self {
        Arc::make_mut(&mut self.0).last_run = Some(since_epoch(last_run).as_secs());
        self
    }

    /// The first turn after `time`, without the random delay. `None` past the year 5000.
    pub fn next_after(&self, time: SystemTime) -> Option<SystemTime> {
        let turn = self.0.cron.next_after(since_epoch(time).as_secs())?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(turn))
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} in {}",
            self.0.cron.expression,
            self.0.cron.zone_name()
        )
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schedule")
            .field("cron", &self.0.cron.expression)
            .field("zone", &self.0.cron.zone_name())
            .field("random_delay", &self.0.max_delay)
            .field("last_run", &self.0.last_run)
            .finish()
    }
}
