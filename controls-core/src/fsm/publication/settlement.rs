//! Ways to wait for the results of a publisher's writes.

use std::sync::{Arc, Mutex, OnceLock};

use event_listener::Event;

use crate::support::{lock, wait_until};
use crate::{Panic, SharedError};

/// Why an accepted write did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PublishError {
    /// The writer returned this error. The writes behind it still run.
    #[error("a write failed: {0:#}")]
    Failed(#[source] SharedError),
    /// The writer panicked during this write.
    #[error("a write panicked: {}", .0.message())]
    Panicked(Panic),
    /// The write was not tried, because an earlier one panicked.
    #[error("a write was not tried, because an earlier one panicked: {}", .0.message())]
    Poisoned(Panic),
    /// The executor dropped the task that owned the write, which may have been under way.
    #[error("the executor shut down before a write had finished")]
    Abandoned,
}

/// Proof that one write was accepted. Dropping it does not affect the write.
#[derive(Clone, Debug)]
pub struct Receipt(Arc<Slot>);

#[derive(Debug, Default)]
struct Slot {
    result: OnceLock<Result<(), PublishError>>,
    filled: Event,
}

impl Receipt {
    /// Waits until this write has ended. This is cancel safe.
    ///
    /// # Errors
    ///
    /// This write's own failure.
    pub async fn settled(&self) -> Result<(), PublishError> {
        wait_until(&self.0.filled, || self.0.result.get().cloned()).await
    }
}

/// Waits for all the writes of one [`Publisher`](super::Publisher), whatever their type.
#[derive(Clone, Debug)]
pub struct Settlement(Arc<Inner>);

#[derive(Debug, Default)]
struct Inner {
    /// Writes settle in order, so waiting for the latest waits for them all.
    latest: Mutex<Option<Receipt>>,
    first_error: OnceLock<PublishError>,
}

/// The result of [`Settlement::register`]. Drop it outside any lock.
pub(super) struct Registration {
    pub(super) receipt: Receipt,
    /// The previous write's receipt. It may hold a user's error, whose destructor is user code.
    _previous: Option<Receipt>,
}

impl Settlement {
    pub(super) fn new() -> Self {
        Self(Arc::default())
    }

    /// Waits until every write accepted so far has ended. Writes that are accepted during the wait
    /// do not prolong it. This is cancel safe.
    ///
    /// # Errors
    ///
    /// The publisher's first failure. Every later call returns it again.
    pub async fn settled(&self) -> Result<(), PublishError> {
        let latest = lock(&self.0.latest).clone();
        if let Some(latest) = latest {
            // Its error can be ignored: `first_error` holds that one or an earlier one.
            let _ = latest.settled().await;
        }
        self.0.first_error.get().cloned().map_or(Ok(()), Err)
    }

    /// Makes the receipt for a newly accepted write.
    pub(super) fn register(&self) -> Registration {
        let receipt = Receipt(Arc::default());
        let previous = lock(&self.0.latest).replace(receipt.clone());
        Registration {
            receipt,
            _previous: previous,
        }
    }

    pub(super) fn settle(&self, receipt: &Receipt, result: Result<(), PublishError>) {
        if let Err(error) = &result {
            let _ = self.0.first_error.set(error.clone());
        }
        let _ = receipt.0.result.set(result);
        receipt.0.filled.notify(usize::MAX);
    }
}
