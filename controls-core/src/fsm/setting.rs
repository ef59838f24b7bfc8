use crate::Error;

/// Refuses a setting of `owner` that breaks `rule`.
pub(super) fn require(holds: bool, owner: &'static str, rule: &'static str) -> Result<(), Error> {
    holds.then_some(()).ok_or_else(|| Error::InvalidPolicy {
        name: owner.into(),
        rule,
    })
}
