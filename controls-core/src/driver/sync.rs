//! The driver's locks and flags.

pub(super) use std::sync::MutexGuard;
use std::sync::PoisonError;
pub(super) use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};

/// No foreign code runs under these locks, so poison could only come from a bug here, and
/// spreading it would keep the process from stopping.
#[derive(Default)]
pub(super) struct Mutex<T>(std::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self(std::sync::Mutex::new(value))
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
