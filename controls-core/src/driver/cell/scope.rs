//! Tells the contexts of one run from those of the next.

use std::sync::atomic::Ordering;

use crate::driver::sync::AtomicU64;
use crate::values::StopReason;

/// What one `Context` lasts for. Attempt `n` and the hooks beside it have scope `2n`. Hooks that
/// begin after that has closed have scope `2n + 1`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::driver) struct Scope(u64);

impl Scope {
    pub(in crate::driver) fn next_run(self) -> Self {
        Self(self.late_hooks().0 + 1)
    }

    pub(in crate::driver) fn late_hooks(self) -> Self {
        Self(self.0 | 1)
    }

    pub(in crate::driver) fn is_late_hooks(self) -> bool {
        self == self.late_hooks()
    }

    pub(in crate::driver) fn attempt(self) -> u32 {
        u32::try_from(self.0 / 2).unwrap_or(u32::MAX)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::driver) enum ScopeState {
    Open,
    /// The run has returned, so its contexts are cancelled. Its subtasks may finish.
    Joining,
    /// Its subtasks are dropped, and it gets no new links.
    Closed(StopReason),
}

/// The latest scope and its state, which must be read together. The state has the lowest byte.
pub(super) struct AtomicScope(AtomicU64);

const JOINING: u8 = u8::MAX - 1;
const OPEN: u8 = u8::MAX;
const _: () = assert!(StopReason::ALL.len() <= JOINING as usize);

impl AtomicScope {
    pub(super) fn closed() -> Self {
        Self(AtomicU64::new(StopReason::Ended as u64))
    }

    pub(super) fn load(&self) -> (Scope, ScopeState) {
        let bits = self.0.load(Ordering::Acquire);
        let state = match bits as u8 {
            OPEN => ScopeState::Open,
            reason => (StopReason::ALL.get(usize::from(reason)))
                .map_or(ScopeState::Joining, |&reason| ScopeState::Closed(reason)),
        };
        (Scope(bits >> u8::BITS), state)
    }

    pub(super) fn store(&self, scope: Scope, state: ScopeState) {
        let state = match state {
            ScopeState::Open => OPEN,
            ScopeState::Joining => JOINING,
            ScopeState::Closed(reason) => reason as u8,
        };
        self.0
            .store((scope.0 << u8::BITS) | u64::from(state), Ordering::Release);
    }
}
