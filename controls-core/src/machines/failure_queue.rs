use alloc::collections::VecDeque;

use super::reports::Failure;

/// Terminal failures that wait for their reader, oldest first.
#[derive(Debug, Clone)]
pub struct FailureQueue {
    waiting: VecDeque<Failure>,
    capacity: usize,
    dropped: u64,
}

impl FailureQueue {
    /// A queue that holds `capacity` failures, and turns away newer ones.
    pub fn bounded(capacity: usize) -> Self {
        Self {
            waiting: VecDeque::new(),
            capacity,
            dropped: 0,
        }
    }

    /// A queue that loses nothing.
    pub fn unbounded() -> Self {
        Self::bounded(usize::MAX)
    }

    /// Adds a failure.
    ///
    /// # Errors
    ///
    /// A full queue counts the failure as dropped and gives it back.
    pub fn push(&mut self, failure: Failure) -> Result<(), Failure> {
        if self.waiting.len() == self.capacity {
            self.dropped += 1;
            return Err(failure);
        }
        self.waiting.push_back(failure);
        Ok(())
    }

    /// Takes the oldest failure.
    pub fn pop(&mut self) -> Option<Failure> {
        let failure = self.waiting.pop_front();
        if self.waiting.is_empty() {
            // A storm of failures must not leave its buffer behind.
            self.waiting.shrink_to(16);
        }
        failure
    }

    /// Up to `count` of the failures that were added last, oldest first.
    pub fn latest(&self, count: usize) -> impl Iterator<Item = &Failure> {
        self.waiting
            .range(self.waiting.len().saturating_sub(count)..)
    }

    /// How many failures were turned away.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }

    /// Whether no failure is waiting.
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}
