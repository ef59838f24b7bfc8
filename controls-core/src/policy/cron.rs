//! Reading a cron expression in a time zone, and finding its turns.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use croner::errors::CronError;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::Timestamp;
use jiff::tz::{TimeZone, TimeZoneDatabase};

const FIELDS: [&str; 6] = [
    "second",
    "minute",
    "hour",
    "day of the month",
    "month",
    "day of the week",
];

/// The start of 2026. An expression has no year, so one with a turn after this has turns for ever.
const RECENT_TIME: u64 = 1_767_225_600;

/// Why [`Schedule::cron`](super::Schedule::cron) refused its arguments.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ScheduleError {
    /// The expression cannot be read.
    #[error("{expression:?} is not a cron expression: {cause}")]
    InvalidExpression {
        /// The expression as it was given.
        expression: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The zone is not in the bundled database.
    #[error(
        "unknown time zone {zone:?}: expected an IANA name such as \"Europe/Berlin\", or \"UTC\""
    )]
    UnknownZone {
        /// The name as it was given.
        zone: String,
    },
    /// No date matches the expression, as with the 30th of February.
    #[error("{expression:?} names a date that never comes")]
    NeverDue {
        /// The expression as it was given.
        expression: String,
    },
}

#[derive(PartialEq, Eq)]
pub(super) struct ZonedCron {
    cron: croner::Cron,
    zone: TimeZone,
    pub(super) expression: String,
}

impl ZonedCron {
    pub(super) fn parse(typed: &str, zone: &str) -> Result<Self, ScheduleError> {
        let expression = without_stray_spaces(typed);
        let cron = parse(&expression).map_err(|error| ScheduleError::InvalidExpression {
            expression: typed.into(),
            cause: explain(&expression, &error),
        })?;
        let zone = TimeZoneDatabase::bundled()
            .get(zone.trim())
            .ok()
            .filter(|found| !found.is_unknown())
            .ok_or_else(|| ScheduleError::UnknownZone { zone: zone.into() })?;
        let parsed = Self {
            cron,
            zone,
            expression,
        };
        match parsed.next_after(RECENT_TIME) {
            Some(_) => Ok(parsed),
            None => Err(ScheduleError::NeverDue {
                expression: typed.into(),
            }),
        }
    }

    pub(super) fn zone_name(&self) -> &str {
        self.zone.iana_name().unwrap_or("UTC")
    }

    /// The first turn after `time`. Both are in seconds since the Unix epoch.
    pub(super) fn next_after(&self, time: u64) -> Option<u64> {
        let time = Timestamp::from_second(time.try_into().ok()?).ok()?;
        let turn = self
            .cron
            .find_next_occurrence(&time.to_zoned_datetime(self.zone.clone()), false)
            .ok()?;
        turn.timestamp().as_second().try_into().ok()
    }
}

fn parse(expression: &str) -> Result<croner::Cron, CronError> {
    CronParser::builder()
        .year(Year::Disallowed)
        // This accepts `0/15`, as Kubernetes and Quartz do.
        .sloppy_ranges(true)
        // Otherwise `30 2,14 * * *` would count as an interval, and run twice in a repeated hour.
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build()
        .parse(expression)
}

/// A space beside a comma, a dash or a slash would otherwise shift the later fields.
fn without_stray_spaces(typed: &str) -> String {
    const JOINERS: [char; 3] = [',', '-', '/'];
    let mut expression = String::new();
    for word in typed.split_whitespace() {
        if !(expression.is_empty() || expression.ends_with(JOINERS) || word.starts_with(JOINERS)) {
            expression.push(' ');
        }
        expression.push_str(word);
    }
    expression
}

/// The parser's errors do not name the field, so each field is tried alone.
fn explain(expression: &str, error: &CronError) -> String {
    if expression.starts_with('@') {
        return "the nicknames are @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually".into();
    }
    let fields: Vec<_> = expression.split_whitespace().collect();
    if !matches!(fields.len(), 5 | 6) {
        return format!(
            "expected 5 fields, or 6 with the second first, and found {}",
            fields.len()
        );
    }
    let first = FIELDS.len() - fields.len();
    let cause = fields.iter().zip(first..).find_map(|(field, index)| {
        let mut alone = ["*"; FIELDS.len()];
        alone[index] = field;
        let error = parse(&alone.join(" ")).err()?;
        Some(format!(
            "{field:?} is not a valid {} ({error})",
            FIELDS[index]
        ))
    });
    cause.unwrap_or_else(|| error.to_string())
}
