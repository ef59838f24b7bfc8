//! Puts times, names and events into one line of bounded, printable text.

use std::time::Duration;

use controls_core::{EventKind, Instant, StopKind};

use crate::event_log::{Record, RecordKind};

/// Exact to the nanosecond, as in `1h 30m 1ms`.
pub(crate) fn duration(duration: Duration) -> String {
    if duration.is_zero() {
        return "0s".to_owned();
    }
    let mut parts = Vec::new();
    let mut seconds = duration.as_secs();
    for (length, unit) in [(86_400, 'd'), (3_600, 'h'), (60, 'm')] {
        parts.extend((seconds >= length).then(|| format!("{}{unit}", seconds / length)));
        seconds %= length;
    }
    let rest = Duration::new(seconds, duration.subsec_nanos());
    parts.extend((!rest.is_zero()).then(|| format!("{rest:?}")));
    parts.join(" ")
}

pub(super) fn instant(at: Instant) -> String {
    at.finite()
        .map_or("never".to_owned(), |at| duration(at - Instant::ORIGIN))
}

pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn name(path: &str) -> String {
    one_line(path, 40)
}

pub(crate) fn text(text: &str) -> String {
    one_line(text, 120)
}

/// Cuts the middle, since both ends of a path or a chain of errors matter.
fn one_line(text: &str, max: usize) -> String {
    let mut line = Vec::new();
    for c in text.chars() {
        if needs_escape(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    if line.len() > max {
        line.splice(max / 2..=line.len() - max / 2, ['…']);
    }
    line.into_iter().collect()
}

/// Whether `c` is a control character, breaks or reverses a line, or is not allowed in XML.
fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

pub(crate) fn record(record: &Record) -> String {
    text(&match &record.kind {
        RecordKind::Mark(text) => text.clone(),
        RecordKind::Event(kind) => event(kind),
    })
}

fn event(kind: &EventKind) -> String {
    match kind {
        EventKind::Attached => "attached".into(),
        EventKind::Started { attempt: 1, .. } => "started".into(),
        EventKind::Started { attempt, .. } => format!("started, attempt {attempt}"),
        EventKind::Ready => "ready".into(),
        EventKind::Detail { text } => format!("\"{text}\""),
        EventKind::RunFailed { error, .. } => format!("run failed: {error:#}"),
        EventKind::JobFailed { error } => format!("job failed: {error:#}"),
        EventKind::JobOverdue { .. } => "job overdue".into(),
        EventKind::TurnsMissed { count } => format!("turns missed: {count}"),
        EventKind::Restarting { delay } => format!("backs off for {}", duration(*delay)),
        EventKind::Failed { error } => format!("failed for good: {error:#}"),
        EventKind::Cancelled { reason, deadline } => match deadline.finite() {
            Some(at) => format!("cancelled ({reason}), deadline at {}", instant(at)),
            None => format!("cancelled ({reason}), no deadline"),
        },
        EventKind::StopError { error, .. } => format!("error while stopping: {error:#}"),
        EventKind::Aborted => "aborted".into(),
        EventKind::Abandoned => "abandoned".into(),
        EventKind::Stopped { kind, took } => {
            let how = if *kind == StopKind::Clean {
                "stopped"
            } else {
                "gone"
            };
            match took.filter(|took| !took.is_zero()) {
                Some(took) => format!("{how}, {} after its cancel", duration(took)),
                None => how.into(),
            }
        }
        EventKind::Waiting { text, .. } => text.to_string(),
        EventKind::RestartLimitReached => "reached the restart limit".into(),
        EventKind::Recovered => "recovered".into(),
        EventKind::RunStopped => "run stopped".into(),
        EventKind::Removed => "removed".into(),
        EventKind::ReportDropped => "its failure report was dropped".into(),
        other => format!("{other:?}"),
    }
}
