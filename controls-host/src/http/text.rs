//! Users' text, made fit for one line of output.

use std::fmt::{self, Display, Write};

/// `text` with line breaks and other control characters spelled out, cut after `limit` characters.
pub(super) fn one_line(text: impl Display, limit: usize) -> String {
    let mut line = Line {
        text: String::new(),
        room: limit,
    };
    if write!(line, "{text}").is_err() {
        line.text.push('…');
    }
    line.text
}

struct Line {
    text: String,
    room: usize,
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for letter in text.chars() {
            self.room = self.room.checked_sub(1).ok_or(fmt::Error)?;
            if letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}') {
                self.text.extend(letter.escape_default());
            } else {
                self.text.push(letter);
            }
        }
        Ok(())
    }
}
