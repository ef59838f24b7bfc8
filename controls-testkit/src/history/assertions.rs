//! Assertions on a history. Each failure shows expected beside actual, and then the timeline.

use std::collections::HashSet;
use std::time::Duration;

use controls_core::{EventKind, Instant};

use super::History;
use crate::Timeline;
use crate::event_log::EventLog;
use crate::timeline::format;

/// How many rows of a comparison are shown.
const MAX_ROWS: usize = 12;

impl History {
    /// Asserts that these units first started in this order. Other units are ignored.
    ///
    /// # Panics
    ///
    /// If the order differs, or one of them never started.
    #[track_caller]
    pub fn assert_start_order(&self, units: &[&str]) {
        let log = self.log();
        let starts = log
            .events()
            .filter(|(_, kind, _)| matches!(kind, EventKind::Started { .. }));
        let actual = first_occurrences(&log, starts.map(|(unit, ..)| unit), units);
        compare("the start order differs", units, &actual, log);
    }

    /// Asserts that these units' tasks ended in this order. Other units are ignored, and of units
    /// that had one path in turn, the last to end counts.
    ///
    /// # Panics
    ///
    /// If the order differs, or one of them has not stopped.
    #[track_caller]
    pub fn assert_stop_order(&self, units: &[&str]) {
        let log = self.log();
        let stops = log
            .events()
            .filter(|(_, kind, _)| matches!(kind, EventKind::Stopped { .. }));
        let mut actual = first_occurrences(&log, stops.rev().map(|(unit, ..)| unit), units);
        let live = log.units.iter().filter(|unit| unit.is_live);
        let live: HashSet<_> = live.map(|unit| unit.path()).collect();
        actual.retain(|path| !live.contains(path));
        actual.reverse();
        compare("the stop order differs", units, &actual, log);
    }

    /// Asserts that the unit's second and later runs began at exactly these times, counted from
    /// [`Instant::ORIGIN`] as [`Sim::elapsed`](crate::Sim::elapsed) is. Give the unit's policy
    /// `jitter(0.0)`.
    ///
    /// # Panics
    ///
    /// If the times differ, or there is no such unit.
    #[track_caller]
    pub fn assert_restarts_at(&self, unit: &str, times: &[Duration]) {
        let log = self.log();
        let has_path: Vec<_> = log.units.iter().map(|known| known.path() == unit).collect();
        let unit = format::name(unit);
        if !has_path.contains(&true) {
            fail(&format!("there is no unit with the path \"{unit}\""), log);
        }
        let actual: Vec<_> = log
            .events()
            .filter(|&(unit, kind, _)| {
                has_path[unit] && matches!(kind, EventKind::Started { attempt: 2.., .. })
            })
            .map(|(.., record)| format::duration(record.at - Instant::ORIGIN))
            .collect();
        let expected: Vec<_> = times.iter().copied().map(format::duration).collect();
        compare(
            &format!("the restart times of \"{unit}\" differ"),
            &expected,
            &actual,
            log,
        );
    }

    /// Asserts that every unit that started has ended, and that no stop, even one for a restart,
    /// had an error or passed its deadline. A run that failed before its cancel does not count.
    ///
    /// # Panics
    ///
    /// If that is not so, or if nothing was recorded.
    #[track_caller]
    pub fn assert_clean_stop(&self) {
        let log = self.log();
        if log.units.is_empty() {
            fail("there is no stop to judge", log);
        }
        let mut problems: Vec<_> = log
            .units
            .iter()
            .map(|unit| unit.is_live.then(|| "still alive".to_owned()))
            .collect();
        for (unit, kind, record) in log.events() {
            if let EventKind::Aborted | EventKind::Abandoned | EventKind::StopError { .. } = kind {
                problems[unit] = Some(format::record(record));
            }
        }
        let (expected, actual): (Vec<_>, Vec<_>) = (log.units.iter().zip(problems))
            .filter_map(|(unit, problem)| Some((problem?, format::name(&unit.path()))))
            .map(|(problem, path)| {
                (
                    format!("{path}: stopped cleanly"),
                    format!("{path}: {problem}"),
                )
            })
            .unzip();
        compare("the stop was not clean", &expected, &actual, log);
    }
}

/// The `wanted` paths, in the order in which they first occur in `units`.
fn first_occurrences(
    log: &EventLog,
    units: impl Iterator<Item = usize>,
    wanted: &[&str],
) -> Vec<String> {
    let mut wanted: HashSet<_> = wanted.iter().copied().collect();
    let paths = units.map(|unit| log.units[unit].path());
    paths.filter(|path| wanted.remove(path.as_str())).collect()
}

#[track_caller]
fn compare(headline: &str, expected: &[impl AsRef<str>], actual: &[String], log: EventLog) {
    let length = expected.len().max(actual.len());
    let pair = |row: usize| {
        (
            expected.get(row).map(AsRef::as_ref),
            actual.get(row).map(String::as_str),
        )
    };
    let differs = |row: usize| pair(row).0 != pair(row).1;
    let Some(first) = (0..length).find(|&row| differs(row)) else {
        return;
    };
    let start = first
        .saturating_sub(MAX_ROWS / 4)
        .min(length.saturating_sub(MAX_ROWS));
    let rows = start..length.min(start + MAX_ROWS);
    let cell = |text: Option<&str>| format::text(text.unwrap_or("(nothing)"));
    let widths = rows.clone().map(|row| cell(pair(row).0).chars().count());
    let width = widths.fold("expected".len(), usize::max);
    let mut message = format!("{headline}\n{:9}{:width$}   actual", "", "expected");
    for row in rows.clone() {
        let sign = if differs(row) { '>' } else { ' ' };
        let (expected, actual) = (cell(pair(row).0), cell(pair(row).1));
        message += &format!("\n{sign} {:5}  {expected:width$}   {actual}", row + 1);
    }
    if rows.end < length {
        message += &format!("\n{:9}and {} more", "", length - rows.end);
    }
    fail(&message, log);
}

#[track_caller]
fn fail(message: &str, log: EventLog) -> ! {
    panic!("{message}\n\n{}", Timeline::new(log));
}
