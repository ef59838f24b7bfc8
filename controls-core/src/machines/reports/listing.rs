use core::fmt;

/// A report may be logged, and a line must not grow with the number of units.
const MOST_LISTED: usize = 100;

/// Writes the first of `items`, each after a semicolon, and counts the rest.
pub(super) fn list(
    f: &mut fmt::Formatter<'_>,
    mut items: impl Iterator<Item: fmt::Display>,
) -> fmt::Result {
    for item in items.by_ref().take(MOST_LISTED) {
        write!(f, "; {item}")?;
    }
    match items.count() {
        0 => Ok(()),
        more => write!(f, "; and {more} more"),
    }
}
