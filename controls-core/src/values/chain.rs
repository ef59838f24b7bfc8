//! An error's chain of causes.

use alloc::format;
use alloc::string::String;
use alloc::string::ToString;
use core::error::Error;

/// Ends the walk of a chain that loops.
const MAX_CAUSES: usize = 1024;

/// The causes of `error`, outermost first.
pub(super) fn causes(error: &dyn Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    core::iter::successors(error.source(), |&cause| cause.source()).take(MAX_CAUSES)
}

/// The text of `error` and of its causes, joined by colons.
///
/// Many errors repeat their source in their own text. Such a cause is not added a second time.
#[cfg_attr(not(feature = "driver"), expect(unreachable_pub))]
pub fn chain_text(error: &dyn Error) -> String {
    let mut text = error.to_string();
    for cause in causes(error) {
        let cause = cause.to_string();
        if !repeats(&text, &cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// Whether `text` quotes `cause`, and does not merely use the same word.
fn repeats(text: &str, cause: &str) -> bool {
    let is_one_word = !cause.contains(' ');
    cause.is_empty()
        || text.match_indices(cause).any(|(start, _)| {
            let (before, after) = (&text[..start], &text[start + cause.len()..]);
            if is_one_word {
                let before = before.trim_end();
                (before.is_empty() || before.ends_with([':', '(', '[', '"', '\'', '`', ',']))
                    && (after.is_empty()
                        || after.starts_with([':', ')', ']', '"', '\'', '`', ';', ',']))
            } else {
                !before.ends_with(char::is_alphanumeric)
                    && !after.starts_with(char::is_alphanumeric)
            }
        })
}
