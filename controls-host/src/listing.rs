//! Lists of units in one line of text.

use std::fmt::Display;

const SHOWN: usize = 16;

/// The first few of `items`, and how many more there are.
pub(crate) fn listing(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(SHOWN).map(|item| item.to_string());
    let shown = shown.collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
