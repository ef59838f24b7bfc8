//! Assertions on a history. Each failure shows expected beside actual, and then the timeline.

use std::collections::HashSet;
use std::time::Duration;

use controls_core::{EventKind, Instant};

use super::{History, Story};
use crate::Timeline;
use crate::timeline::words;

/// How many rows of a comparison are shown.
const MOST_ROWS: usize = 12;

impl History {
    /// Asserts that these units first started in this order. Other units are ignored.
    ///
    /// # Panics
    ///
    /// If the order differs, or one of them never started.
    #[track_caller]
    pub fn assert_start_order(&self, units: &[&str]) {
        let story = self.story();
        let starts = story
            .events()
            .filter(|(_, kind, _)| matches!(kind, EventKind::Started { .. }));
        let actual = first_mentions(&story, starts.map(|(unit, ..)| unit), units);
        compare("the start order differs", units, &actual, story);
    }

    /// Asserts that these units' tasks ended in this order. Other units are ignored, and of units
    /// that had one path in turn, the last to end counts.
    ///
    /// # Panics
    ///
    /// If the order differs, or one of them has not stopped.
    #[track_caller]
    pub fn assert_stop_order(&self, units: &[&str]) {
        let story = self.story();
        let stops = story
            .events()
            .filter(|(_, kind, _)| matches!(kind, EventKind::Stopped { .. }));
        let mut actual = first_mentions(&story, stops.rev().map(|(unit, ..)| unit), units);
        let live = story.units.iter().filter(|unit| unit.is_live);
        let live: HashSet<_> = live.map(|unit| unit.path()).collect();
        actual.retain(|path| !live.contains(path));
        actual.reverse();
        compare("the stop order differs", units, &actual, story);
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
        let story = self.story();
        let is_meant: Vec<_> = story
            .units
            .iter()
            .map(|known| known.path() == unit)
            .collect();
        let unit = words::name(unit);
        if !is_meant.contains(&true) {
            fail(&format!("there is no unit with the path \"{unit}\""), story);
        }
        let actual: Vec<_> = story
            .events()
            .filter(|&(unit, kind, _)| {
                is_meant[unit] && matches!(kind, EventKind::Started { attempt: 2.., .. })
            })
            .map(|(.., step)| words::duration(step.at - Instant::ORIGIN))
            .collect();
        let expected: Vec<_> = times.iter().copied().map(words::duration).collect();
        compare(
            &format!("the restart times of \"{unit}\" differ"),
            &expected,
            &actual,
            story,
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
        let story = self.story();
        if story.units.is_empty() {
            fail("there is no stop to judge", story);
        }
        let mut faults: Vec<_> = story
            .units
            .iter()
            .map(|unit| unit.is_live.then(|| "still alive".to_owned()))
            .collect();
        for (unit, kind, step) in story.events() {
            if let EventKind::Aborted | EventKind::Abandoned | EventKind::StopError { .. } = kind {
                faults[unit] = Some(words::step(step));
            }
        }
        let (expected, actual): (Vec<_>, Vec<_>) = (story.units.iter().zip(faults))
            .filter_map(|(unit, fault)| Some((fault?, words::name(&unit.path()))))
            .map(|(fault, path)| {
                (
                    format!("{path}: stopped cleanly"),
                    format!("{path}: {fault}"),
                )
            })
            .unzip();
        compare("the stop was not clean", &expected, &actual, story);
    }
}

/// Each of the `wanted` paths, where it first comes up among `units`.
fn first_mentions(
    story: &Story,
    units: impl Iterator<Item = usize>,
    wanted: &[&str],
) -> Vec<String> {
    let mut wanted: HashSet<_> = wanted.iter().copied().collect();
    let paths = units.map(|unit| story.units[unit].path());
    paths.filter(|path| wanted.remove(path.as_str())).collect()
}

#[track_caller]
fn compare(headline: &str, expected: &[impl AsRef<str>], actual: &[String], story: Story) {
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
        .saturating_sub(MOST_ROWS / 4)
        .min(length.saturating_sub(MOST_ROWS));
    let rows = start..length.min(start + MOST_ROWS);
    let cell = |text: Option<&str>| words::text(text.unwrap_or("(nothing)"));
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
    fail(&message, story);
}

#[track_caller]
fn fail(message: &str, story: Story) -> ! {
    panic!("{message}\n\n{}", Timeline::new(story));
}
