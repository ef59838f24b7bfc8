use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Drops a user's value, whose destructor must not cut short the work around it by panicking.
pub(super) fn discard<T>(value: T) {
    // The payload's own destructor could panic too.
    catch_unwind(AssertUnwindSafe(|| drop(value))).unwrap_or_else(mem::forget);
}
