//! A job's schedule from a file.

use core::time::Duration;

use super::table::{Read, Setting, optional};
use crate::{Schedule, ScheduleError};

pub(super) fn schedule(mut setting: Setting) -> Read<Schedule> {
    let [cron, zone, delay] = setting.table(["cron", "zone", "random_delay"])?;
    let cron = cron.ok_or_else(|| setting.refuse("`cron` is missing"))?;
    let zone = zone.ok_or_else(|| {
        setting.refuse("`zone` is missing: give one such as \"Europe/Berlin\" or \"UTC\"")
    })?;
    let schedule = Schedule::cron(cron.text("a cron expression")?, zone.text("a time zone")?)
        .map_err(|error| match error {
            ScheduleError::UnknownZone { .. } => zone.refuse(error),
            _ => cron.refuse(error),
        })?;
    Ok(schedule.random_delay(optional(&delay, random_delay)?.unwrap_or_default()))
}

fn random_delay(setting: &Setting) -> Read<Duration> {
    match setting.duration()? {
        Duration::MAX => Err(setting.expected("a duration with an end")),
        delay => Ok(delay),
    }
}
