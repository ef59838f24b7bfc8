use crate::Error;

/// Returns [`Error::InvalidPolicy`] unless `is_valid`. The error shows `name` and `rule`.
pub(super) fn require(is_valid: bool, name: &'static str, rule: &'static str) -> Result<(), Error> {
    is_valid.then_some(()).ok_or_else(|| Error::InvalidPolicy {
        name: name.into(),
        rule,
    })
}
