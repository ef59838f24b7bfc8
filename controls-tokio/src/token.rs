//! A run's cancel as tokio-util's token.

use controls_core::Context;
use tokio_util::sync::CancellationToken;

/// What a [`Context`] can do on tokio alone.
pub trait ContextExt {
    /// A token that is cancelled with this run, for a library that takes one. Cancelling the token does
    /// not stop the unit. Each has a small task until the cancel, so make one for a run and clone it.
    ///
    /// ```
    /// use controls_tokio::{Context, ContextExt, RunResult};
    /// # async fn consume(_: tokio_util::sync::CancellationToken) -> RunResult { Ok(()) }
    ///
    /// async fn consumer(cx: Context) -> RunResult {
    ///     consume(cx.cancellation_token()).await
    /// }
    /// ```
    fn cancellation_token(&self) -> CancellationToken;
}

impl ContextExt for Context {
    #[track_caller]
    fn cancellation_token(&self) -> CancellationToken {
        let token = CancellationToken::new();
        // The guard also covers a run that fails, whose subtasks are dropped.
        let (guard, cancelled) = (token.clone().drop_guard(), self.cancelled());
        if !self.is_cancelled() {
            self.spawn_background(async move {
                cancelled.await;
                drop(guard);
            });
        }
        token
    }
}
