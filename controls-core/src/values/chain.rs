//! An error's chain of causes.

use std::error::Error;

/// Ends the walk of a chain that loops.
const MAX_CAUSES: usize = 1024;

/// The causes of `error`, outermost first.
pub(super) fn causes(error: &dyn Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source()).take(MAX_CAUSES)
}

/// The text of `error` and of its causes, joined by colons.
///
/// Many errors repeat their source in their own text. Such a cause is not added a second time.
pub(crate) fn chain_text(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in causes(error) {
        let cause = cause.to_string();
        if !contains_words(&text, &cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// Whether `part` is in `text` other than inside a longer word, as "read" is inside "thread".
fn contains_words(text: &str, part: &str) -> bool {
    part.is_empty()
        || text.match_indices(part).any(|(start, _)| {
            !text[..start].ends_with(char::is_alphanumeric)
                && !text[start + part.len()..].starts_with(char::is_alphanumeric)
        })
}
