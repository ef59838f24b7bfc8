//! Atomics that hold enums.

use std::marker::PhantomData;
use std::sync::atomic::Ordering;

use crate::driver::sync::AtomicU8;
use crate::values::{StopKind, StopReason};

/// An enum with no fields, which converts to and from its index.
pub(in crate::driver) trait Enum: Copy + 'static {
    const ALL: &[Self];

    fn index(self) -> u8;
}

impl Enum for StopReason {
    const ALL: &[Self] = Self::ALL;

    fn index(self) -> u8 {
        self as u8
    }
}

impl Enum for StopKind {
    const ALL: &[Self] = Self::ALL;

    fn index(self) -> u8 {
        self as u8
    }
}

/// An `Option` of an enum, in a byte of its own.
pub(in crate::driver) struct AtomicOption<T>(AtomicU8, PhantomData<T>);

impl<T: Enum> AtomicOption<T> {
    /// No variant has this index, so it loads as `None`.
    const NONE: u8 = {
        assert!(T::ALL.len() < u8::MAX as usize);
        u8::MAX
    };

    pub(in crate::driver) fn none() -> Self {
        Self(AtomicU8::new(Self::NONE), PhantomData)
    }

    pub(in crate::driver) fn load(&self) -> Option<T> {
        T::ALL
            .get(usize::from(self.0.load(Ordering::Acquire)))
            .copied()
    }

    pub(in crate::driver) fn store(&self, value: Option<T>) {
        self.0
            .store(value.map_or(Self::NONE, T::index), Ordering::Release);
    }
}
