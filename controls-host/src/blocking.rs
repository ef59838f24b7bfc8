//! Units that run on a plain thread.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use controls_core::{Context, RunResult};
use futures_channel::oneshot;
use futures_lite::future::or;

use crate::simulated_thread::{SimulatedThread, block_on};
use crate::threads::block_for;

type Run = Pin<Box<dyn Future<Output = RunResult> + Send>>;

/// Turns blocking code into the closure of a service or a child. Each run gets a thread of its own.
///
/// What `work` returns is the run's result, and its panic is the run's panic. A thread cannot be
/// aborted, so one that outlasts its stop budget is abandoned, and the run has not ended until
/// `work` has returned. If the system refuses a thread, the run fails.
///
/// ```
/// use controls_core::{RestartPolicy, Service};
/// use controls_host::blocking;
/// use std::time::Duration;
///
/// let sampler = blocking(|cx| {
///     while !cx.wait_for_cancel_timeout(Duration::from_secs(1)) {
///         cx.heartbeat();
///     }
///     Ok(())
/// });
/// let service = Service::new("sampler", sampler).restart(RestartPolicy::on_failure());
/// ```
#[track_caller]
pub fn blocking<F>(work: F) -> impl FnMut(Context) -> Run + Send + 'static
where
    F: FnMut(BlockingContext) -> RunResult + Send + 'static,
{
    let (work, location) = (Arc::new(Mutex::new(work)), Location::caller());
    move |cx| {
        let work = work.clone();
        // As with any unit, the run after a panic gets the closure as that panic left it.
        Box::pin(on_thread(cx, location, move |cx| {
            work.lock().unwrap_or_else(PoisonError::into_inner)(cx)
        }))
    }
}

/// Like [`blocking`], for `Service::once` and `Child::once`: `work` may consume what it owns.
///
/// ```
/// use controls_core::Child;
/// use controls_host::blocking_once;
///
/// let rows = vec![String::from("a"), String::from("b")];
/// let export = blocking_once(move |cx| {
///     for row in rows.into_iter().take_while(|_| !cx.is_cancelled()) {
///         println!("{row}");
///     }
///     Ok(())
/// });
/// let child = Child::once("export", export);
/// ```
#[track_caller]
pub fn blocking_once<F>(work: F) -> impl FnOnce(Context) -> Run + Send + 'static
where
    F: FnOnce(BlockingContext) -> RunResult + Send + 'static,
{
    let location = Location::caller();
    move |cx| Box::pin(on_thread(cx, location, work))
}

async fn on_thread<F>(cx: Context, location: &'static Location<'static>, work: F) -> RunResult
where
    F: FnOnce(BlockingContext) -> RunResult + Send + 'static,
{
    let guard = cx
        .hold_at(location)
        .ok_or("the run ended before its thread began")?;
    let (sender, result) = oneshot::channel();
    let (span, simulated) = (tracing::Span::current(), SimulatedThread::new());
    thread::Builder::new()
        // A thread's name is a C string, so a NUL in it would panic.
        .name(cx.name().replace('\0', " "))
        .spawn(move || {
            SimulatedThread::set_current(simulated);
            // A panic in the tracing subscriber must not be reported as the run's panic.
            let entered = catch_unwind(AssertUnwindSafe(|| span.enter()));
            let work = AssertUnwindSafe(|| work(BlockingContext(cx)));
            let sent = sender.send(catch_unwind(work));
            _ = catch_unwind(AssertUnwindSafe(|| drop(entered)));
            match sent {
                // An aborted run has dropped the receiver, so the error is reported through the
                // guard.
                Err(Ok(Err(error))) => guard.fail(error),
                _ => drop(guard),
            }
            SimulatedThread::set_current(None);
        })
        .map_err(|error| format!("cannot start a thread: {error}"))?;
    result.await?.unwrap_or_else(|panic| resume_unwind(panic))
}

/// The [`Context`] of a [`blocking`] run, with waits that block the thread.
///
/// It dereferences to the context, for `is_cancelled`, `ready`, `heartbeat` and the rest.
#[derive(Clone, Debug)]
pub struct BlockingContext(Context);

impl BlockingContext {
    /// Blocks until the run is cancelled.
    pub fn wait_for_cancel(&self) {
        block_on(self.cancelled());
    }

    /// Blocks until the run is cancelled or `timeout` has passed, and says whether it is cancelled.
    ///
    /// The timeout is in real time, whatever the runtime's clock says. Only the testkit's simulation
    /// on tokio makes it virtual.
    #[must_use = "the loop should end once this is true"]
    pub fn wait_for_cancel_timeout(&self, timeout: Duration) -> bool {
        if SimulatedThread::is_current() {
            block_on(or(self.cancelled(), self.sleep(timeout)));
            return self.is_cancelled();
        }
        block_for(timeout, self.cancelled()).is_some()
    }
}

impl Deref for BlockingContext {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.0
    }
}
