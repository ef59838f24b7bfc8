//! Waits that end with an error, so that `?` can pass it on.

use std::time::Duration;

use futures_lite::future::or;

use super::Context;
use crate::values::CancelledError;

/// The error of [`Context::timeout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("timed out after {0:?}")]
pub struct Elapsed(Duration);

impl Context {
    /// Like [`until_cancelled`](Self::until_cancelled), with an error for the cancel. A run that
    /// passes that on with `?` has stopped cleanly.
    ///
    /// ```
    /// use controls_core::{Context, RunResult};
    /// use std::time::Duration;
    ///
    /// async fn poller(cx: Context) -> RunResult {
    ///     loop {
    ///         cx.cancellable(cx.sleep(Duration::from_secs(5))).await?;
    ///         println!("polling");
    ///     }
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// The run is cancelled.
    pub async fn cancellable<F: IntoFuture>(&self, future: F) -> Result<F::Output, CancelledError> {
        self.until_cancelled(future)
            .await
            .ok_or_else(CancelledError::default)
    }

    /// Awaits `future` for at most `limit` on the runtime's clock. A cancel does not cut it short.
    ///
    /// # Errors
    ///
    /// The time has passed, and `future` has been dropped.
    pub async fn timeout<F: IntoFuture>(
        &self,
        limit: Duration,
        future: F,
    ) -> Result<F::Output, Elapsed> {
        let timer = self.sleep(limit);
        or(async { Ok(future.await) }, async {
            timer.await;
            Err(Elapsed(limit))
        })
        .await
    }
}
