//! Keeps the panics of users' code from spreading.

use super::log;
pub(super) use crate::support::catch::{catch, catch_future};

/// Drops a user's value that no unit answers for any more.
#[inline]
pub(crate) fn discard<T>(value: T) {
    if let Err(panic) = catch(|| drop(value)) {
        log::stray_panic("a destructor", &panic);
    }
}
