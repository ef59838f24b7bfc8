//! The timeline as a picture.

use std::fmt::{self, Formatter};
use std::time::Duration;

use controls_core::{EventKind, Instant};

use super::excerpt::{Excerpt, Row};
use super::format;
use crate::event_log::{Phase, RecordKind, Severity};

const STYLE: &str = include_str!("style.css");
const MARGIN: usize = 16;
const ROW: usize = 20;
const LANE: usize = 28;
/// At least the width of a letter in a 13 px monospace font.
const LETTER: usize = 8;
const HEADER: usize = 56;
const LEGEND: [(Phase, &str); 5] = [
    (Phase::Starting, "not ready yet"),
    (Phase::Running, "running"),
    (Phase::Backoff, "backoff"),
    (Phase::Stopping, "stopping"),
    (Phase::Abandoned, "abandoned"),
];
const LEGEND_WIDTH: usize = 760;

pub(super) struct Svg<'a> {
    excerpt: &'a Excerpt<'a>,
    /// The middle of each row.
    ys: Vec<usize>,
    lanes_x: usize,
    names_x: usize,
    text_x: usize,
    width: usize,
    /// Where the lanes begin and end.
    top: usize,
    bottom: usize,
}

impl<'a> Svg<'a> {
    pub(super) fn new(excerpt: &'a Excerpt<'a>) -> Self {
        let Excerpt {
            caption,
            lanes,
            rows,
        } = excerpt;
        let times = rows
            .iter()
            .flat_map(|row| [format::instant(row.record.at), pause_label(row)]);
        let lanes_x = 2 * MARGIN + widest(times);
        let names_x = lanes_x + LANE * lanes.len() + MARGIN;
        let text_x = names_x + widest(lanes) + MARGIN;
        let texts = rows.iter().flat_map(|row| {
            [
                format::record(row.record),
                row.omission().unwrap_or_default(),
            ]
        });
        let width = (text_x + widest(texts))
            .max(MARGIN + widest([caption]))
            .max(LEGEND_WIDTH)
            + MARGIN;
        let top = HEADER + ROW * lanes.len();
        let mut bottom = top;
        let place = |row| {
            bottom += gap(row) + ROW;
            bottom - ROW / 2
        };
        let ys = rows.iter().map(place).collect();
        Self {
            excerpt,
            ys,
            lanes_x,
            names_x,
            text_x,
            width,
            top,
            bottom: bottom + ROW,
        }
    }

    fn x(&self, lane: usize) -> usize {
        self.lanes_x + LANE * lane + LANE / 2
    }

    fn rows(&self) -> impl Iterator<Item = (&Row<'a>, usize)> {
        self.excerpt.rows.iter().zip(self.ys.iter().copied())
    }

    /// A shaded band behind the rows of each instant, and the pauses between them.
    fn time_axis(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let x = self.lanes_x - MARGIN;
        for (row, y) in self.rows() {
            let top = y - ROW / 2;
            writeln!(
                f,
                r#"<rect class="instant" y="{top}" width="{}" height="{ROW}"/>"#,
                self.width
            )?;
            if row.since.is_some() {
                label(f, "time", x, y, &format::instant(row.record.at))?;
                label(f, "pause", x, top - gap(row) / 2, &pause_label(row))?;
            }
        }
        Ok(())
    }

    fn lane(&self, f: &mut Formatter<'_>, lane: usize) -> fmt::Result {
        let (x, name_y) = (self.x(lane), HEADER + ROW * lane);
        label(f, "name", x - LETTER / 2, name_y, &self.excerpt.lanes[lane])?;
        line(f, "guide", x, name_y + ROW / 2, self.bottom)?;
        let (mut phase, mut from) = (Phase::Idle, self.top);
        for (row, y) in self.rows() {
            // Records that were left out may have changed the phase.
            for (next, y) in [(row.before[lane], y - ROW), (row.after(lane), y)] {
                if next != phase {
                    bar(f, phase, x, from, y)?;
                    (phase, from) = (next, y);
                }
            }
        }
        bar(f, phase, x, from, self.bottom)
    }

    /// Draws a line across a lane where the unit was still stopping at its deadline.
    fn deadlines(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut deadlines = vec![Instant::NEVER; self.excerpt.lanes.len()];
        for (row, y) in self.rows() {
            for (lane, deadline) in deadlines.iter_mut().enumerate() {
                if row.before[lane] != Phase::Stopping || row.skipped > 0 {
                    *deadline = Instant::NEVER;
                } else if *deadline <= row.record.at {
                    deadline_rule(f, self.x(lane), y - ROW / 2)?;
                    *deadline = Instant::NEVER;
                }
            }
            if let (Some(lane), RecordKind::Event(EventKind::Cancelled { deadline, .. })) =
                (row.lane, &row.record.kind)
            {
                deadlines[lane] = *deadline;
            }
        }
        Ok(())
    }

    fn row(&self, f: &mut Formatter<'_>, row: &Row<'_>, y: usize) -> fmt::Result {
        let (left, right) = (self.lanes_x, self.names_x - LETTER);
        if let Some(omission) = row.omission() {
            let y = y - ROW / 2 - gap(row) / 2;
            writeln!(
                f,
                r#"<path class="cut" stroke-width="{}" d="M{left} {y}H{right}"/>"#,
                gap(row) - 6
            )?;
            label(f, "note", self.names_x, y, &omission)?;
        }
        let what = format::record(row.record);
        let (Some(lane), RecordKind::Event(kind)) = (row.lane, &row.record.kind) else {
            writeln!(f, r#"<path class="across" d="M{left} {y}H{right}"/>"#)?;
            return label(f, "mark", self.names_x, y, &what);
        };
        let x = self.x(lane);
        const CROSS: &str = "m-7 -4l3 -3 4 4 4 -4 3 3 -4 4 4 4 -3 3 -4 -4 -4 4 -3 -3 4 -4z";
        let (class, shape) = match kind {
            _ if row.record.severity() != Severity::None => ("trouble", CROSS),
            EventKind::Cancelled { .. } => ("cancel", "m-8 -5h16l-8 12z"),
            EventKind::Detail { .. } => ("detail", "m0 -7l7 7 -7 7 -7 -7z"),
            EventKind::Stopped { .. } => ("plain", "m-7 -3h14v6h-14z"),
            _ => ("plain", "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0"),
        };
        writeln!(f, r#"<path class="leader" d="M{x} {y}H{right}"/>"#)?;
        writeln!(f, r#"<path class="sign {class}" d="M{x} {y}{shape}"/>"#)?;
        label(f, "name", self.names_x, y, &self.excerpt.lanes[lane])?;
        label(f, class, self.text_x, y, &what)
    }

    fn legend(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (mut x, y) = (MARGIN + LETTER, self.bottom + ROW + ROW / 2);
        for (phase, meaning) in LEGEND {
            bar(f, phase, x, y - 8, y + 8)?;
            label(f, "note", x + 12, y, meaning)?;
            x += widest([meaning]) + 2 * ROW;
        }
        deadline_rule(f, x, y)?;
        label(f, "note", x + 18, y, "deadline")
    }
}

impl fmt::Display for Svg<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (width, height) = (self.width, self.bottom + 2 * ROW + MARGIN);
        writeln!(
            f,
            r#"<svg xmlns="http://www.w3.org/2000/svg" class="timeline" width="{width}" height="{height}" viewBox="0 0 {width} {height}">"#
        )?;
        writeln!(
            f,
            "<title>{}</title>\n<style>\n{STYLE}</style>",
            escape(&self.excerpt.caption)
        )?;
        writeln!(
            f,
            r#"<rect width="{width}" height="{height}" fill="white"/>"#
        )?;
        label(f, "name", MARGIN, MARGIN + LETTER, &self.excerpt.caption)?;
        self.time_axis(f)?;
        (0..self.excerpt.lanes.len()).try_for_each(|lane| self.lane(f, lane))?;
        self.deadlines(f)?;
        self.rows().try_for_each(|(row, y)| self.row(f, row, y))?;
        self.legend(f)?;
        writeln!(f, "</svg>")
    }
}

fn pause(row: &Row<'_>) -> Option<Duration> {
    row.since
        .map(|since| row.record.at - since)
        .filter(|pause| !pause.is_zero())
}

fn pause_label(row: &Row<'_>) -> String {
    pause(row).map_or(String::new(), |pause| {
        format!("+{}", format::duration(pause))
    })
}

/// The space above a row. It grows with the logarithm of the pause, so that any two pauses fit.
fn gap(row: &Row<'_>) -> usize {
    match pause(row) {
        Some(pause) => ROW + 5 * pause.as_millis().max(1).ilog10() as usize,
        None if row.skipped > 0 => ROW,
        None => 0,
    }
}

fn widest(texts: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
    let widths = texts
        .into_iter()
        .map(|text| unicode_width::UnicodeWidthStr::width(text.as_ref()));
    LETTER * widths.max().unwrap_or(0)
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

fn label(f: &mut Formatter<'_>, class: &str, x: usize, y: usize, text: &str) -> fmt::Result {
    if text.is_empty() {
        return Ok(());
    }
    let baseline = y + 4;
    writeln!(
        f,
        r#"<text class="{class}" x="{x}" y="{baseline}">{}</text>"#,
        escape(text)
    )
}

fn line(f: &mut Formatter<'_>, class: &str, x: usize, from: usize, to: usize) -> fmt::Result {
    writeln!(f, r#"<path class="{class}" d="M{x} {from}V{to}"/>"#)
}

fn bar(f: &mut Formatter<'_>, phase: Phase, x: usize, from: usize, to: usize) -> fmt::Result {
    let class = match phase {
        Phase::Idle => return Ok(()),
        Phase::Starting => "starting",
        Phase::Running => "running",
        Phase::Backoff => "backoff",
        Phase::Stopping => "stopping",
        Phase::Abandoned => "abandoned",
    };
    line(f, class, x, from, to)
}

fn deadline_rule(f: &mut Formatter<'_>, x: usize, y: usize) -> fmt::Result {
    writeln!(f, r#"<path class="deadline" d="M{} {y}h24"/>"#, x - 12)
}
