use std::fmt;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{self, Poll};
use std::time::Duration;

use event_listener::EventListener;

use super::subtask;
use super::subtask_handle::Subtask;
use super::waiter::Waiter;
use crate::driver::cell::{LinkKind, Scope};
use crate::driver::owner::{Link, UnitRef, ancestors};
use crate::driver::runtime::{Runtime, Sleep};
use crate::machines::Input;
use crate::machines::reports::Cause;
use crate::values::{BoxError, Instant, Name, Path, StopReason};

/// A run's view of its supervision: when to stop, and what time it is.
///
/// It belongs to one run, and is cancelled at the latest when that run ends. It does not keep the
/// run's owner from stopping.
///
/// ```
/// use controls_core::{Context, RunResult};
/// use std::time::Duration;
///
/// async fn poller(cx: Context) -> RunResult {
///     while cx.until_cancelled(cx.sleep(Duration::from_secs(5))).await.is_some() {
///         println!("{} polls, on attempt {}", cx.name(), cx.attempt());
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Context {
    unit: Arc<UnitRef>,
    scope: Scope,
}

impl Context {
    pub(super) fn new(unit: Arc<UnitRef>, scope: Scope) -> Self {
        Self { unit, scope }
    }

    pub(in crate::driver) fn unit(&self) -> &Arc<UnitRef> {
        &self.unit
    }

    pub(in crate::driver) fn link_nested_owner(&self) -> Option<Link> {
        Link::new(&self.unit, self.scope, LinkKind::NestedOwner)
    }

    /// Resolves when this unit's turn to stop has come, or its run has ended. It is cancel safe.
    pub fn cancelled(&self) -> Cancelled {
        Cancelled {
            waiter: Waiter::new(self.unit.clone()),
            scope: self.scope,
        }
    }

    /// Resolves when the shutdown of the tree has begun, which may be well before this unit's turn,
    /// and at the latest with [`cancelled`](Self::cancelled). It is cancel safe.
    pub fn draining(&self) -> Draining {
        Draining {
            cancelled: self.cancelled(),
            listener: None,
        }
    }

    /// Whether [`draining`](Self::draining) has resolved.
    pub fn is_draining(&self) -> bool {
        self.unit.owner.is_draining() || self.is_cancelled()
    }

    /// Whether [`cancelled`](Self::cancelled) has resolved.
    pub fn is_cancelled(&self) -> bool {
        self.stop_reason().is_some()
    }

    /// Why this run is cancelled, if it is.
    pub fn stop_reason(&self) -> Option<StopReason> {
        self.unit.stop_reason(self.scope)
    }

    /// When the run will be aborted. `None` before the cancel, and for a stop with no limit.
    pub fn deadline(&self) -> Option<Instant> {
        let UnitRef { owner, cell } = &*self.unit;
        self.unit
            .cancel()
            .filter(|_| cell.scope().0 == self.scope)?;
        owner
            .lock()
            .machine
            .units()
            .stop_deadline(cell.id)?
            .finite()
    }

    /// Awaits `future`, or drops it and gives `None` once the run is cancelled.
    ///
    /// The cancel is checked first, so a future that is always ready cannot hide it. This is as
    /// cancel safe as `future` is.
    pub async fn until_cancelled<F: IntoFuture>(&self, future: F) -> Option<F::Output> {
        let mut cancelled = self.cancelled();
        let mut future = pin!(future.into_future());
        poll_fn(|cx| match Pin::new(&mut cancelled).poll(cx) {
            Poll::Ready(()) => Poll::Ready(None),
            Poll::Pending => future.as_mut().poll(cx).map(Some),
        })
        .await
    }

    /// Waits on the runtime's clock. A cancel does not cut it short.
    pub fn sleep(&self, duration: Duration) -> Sleep {
        self.runtime().sleep(duration)
    }

    /// Says that a unit marked `notifies_ready` is ready. Any other unit needs this only if it
    /// goes on after a controller that it ran has failed to start.
    pub fn ready(&self) {
        self.send(Input::Ready);
    }

    /// Says that the service is making progress, for its
    /// [`heartbeat_timeout`](crate::Service::heartbeat_timeout). It takes no lock that units share.
    pub fn heartbeat(&self) {
        let now = self.runtime().now();
        if self.is_current() {
            self.unit.cell.set_heartbeat(now);
        }
    }

    /// Says in a few words what this run is doing, for status snapshots and events.
    pub fn set_detail(&self, text: impl Into<Name>) {
        self.send(Input::Detail(text.into()));
    }

    /// Keeps this run from counting as ended until the guard is dropped, for work that the run's
    /// future cannot take with it, such as a thread. `None` if the run has ended.
    ///
    /// No restart begins while a guard is out. If one is still out at the deadline of a stop, or a
    /// stop budget after the run has failed, the unit is abandoned.
    ///
    /// ```
    /// use controls_core::Context;
    ///
    /// fn compact_on_a_thread(cx: &Context) {
    ///     let Some(guard) = cx.hold() else { return };
    ///     std::thread::spawn(move || {
    ///         // The work goes here.
    ///         drop(guard);
    ///     });
    /// }
    /// ```
    #[track_caller]
    pub fn hold(&self) -> Option<RunGuard> {
        self.hold_at(Location::caller())
    }

    /// Like [`hold`](Self::hold), for a library that wants reports to name its own caller.
    pub fn hold_at(&self, place: &'static Location<'static>) -> Option<RunGuard> {
        Link::new(&self.unit, self.scope, LinkKind::Guard(place)).map(RunGuard)
    }

    /// Runs `future` as a task of its own that cannot outlive this run.
    ///
    /// When the run returns cleanly, its context is cancelled and the subtask is awaited, within the
    /// stop budget if there is one. Cutting it off makes the stop unclean. When the run fails, the
    /// subtask is dropped. A subtask's panic is the run's panic. If the run has ended already, the
    /// future is dropped unpolled.
    ///
    /// ```
    /// use controls_core::{Context, RunResult};
    ///
    /// async fn sum(cx: Context) -> RunResult {
    ///     let halves = [0..500, 500..1000].map(|half| cx.spawn(async { half.sum::<u32>() }));
    ///     for half in halves {
    ///         println!("{:?}", half.await);
    ///     }
    ///     Ok(())
    /// }
    /// ```
    #[track_caller]
    pub fn spawn<F>(&self, future: F) -> Subtask<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        subtask::spawn(
            &self.unit,
            self.scope,
            LinkKind::Subtask(Location::caller()),
            future,
        )
    }

    /// Like [`spawn`](Self::spawn), for a helper that nothing waits for. It is dropped when the run
    /// and its other subtasks have ended.
    ///
    /// ```
    /// use controls_core::{Context, RunResult};
    /// use std::time::Duration;
    /// # async fn import() -> RunResult { Ok(()) }
    ///
    /// async fn importer(cx: Context) -> RunResult {
    ///     let own = cx.clone();
    ///     cx.spawn_background(async move {
    ///         loop {
    ///             own.sleep(Duration::from_secs(10)).await;
    ///             println!("still importing");
    ///         }
    ///     });
    ///     import().await
    /// }
    /// ```
    #[track_caller]
    pub fn spawn_background<F>(&self, future: F) -> Subtask<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        subtask::spawn(
            &self.unit,
            self.scope,
            LinkKind::BackgroundSubtask(Location::caller()),
            future,
        )
    }

    /// Resolves once this run has no [subtask](Self::spawn) left, detached ones included, for work that
    /// must follow them. Those from [`spawn_background`](Self::spawn_background) do not count, so one
    /// of those can await this. It is cancel safe.
    ///
    /// ```
    /// use controls_core::{Context, RunResult};
    /// use std::time::Duration;
    /// # async fn upload() {}
    /// # async fn write_index() -> RunResult { Ok(()) }
    ///
    /// async fn uploader(cx: Context) -> RunResult {
    ///     while cx.until_cancelled(cx.sleep(Duration::from_secs(1))).await.is_some() {
    ///         cx.spawn(upload());
    ///     }
    ///     cx.subtasks_ended().await;
    ///     write_index().await
    /// }
    /// ```
    pub async fn subtasks_ended(&self) {
        while let Some(ended) = self.unit.cell.listen_for_subtasks(self.scope) {
            ended.await;
        }
    }

    fn is_current(&self) -> bool {
        self.unit.cell.is_open(self.scope)
    }

    /// A context that has outlived its run must not speak for the next one.
    pub(in crate::driver) fn send(&self, input: Input) {
        self.unit.owner.update(|locked, now| {
            if self.is_current() {
                locked.machine.handle_input(self.unit.cell.id, input, now);
            }
        });
    }

    /// Fails the unit permanently from outside its run, whatever its policy. Unlike the other calls, this
    /// also works on the context of an earlier run, such as during a backoff.
    pub fn fail_unit(&self, error: impl Into<BoxError>) {
        self.unit.send(Input::Fail(error.into().into()));
    }

    /// Stops the whole tree. Its root is `Stopping` when this returns.
    pub fn request_shutdown(&self) {
        if let Some(root) = ancestors(&self.unit.owner).last() {
            root.shut_down(Cause::RequestedBy(self.unit.cell.name.clone()));
        }
    }

    /// The unit's name.
    pub fn name(&self) -> &str {
        &self.unit.cell.name
    }

    /// The unit's name, after those of the units that it runs beneath.
    pub fn path(&self) -> Path {
        self.unit.path()
    }

    /// Which run of the unit this is, from 1.
    pub fn attempt(&self) -> u32 {
        self.scope.attempt()
    }

    /// The runtime of the unit's owner.
    pub fn runtime(&self) -> &Runtime {
        &self.unit.owner.runtime
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("name", &self.name())
            .field("attempt", &self.attempt())
            .field("stop_reason", &self.stop_reason())
            .finish()
    }
}

/// Keeps a run from counting as ended, from [`Context::hold`].
#[must_use = "the run is held only until this is dropped"]
pub struct RunGuard(Link);

impl RunGuard {
    /// Lets the run go, with an error that came too late to be its result. It counts as an error
    /// of the unit's stop.
    pub fn fail(self, error: impl Into<BoxError>) {
        self.0.unit.cleanup_failed(error);
    }
}

impl fmt::Debug for RunGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RunGuard")
            .field(&self.0.unit.cell.name)
            .finish()
    }
}

/// The future of [`Context::cancelled`].
#[must_use = "this does nothing unless it is awaited"]
pub struct Cancelled {
    waiter: Waiter,
    scope: Scope,
}

impl Future for Cancelled {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let Self { waiter, scope } = self.get_mut();
        waiter.poll_until(cx, |unit| unit.stop_reason(*scope).map(drop))
    }
}

impl fmt::Debug for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cancelled")
            .field(&self.waiter.unit.cell.name)
            .finish()
    }
}

/// The future of [`Context::draining`].
#[derive(Debug)]
#[must_use = "this does nothing unless it is awaited"]
pub struct Draining {
    cancelled: Cancelled,
    listener: Option<EventListener>,
}

impl Future for Draining {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<()> {
        let Self {
            cancelled,
            listener,
        } = self.get_mut();
        let owner = &cancelled.waiter.unit.owner;
        if owner.is_draining() {
            return Poll::Ready(());
        }
        let listener = listener.get_or_insert_with(|| owner.drain_began.listen());
        if owner.is_draining() || Pin::new(listener).poll(cx).is_ready() {
            return Poll::Ready(());
        }
        Pin::new(cancelled).poll(cx)
    }
}
