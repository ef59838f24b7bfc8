//! Work that is not `Send`.

use controls_core::support::{LocalRun, local_channel};
use controls_core::{Context, RunResult};
use controls_host::simulation;

/// Turns a closure that is not `Send`, such as one that holds an `Rc`, into one for a service or a
/// child. It runs on the caller's `LocalSet` or `LocalRuntime`, which must go on running until the unit
/// has stopped. Its runs are restarted, aborted and reported like any others.
///
/// ```
/// use controls_tokio::{Child, Supervisor, local};
/// use std::{cell::Cell, rc::Rc};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() {
/// tokio::task::LocalSet::new().run_until(async {
///     let (workers, runs) = (Supervisor::new(controls_tokio::runtime()), Rc::new(Cell::new(0)));
///     let count = local(move |_| {
///         runs.set(runs.get() + 1);
///         async { Ok(()) }
///     });
///     workers.attach(Child::new("count", count)).unwrap();
///     workers.start().unwrap();
///     workers.unit_ended("count").await.unwrap();
/// })
/// .await;
/// # }
/// ```
///
/// # Panics
///
/// Outside a `LocalSet` or a `LocalRuntime`.
#[track_caller]
pub fn local<F, Fut>(run: F) -> impl FnMut(Context) -> LocalRun + Send + 'static
where
    F: FnMut(Context) -> Fut + 'static,
    Fut: Future<Output = RunResult> + 'static,
{
    let (closure, requests) = local_channel();
    match simulation::current() {
        Some(simulation) => simulation.spawn_local(Box::pin(requests.serve(run))),
        None => drop(tokio::task::spawn_local(requests.serve(run))),
    }
    closure
}

/// Turns a `Send` closure whose future is not `Send` into one for a service or a child.
///
/// All its runs are on one thread of a pool that the process shares, with a thread for each core.
/// They are restarted, aborted and reported like any others. Each thread has a tokio runtime of its own.
///
/// ```
/// use controls_tokio::{Child, pinned};
/// use std::rc::Rc;
///
/// let script = pinned(|cx| async move {
///     let interpreter = Rc::new("not Send");
///     cx.cancelled().await;
///     println!("{interpreter}");
///     Ok(())
/// });
/// let child = Child::new("script", script);
/// ```
#[cfg(feature = "tokio-util")]
#[track_caller]
pub fn pinned<F, Fut>(run: F) -> impl FnMut(Context) -> LocalRun + Send + 'static
where
    F: FnMut(Context) -> Fut + Send + 'static,
    Fut: Future<Output = RunResult> + 'static,
{
    use std::sync::LazyLock;

    use tokio_util::task::LocalPoolHandle;

    static POOL: LazyLock<LocalPoolHandle> = LazyLock::new(|| {
        LocalPoolHandle::new(std::thread::available_parallelism().map_or(1, usize::from))
    });
    let (closure, requests) = local_channel();
    match simulation::current() {
        Some(simulation) => simulation.spawn_local(Box::pin(requests.serve(run))),
        None => drop(POOL.spawn_pinned(|| requests.serve(run))),
    }
    closure
}
