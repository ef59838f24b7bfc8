//! Values that know their keys, so that a refusal can name them.

use alloc::borrow::ToOwned;
use alloc::format;
use alloc::string::String;
use alloc::string::ToString;
use alloc::vec::Vec;
use core::fmt::Display;
use core::str::FromStr;
use core::time::Duration;

use super::duration;
use super::value::Value;

/// The error is the whole message for the file's author.
pub(super) type Read<T> = Result<T, String>;

pub(super) struct Setting {
    /// Dotted, and empty for the value that is being deserialized.
    key: String,
    value: Value,
}

impl Setting {
    pub(super) fn root(value: Value) -> Self {
        Self {
            key: String::new(),
            value,
        }
    }

    pub(super) fn refuse(&self, problem: impl Display) -> String {
        match self.key.as_str() {
            "" => problem.to_string(),
            key => format!("`{key}`: {problem}"),
        }
    }

    /// Refuses one key of this table.
    pub(super) fn refuse_at(&self, key: &str, problem: impl Display) -> String {
        format!("`{}`: {problem}", self.key_of(key))
    }

    fn key_of(&self, name: &str) -> String {
        match self.key.as_str() {
            "" => name.to_owned(),
            table => format!("{table}.{name}"),
        }
    }

    pub(super) fn expected(&self, wanted: impl Display) -> String {
        self.refuse(format_args!("expected {wanted}, found {}", self.value))
    }

    pub(super) fn is_table(&self) -> bool {
        matches!(self.value, Value::Table(_))
    }

    /// One setting for each of `keys`, in their order. An empty document has none of them.
    pub(super) fn table<const N: usize>(&mut self, keys: [&str; N]) -> Read<[Option<Self>; N]> {
        let known = || keys.map(|key| format!("`{key}`")).join(", ");
        let entries = match &mut self.value {
            Value::Table(entries) => core::mem::take(entries),
            Value::Empty if self.key.is_empty() => Vec::new(),
            _ => return Err(self.expected(format_args!("a table with the keys {}", known()))),
        };
        let mut settings = [const { None }; N];
        for (name, value) in entries {
            let key = self.key_of(&name);
            let Some(index) = keys.iter().position(|known| is_same_word(&name, known)) else {
                return Err(format!("unknown key `{key}`, expected one of {}", known()));
            };
            if let Some(first) = settings[index].replace(Self { key, value }) {
                return Err(first.refuse("given twice"));
            }
        }
        Ok(settings)
    }

    /// A table with exactly two keys, neither of which has a default.
    pub(super) fn pair(&mut self, keys: [&str; 2]) -> Read<[Self; 2]> {
        let missing = match self.table(keys)? {
            [Some(first), Some(second)] => return Ok([first, second]),
            [None, _] => keys[0],
            [_, None] => keys[1],
        };
        Err(self.refuse(format_args!("`{missing}` is missing")))
    }

    pub(super) fn is(&self, word: &str) -> bool {
        matches!(&self.value, Value::Scalar(text) if is_same_word(text, word))
    }

    pub(super) fn one_of<T: Clone>(&self, choices: &[(&str, T)]) -> Read<T> {
        let choice = choices.iter().find(|(word, _)| self.is(word));
        choice.map(|(_, value)| value.clone()).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            self.expected(words.join(" or "))
        })
    }

    pub(super) fn flag(&self) -> Read<bool> {
        let words = [("true", "false"), ("yes", "no"), ("on", "off")];
        let read = |(yes, no)| (self.is(yes) || self.is(no)).then(|| self.is(yes));
        words
            .into_iter()
            .find_map(read)
            .ok_or_else(|| self.expected("true or false"))
    }

    #[cfg(feature = "calendar")]
    pub(super) fn text(&self, wanted: &str) -> Read<&str> {
        match &self.value {
            Value::Scalar(text) => Ok(text),
            _ => Err(self.expected(wanted)),
        }
    }

    pub(super) fn count(&self) -> Read<u32> {
        self.parsed()
            .ok_or_else(|| self.expected(format_args!("a whole number from 0 to {}", u32::MAX)))
    }

    pub(super) fn number(&self) -> Read<f64> {
        self.parsed()
            .filter(|number: &f64| number.is_finite())
            .ok_or_else(|| self.expected("a number such as 0.5 or 2"))
    }

    fn parsed<T: FromStr>(&self) -> Option<T> {
        match &self.value {
            Value::Scalar(text) => text.parse().ok(),
            _ => None,
        }
    }

    pub(super) fn duration(&self) -> Read<Duration> {
        match &self.value {
            Value::Scalar(text) => {
                duration::parse(text).map_err(|why| self.refuse(format_args!("{text:?} {why}")))
            }
            _ => Err(self.expected("a duration such as \"30s\", or \"never\"")),
        }
    }

    pub(super) fn nonzero_duration(&self) -> Read<Duration> {
        match self.duration()? {
            Duration::ZERO => Err(self.expected("a duration above zero, or \"never\"")),
            duration => Ok(duration),
        }
    }
}

/// Compares in any case, and with or without separators between the words.
fn is_same_word(typed: &str, known: &str) -> bool {
    let letters = |text: &str| text.replace(['_', '-', ' '], "").to_lowercase();
    letters(typed) == letters(known)
}

/// Reads a setting if it was given.
pub(super) fn optional<T>(
    setting: &Option<Setting>,
    read: impl FnOnce(&Setting) -> Read<T>,
) -> Read<Option<T>> {
    setting.as_ref().map(read).transpose()
}
