//! Durations as people type them.

use alloc::format;
use core::time::Duration;

use jiff::{Span, SpanRelativeTo};

/// The error completes a sentence that begins with the text.
pub(super) fn parse(text: &str) -> Result<Duration, &'static str> {
    if text.eq_ignore_ascii_case("never") {
        return Ok(Duration::MAX);
    }
    refuse_ambiguity(text)?;
    // Pasted text brings no-break spaces.
    let plain = text.to_lowercase().replace(char::is_whitespace, " ");
    parse_fraction_of_days(&plain).unwrap_or_else(|| parse_span(&plain))
}

/// jiff allows a fraction only from hours downwards. So a last part such as `1.5d` is read as
/// `1.5h`, and then scaled.
fn parse_fraction_of_days(text: &str) -> Option<Result<Duration, &'static str>> {
    let unit_start = text.trim_end_matches(char::is_alphabetic).len();
    let (rest, unit) = text.split_at(unit_start);
    let hours = match unit {
        "d" | "day" | "days" => 24,
        "w" | "wk" | "wks" | "week" | "weeks" => 7 * 24,
        _ => return None,
    };
    let rest = rest.trim_end();
    let larger = rest.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = Some(&rest[larger.len()..]).filter(|number| number.contains('.'))?;
    let larger = match larger.trim_end() {
        "" | "p" => Ok(Duration::ZERO),
        "-" => Err("is negative"),
        larger => parse_span(larger),
    };
    Some(larger.and_then(|larger| Ok(larger + parse_span(&format!("{number}h"))? * hours)))
}

fn parse_span(text: &str) -> Result<Duration, &'static str> {
    let span: Span = text.parse().map_err(
        |_| "is not a duration; write one like \"500ms\", \"1.5s\", \"1m 30s\" or \"never\"",
    )?;
    span.to_duration(SpanRelativeTo::days_are_24_hours())
        .map_err(|_| "has no fixed length; use weeks or a smaller unit")?
        .try_into()
        .map_err(|_| "is negative")
}

/// Forms that could be read in two ways.
fn refuse_ambiguity(text: &str) -> Result<(), &'static str> {
    let comma_in_number = |pair: &[u8]| matches!(pair, [b'0'..=b'9', b',']);
    let mut words = text.split(|c: char| !c.is_alphabetic());
    if text.parse().is_ok_and(f64::is_finite) {
        Err("has no unit; add one, as in \"30s\" or \"500ms\"")
    } else if !text.starts_with('P') && words.any(|word| word == "M") {
        Err("could mean minutes or months; write \"m\" for minutes")
    } else if text.as_bytes().windows(2).any(comma_in_number) {
        Err("has a comma that could mark thousands or decimals; write \"1500ms\" or \"1.5s\"")
    } else {
        Ok(())
    }
}
