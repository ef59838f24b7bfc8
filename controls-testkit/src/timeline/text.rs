//! The timeline as text.

use std::fmt;

use super::excerpt::{Excerpt, Row};
use super::format;
use crate::event_log::{Phase, Severity};

const LEGEND: &str =
    "| running   : not ready yet   . backoff   ! stopping   ? abandoned   o event   X trouble";

pub(super) fn write(excerpt: &Excerpt<'_>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let Excerpt {
        caption,
        lanes,
        rows,
    } = excerpt;
    f.write_str(caption)?;
    let time = |row: &Row<'_>| {
        row.since
            .map_or(String::new(), |_| format::instant(row.record.at))
    };
    let margin = rows
        .iter()
        .map(|row| time(row).chars().count())
        .max()
        .unwrap_or(0);
    let names = lanes
        .iter()
        .map(|name| name.chars().count())
        .max()
        .unwrap_or(0);
    for (lane, name) in lanes.iter().enumerate() {
        write!(f, "\n{:margin$}  {}{name}", "", "' ".repeat(lane))?;
    }
    for row in rows {
        if let Some(omission) = row.omission() {
            write!(
                f,
                "\n{:margin$}  {} {omission}",
                "",
                "~ ".repeat(lanes.len())
            )?;
        }
        write!(f, "\n{:>margin$}  ", time(row))?;
        let what = format::record(row.record);
        let Some(own) = row.lane else {
            write!(f, "{}> {what}", "==".repeat(lanes.len()))?;
            continue;
        };
        for (lane, &phase) in row.before.iter().enumerate() {
            let sign = match row.record.severity() {
                _ if lane != own => sign(phase),
                Severity::None => 'o',
                _ => 'X',
            };
            write!(f, "{sign} ")?;
        }
        write!(f, " {:names$}  {what}", lanes[own])?;
    }
    if !lanes.is_empty() {
        write!(f, "\n{LEGEND}")?;
    }
    Ok(())
}

fn sign(phase: Phase) -> char {
    match phase {
        Phase::Idle => ' ',
        Phase::Starting => ':',
        Phase::Running => '|',
        Phase::Backoff => '.',
        Phase::Stopping => '!',
        Phase::Abandoned => '?',
    }
}
