//! Waits described as values, so that a gate can return one and a handler can await it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use event_listener::Event;
use futures_lite::future;

use crate::support::wait_until;
use crate::{Instant, Runtime};

/// A wait, as a value: until an instant, for one yield, or until notified with a cap.
///
/// ```
/// use controls_core::Runtime;
/// use controls_core::fsm::{Notifier, Resumed, Suspend};
/// use std::time::Duration;
///
/// async fn wait_for_rows(runtime: &Runtime, inserted: &Notifier, has_rows: impl Fn() -> bool) {
///     // Built before the check, so a row that comes in between still ends the wait.
///     let suspend = Suspend::notified(inserted, Duration::from_secs(5));
///     if !has_rows() && suspend.wait(runtime).await == Resumed::Elapsed {
///         println!("no rows for 5 s");
///     }
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use = "a suspension does nothing unless it is waited for"]
pub struct Suspend(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Until(Instant),
    Yield,
    Notified {
        notifier: Notifier,
        seen: u64,
        cap: Duration,
        deadline: Instant,
    },
}

/// Why a [`Suspend`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resumed {
    /// The instant or the cap was reached, or the yield is over.
    Elapsed,
    /// The [`Notifier`] was notified.
    Notified,
}

impl Suspend {
    /// Waits until `at` on the runtime's clock.
    pub fn until(at: Instant) -> Self {
        Self(Kind::Until(at))
    }

    /// Lets other tasks run once.
    pub fn yield_once() -> Self {
        Self(Kind::Yield)
    }

    /// Waits for a notification that comes after this call, but no longer than `cap` from the start
    /// of the wait.
    pub fn notified(notifier: &Notifier, cap: Duration) -> Self {
        Self::notified_with_limits(notifier, cap, Instant::NEVER)
    }

    /// Waits until `at`, or for a notification that comes sooner.
    pub(super) fn notified_or_at(notifier: &Notifier, at: Instant) -> Self {
        Self::notified_with_limits(notifier, Duration::MAX, at)
    }

    fn notified_with_limits(notifier: &Notifier, cap: Duration, deadline: Instant) -> Self {
        Self(Kind::Notified {
            notifier: notifier.clone(),
            seen: notifier.count(),
            cap,
            deadline,
        })
    }

    /// Waits. It yields at least once, so a loop around it never hogs a thread, and is cancel safe.
    pub async fn wait(self, runtime: &Runtime) -> Resumed {
        match self.0 {
            Kind::Until(at) => runtime.sleep_until(at).await,
            Kind::Yield => runtime.yield_now().await,
            Kind::Notified {
                notifier,
                seen,
                cap,
                deadline,
            } => {
                let capped = runtime.sleep_until(deadline.min(runtime.now() + cap));
                runtime.yield_now().await;
                future::or(notifier.notified_since(seen), capped).await;
                if notifier.count() != seen {
                    return Resumed::Notified;
                }
            }
        }
        Resumed::Elapsed
    }
}

/// Ends the waits that [`Suspend::notified`] built from it or from its clones.
#[derive(Clone, Debug, Default)]
pub struct Notifier(Arc<Notifications>);

#[derive(Debug, Default)]
struct Notifications {
    count: AtomicU64,
    event: Event,
}

impl Notifier {
    /// A notifier that nothing waits for yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Ends every suspension built so far, whether or not its wait has begun. Later ones are not
    /// affected.
    pub fn notify(&self) {
        self.0.count.fetch_add(1, Ordering::SeqCst);
        self.0.event.notify(usize::MAX);
    }

    fn count(&self) -> u64 {
        self.0.count.load(Ordering::SeqCst)
    }

    async fn notified_since(&self, seen: u64) {
        wait_until(&self.0.event, || (self.count() != seen).then_some(())).await;
    }
}
