//! The run that both fleets give their children. It reports its own start and exit.

use std::sync::atomic::{AtomicUsize, Ordering};

use controls_tokio::{Context, RunResult};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

static YET_TO_START: AtomicUsize = AtomicUsize::new(0);
static ALL_STARTED: Notify = Notify::const_new();
static EXITED: AtomicUsize = AtomicUsize::new(0);

pub(super) fn expect_starts(children: usize) {
    YET_TO_START.store(children, Ordering::Relaxed);
}

pub(super) async fn all_started() {
    ALL_STARTED.notified().await;
}

pub(super) fn exited() -> usize {
    EXITED.load(Ordering::Relaxed)
}

pub(super) trait Cancel: Send + 'static {
    fn wait(&self) -> impl Future<Output = ()> + Send;
}

impl Cancel for Context {
    fn wait(&self) -> impl Future<Output = ()> + Send {
        self.cancelled()
    }
}

impl Cancel for CancellationToken {
    fn wait(&self) -> impl Future<Output = ()> + Send {
        self.cancelled()
    }
}

/// Fails at once, or idles until it is cancelled.
#[expect(
    clippy::manual_async_fn,
    reason = "an async fn would hold its arguments twice, unlike a user's closure"
)]
pub(super) fn run(fails: bool, cancel: impl Cancel) -> impl Future<Output = RunResult> + Send {
    async move {
        if fails {
            return std::hint::black_box(Err(std::fmt::Error.into()));
        }
        if YET_TO_START.fetch_sub(1, Ordering::Relaxed) == 1 {
            ALL_STARTED.notify_one();
        }
        cancel.wait().await;
        EXITED.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }
}
