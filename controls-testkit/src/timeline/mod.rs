//! Draws a history.

mod excerpt;
pub(crate) mod format;
mod svg;
mod text;

use std::fmt;

use crate::event_log::EventLog;
use excerpt::Excerpt;

/// A drawing of a [`History`](crate::History): text through `Display`, or [SVG](Self::to_svg).
///
/// Each unit has a lane, and time runs downwards. Each event has a row, so the order within an
/// instant shows, and a millisecond is as readable as an hour. The text has at most 10 lanes and 60
/// events, and the SVG 32 and 400. A larger run is cut, keeping trouble first, and says so.
///
/// ```
/// use controls_testkit::{History, Instant};
///
/// let history = History::new();
/// history.mark(Instant::ORIGIN, "the cable is cut");
/// let timeline = history.timeline();
/// assert!(timeline.to_string().contains("the cable is cut"));
/// assert!(timeline.to_svg().starts_with("<svg"));
/// ```
#[derive(Clone, Debug)]
pub struct Timeline(EventLog);

impl Timeline {
    pub(crate) fn new(log: EventLog) -> Self {
        Self(log)
    }

    /// An SVG document that needs no script, font or other file.
    pub fn to_svg(&self) -> String {
        svg::Svg::new(&Excerpt::new(&self.0, 32, 400)).to_string()
    }
}

impl fmt::Display for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        text::write(&Excerpt::new(&self.0, 10, 60), f)
    }
}
